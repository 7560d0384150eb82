// Which keys each setup form shows first, and in what words. Its other keys come from the schema.

/**
 * @typedef {{label?: string, placeholder?: string, hint?: string, wide?: boolean}} Wording
 * @typedef {object} Layout
 * @property {string} section
 * @property {string} title
 * @property {string} [adding] the title for a new entry, where there can be many
 * @property {string} about
 * @property {string[]} first
 * @property {string[]} [elsewhere] keys that another form has; `*` for all the others
 * @property {string} [test] the label of the test button
 * @property {[label: string, question: string]} [remove]
 * @property {Record<string, Wording>} words
 */

/** @type {Record<string, string>} */
export const SERVICES = { ntfy: "ntfy", telegram: "Telegram", slack: "Slack", discord: "Discord" };

const CLIP_KEYS = ["clips", "clip_before", "clip_after"];

/** @type {Record<string, Layout>} */
export const LAYOUTS = {
  camera: {
    section: "camera",
    title: "Camera settings",
    adding: "Add a camera",
    about: "Find it on the network, or give its address. You see its picture before it is saved.",
    first: ["source", "user", "password", "name"],
    test: "Test",
    remove: ["Remove camera", "Its zones and rules go with it. Its events stay in the journal."],
    words: {
      source: {
        label: "Address or URL",
        placeholder: "192.0.2.7, or rtsp://192.0.2.7/stream1",
        hint: "",
        wide: true,
      },
      user: { placeholder: "admin" },
      name: { placeholder: "Such as gate", hint: "", wide: true },
      tls_fingerprint: { label: "Certificate fingerprint", wide: true },
      fps: { label: "Frames a second", placeholder: "All" },
      live: { hint: "Plays a file at its own pace, and asks again and again for a picture's URL." },
      thermal: { hint: "For 16-bit video: °C = counts × scale + offset." },
      health: { label: "Health checks", hint: "" },
    },
  },
  alert: {
    section: "alert",
    title: "Alert",
    adding: "Add an alert",
    about: "Sends a message with a picture when something happens, or when a camera is in trouble.",
    first: [...Object.keys(SERVICES), "token", "chat_id", "name", "cooldown", "cameras", "during"],
    test: "Send a test",
    remove: ["Remove alert", "Messages that still wait for it are given up."],
    words: {
      ntfy: {
        label: "Topic URL",
        placeholder: "https://ntfy.sh/a-topic-nobody-guesses",
        hint: "",
        wide: true,
      },
      telegram: {
        label: "Bot token or URL",
        placeholder: "123456:ABC…",
        hint: "From Telegram's BotFather.",
        wide: true,
      },
      slack: {
        label: "Webhook URL",
        placeholder: "https://hooks.slack.com/services/…",
        hint: "",
        wide: true,
      },
      discord: {
        label: "Webhook URL",
        placeholder: "https://discord.com/api/webhooks/…",
        hint: "",
        wide: true,
      },
      token: { label: "Access token", hint: "Only for a topic that needs one.", wide: true },
      chat_id: { label: "Chat ID", hint: "Write to the bot from that chat first.", wide: true },
      name: { placeholder: "Such as phone", hint: "" },
      cooldown: { label: "Least time between messages", placeholder: "1min", hint: "" },
      cameras: { label: "Only these cameras", hint: "With none ticked, all." },
      rules: { label: "Only these rules", hint: "" },
      kinds: { label: "Only these kinds", hint: "" },
      labels: { label: "Only these objects", hint: "" },
      on: { label: "Tell of an event's", hint: "With none ticked, its start." },
      during: {
        label: "Only during",
        placeholder: "Always",
        hint: "Such as 22:00-06:00; Sat,Sun; sunset-sunrise",
        wide: true,
      },
      message: { placeholder: "What, where and when", wide: true },
    },
  },
  mqtt: {
    section: "mqtt",
    title: "MQTT",
    about: "Publishes events and states to a broker. Home Assistant finds the cameras by itself.",
    first: ["url", "user", "password"],
    test: "Send a test",
    remove: ["Turn off", "The broker's address and password are forgotten."],
    words: {
      url: { label: "Broker", placeholder: "mqtt://192.0.2.5, or mqtts://…", hint: "", wide: true },
      discovery: {
        placeholder: "on",
        hint: "For Home Assistant: on, off, or its discovery prefix.",
      },
    },
  },
  journal: {
    section: "journal",
    title: "Journal",
    about: "Keeps events and their snapshots on this node. The oldest go when it is full.",
    first: ["max_age", "max_size", "snapshots"],
    elsewhere: CLIP_KEYS,
    test: "Test",
    remove: [
      "Turn off",
      "Nothing more is kept, clips included. What is stored stays on the disk. Its settings stay in the config file as a comment. Turned on again here, it uses the node's usual folder, with the limits that it last had there.",
    ],
    words: {
      max_age: { label: "Keep for", placeholder: "30d", hint: "" },
      max_size: { label: "Use at most", placeholder: "1GB", hint: "" },
      snapshots: { label: "Keep a picture of each event" },
    },
  },
  clips: {
    section: "journal",
    title: "Clips",
    about: "Keeps the camera's own video of each event in the journal, which this turns on too.",
    first: CLIP_KEYS,
    elsewhere: ["*"],
    test: "Test",
    words: {
      clips: { label: "Keep a video of each event" },
      clip_before: { label: "Before the event", placeholder: "5s", hint: "" },
      clip_after: { label: "After the event", placeholder: "5s", hint: "" },
    },
  },
  http: {
    section: "http",
    title: "Links in alerts",
    about: "With the address at which you open this page, each alert links to its event.",
    first: ["public_url"],
    words: {
      public_url: {
        label: "Address of this page",
        placeholder: location.href.split("#")[0],
        hint: "",
        wide: true,
      },
    },
  },
  node: {
    section: "node",
    title: "Position",
    about: "An alert's schedule can follow the sun once the node knows where it is.",
    first: ["latitude", "longitude"],
    words: {},
  },
};
