// What eslint asks of the page, beyond its recommended rules.

import js from "@eslint/js";

const message = "Names must stay text: build elements with dom.js.";
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc knows the browser's globals, and finds undefined names.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message }))],
    },
  },
];
