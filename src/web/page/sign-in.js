// Takes the part of the link that only the browser knows through the sign-in. A redirect keeps it.

const form = document.forms[0];
form.addEventListener("submit", () => (form.action = form.action.split("#")[0] + location.hash));
