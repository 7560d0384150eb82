//! Drives one headless Chromium, shared by all tests, through its DevTools pipe.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::{PATIENCE, poll};

/// Chromium reads descriptor 3 and writes 4, and ends when the test program closes them.
const LAUNCH: &str = r#"
browser=${CHROMIUM:-$(command -v chromium || command -v chromium-browser || command -v google-chrome)}
profile=$(mktemp -d)
[ "$(id -u)" = 0 ] && set -- --no-sandbox
"$browser" "$@" --headless --remote-debugging-pipe --user-data-dir="$profile" --disable-gpu \
    --disable-quic --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync --disable-dev-shm-usage --no-proxy-server --lang=en-US 3<&0 4>&1 >/dev/null 2>&1
rm -rf "$profile"
"#;

/// Finds a visible control as a user would: by its text or its label.
const FIND: &str = r#"(name, within) => [...document.querySelectorAll(`${within} :is(a, button, summary,
    input, select, [role])`)].find((it) => it.checkVisibility() && !it.disabled && [it.ariaLabel,
    it.textContent, it.labels?.[0]?.firstChild.textContent].some((text) => text?.trim() === name))"#;

static BROWSER: LazyLock<Browser> = LazyLock::new(Browser::launch);

struct Browser {
    pipe: Mutex<ChildStdin>,
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, Sender<Value>>>,
    /// What the browser said unasked, by session.
    events: Mutex<HashMap<String, Vec<Value>>>,
}

impl Browser {
    fn launch() -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", LAUNCH]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = shell.stderr(Stdio::null()).spawn().unwrap();
        let (pipe, answers) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        thread::spawn(move || {
            for message in BufReader::new(answers).split(0).map_while(Result::ok) {
                BROWSER.deliver(serde_json::from_slice(&message).unwrap());
            }
            BROWSER.waiting.lock().unwrap().clear();
            child.wait()
        });
        let (last_id, waiting, events) = Default::default();
        Self { pipe: Mutex::new(pipe), last_id, waiting, events }
    }

    fn deliver(&self, message: Value) {
        if let Some(id) = message["id"].as_u64() {
            let _ = self.waiting.lock().unwrap().remove(&id).map(|caller| caller.send(message));
        } else if let Some(session) = message["sessionId"].as_str() {
            self.events.lock().unwrap().entry(session.into()).or_default().push(message);
        }
    }

    /// The result, or null if the browser refused, as it does while a page is being replaced.
    fn call(&self, session: Option<&str>, method: &str, parameters: Value) -> Value {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, answer) = channel();
        self.waiting.lock().unwrap().insert(id, sender);
        let mut request = json!({ "id": id, "method": method, "params": parameters });
        if let Some(session) = session {
            request["sessionId"] = session.into();
        }
        let sent = self.pipe.lock().unwrap().write_all(format!("{request}\0").as_bytes());
        let answer = sent.ok().and_then(|()| answer.recv_timeout(PATIENCE).ok());
        answer.expect("Chromium answers; scripts/setup-browser installs it")["result"].take()
    }
}

/// Cookies and connections.
struct Context(Value);

impl Drop for Context {
    fn drop(&mut self) {
        if !thread::panicking() {
            BROWSER.call(None, "Target.disposeBrowserContext", self.0.take());
        }
    }
}

/// A tab with cookies of its own.
pub struct Page {
    context: Arc<Context>,
    session: String,
}

impl Page {
    pub fn open(url: &str) -> Self {
        let context = BROWSER.call(None, "Target.createBrowserContext", json!({}));
        Self::open_in(Arc::new(Context(context)), url)
    }

    /// Another window of the same user, which shares this one's connections.
    pub fn open_beside(&self, url: &str) -> Self {
        Self::open_in(self.context.clone(), url)
    }

    fn open_in(context: Arc<Context>, url: &str) -> Self {
        let call = |method, parameters| BROWSER.call(None, method, parameters);
        let tab =
            json!({ "url": "about:blank", "browserContextId": context.0["browserContextId"] });
        let target = call("Target.createTarget", tab)["targetId"].take();
        let attached =
            call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        let page = Self { context, session: attached["sessionId"].as_str().unwrap().into() };
        page.call("Runtime.enable", json!({}));
        page.call("Log.enable", json!({}));
        page.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        page.resize(1200, 900);
        page.go(url);
        page
    }

    pub fn call(&self, method: &str, parameters: Value) -> Value {
        BROWSER.call(Some(&self.session), method, parameters)
    }

    pub fn go(&self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Null if the script throws.
    pub fn eval(&self, script: &str) -> Value {
        let run = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", run);
        if answer["exceptionDetails"].is_null() {
            answer["result"]["value"].take()
        } else {
            Value::Null
        }
    }

    /// Waits until `script` gives something other than null or false.
    #[track_caller]
    pub fn wait(&self, script: &str) -> Value {
        let found = poll(|| Some(self.eval(script)).filter(|it| !it.is_null() && *it != false));
        let Some(found) = found else {
            panic!(
                "never true: {script}\n{}\n{:?}",
                self.eval("document.body.innerText"),
                self.faults()
            );
        };
        found
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str) {
        let visible = "{ visibilityProperty: true }";
        self.wait(&format!(
            "document.querySelector({})?.checkVisibility({visible})",
            json!(selector)
        ));
    }

    #[track_caller]
    pub fn wait_until_hidden(&self, selector: &str) {
        let visible = "{ visibilityProperty: true }";
        self.wait(&format!(
            "!document.querySelector({}).checkVisibility({visible})",
            json!(selector)
        ));
    }

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        self.wait(&format!("document.body.innerText.includes({})", json!(text)));
    }

    /// The place on the screen of a share of an element's width and height.
    #[track_caller]
    pub fn point(&self, selector: &str, share: [f64; 2]) -> [f64; 2] {
        self.point_of(&format!("document.querySelector({})", json!(selector)), share)
    }

    #[track_caller]
    fn point_of(&self, element: &str, [x, y]: [f64; 2]) -> [f64; 2] {
        // Until the styles are there, things are not where they will be.
        let script = format!(
            "document.readyState === 'complete' &&
             (() => {{ const it = {element}; it.scrollIntoView({{ block: 'nearest' }});
             const box = it.getBoundingClientRect();
             return [box.x + box.width * {x}, box.y + box.height * {y}]; }})()"
        );
        serde_json::from_value(self.wait(&script)).unwrap()
    }

    /// Clicks the control called `name`, with the mouse, so that whatever covers it gets the click.
    #[track_caller]
    pub fn click(&self, name: &str) {
        self.click_within("body", name);
    }

    #[track_caller]
    pub fn click_within(&self, selector: &str, name: &str) {
        let control = format!("({FIND})({}, {})", json!(name), json!(selector));
        self.click_at(self.point_of(&control, [0.5, 0.5]));
    }

    pub fn click_at(&self, point: [f64; 2]) {
        self.drag(point, point);
    }

    pub fn drag(&self, from: [f64; 2], to: [f64; 2]) {
        self.hover(from);
        self.mouse("mousePressed", from, "left");
        if from != to {
            self.mouse("mouseMoved", to, "left");
        }
        self.mouse("mouseReleased", to, "left");
    }

    pub fn hover(&self, point: [f64; 2]) {
        self.mouse("mouseMoved", point, "none");
    }

    fn mouse(&self, kind: &str, [x, y]: [f64; 2], button: &str) {
        let event = json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": 1 });
        self.call("Input.dispatchMouseEvent", event);
    }

    /// Replaces the text of the field called `name`.
    #[track_caller]
    pub fn fill(&self, within: &str, name: &str, text: &str) {
        self.click_within(within, name);
        self.eval("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// Picks from the menu called `name`. Its pop-up is out of the mouse's reach.
    #[track_caller]
    pub fn choose(&self, name: &str, option: &str) {
        self.wait(&format!(
            "((menu) => {{ [...menu.options].find((it) => it.text === {}).selected = true;
             return menu.dispatchEvent(new Event('change')); }})(({FIND})({}, 'body'))",
            json!(option),
            json!(name)
        ));
    }

    pub fn press(&self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "ArrowLeft" => (37, ""),
            "ArrowUp" => (38, ""),
            "ArrowRight" => (39, ""),
            "ArrowDown" => (40, ""),
            "Delete" => (46, ""),
            _ => panic!("no code is known for {key}"),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// The node gets the next save, and the page no answer. `wasBlocked` then tells whether the
    /// editor was out of reach meanwhile.
    pub fn lose_next_answer(&self) {
        self.eval(
            "((real) => window.fetch = async (url, options) => {
                const answer = await real(url, options);
                if (options.method !== 'PUT') return answer;
                window.fetch = real;
                window.wasBlocked = document.querySelectorAll('.sketch[inert], .editor [inert]').length === 2;
                throw new TypeError('the link broke');
            })(window.fetch)",
        );
    }

    /// Presses Tab until the control called `name` has the focus.
    #[track_caller]
    pub fn tab_to(&self, name: &str) {
        let control = format!("({FIND})({}, 'body')", json!(name));
        self.wait(&format!("Boolean({control})"));
        let reached = (0..100).any(|_| {
            self.press("Tab");
            self.eval(&format!("document.activeElement === {control}")) == true
        });
        assert!(reached, "Tab never reaches {name:?}");
    }

    /// The status with which the first request for a URL that holds `part` was answered, even if
    /// the page was not allowed to see it. Needs `Network.enable`.
    pub fn status_of(&self, part: &str) -> Value {
        let found = poll(|| {
            let events = BROWSER.events.lock().unwrap();
            let mut all = events[&self.session].iter().map(|event| &event["params"]);
            let asks =
                |it: &&Value| it["request"]["url"].as_str().is_some_and(|url| url.contains(part));
            let id = &all.clone().find(asks)?["requestId"];
            all.find_map(|it| it.get("statusCode").filter(|_| it["requestId"] == *id).cloned())
        });
        found.unwrap_or_default()
    }

    /// Uncaught exceptions, errors that the page logged, and what its security policy stopped.
    fn faults(&self) -> Vec<Value> {
        let events = BROWSER.events.lock().unwrap();
        // The browser's own viewer of a picture has inline styles.
        let is_viewer =
            |it: &Value| it["entry"]["url"].as_str().is_some_and(|url| url.ends_with(".jpg"));
        let faults = events.get(&self.session).into_iter().flatten().filter(|event| {
            let parameters = &event["params"];
            event["method"] == "Runtime.exceptionThrown"
                || (event["method"] == "Runtime.consoleAPICalled" && parameters["type"] == "error")
                || (parameters["entry"]["source"] == "security" && !is_viewer(parameters))
        });
        faults.cloned().collect()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if !thread::panicking() {
            let faults = self.faults();
            assert!(faults.is_empty(), "the page has faults: {faults:#?}");
        }
    }
}
