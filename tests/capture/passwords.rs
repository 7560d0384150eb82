//! Any password works from any place, and reaches no output.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::rig::*;
use crate::support::Running;
use crate::support::camera::{Camera, Codec, Options};

/// Each of its ends is found nowhere else, so no spelling of it can hide.
const PASSWORD: &str = "Zq7x@:/#?%41 !\"'\\&=éKj9w";

#[test]
fn a_password_with_any_characters_works_from_everywhere_and_is_never_shown() {
    for (codec, digest) in [(Codec::HttpMjpeg, false), (Codec::H264, false), (Codec::H264, true)] {
        let login = Some(("viewer".to_owned(), PASSWORD.to_owned()));
        log_in_every_way(
            &Camera::with(Options { codec, digest, login, fps: 5, ..Options::default() }).url(),
        );
    }
}

fn log_in_every_way(url: &str) {
    let folder = Folder::new();
    folder.write("secret", format!("{PASSWORD}\n"));
    let encoded = utf8_percent_encode(PASSWORD, NON_ALPHANUMERIC).to_string();
    let with = |password: &str| url.replace("://", &format!("://viewer:{password}@"));
    let (secret, key) = (with("${SECRET}"), format!("password = {}", serde_json::json!(PASSWORD)));
    let source = if url.starts_with("rtsp") { "rtspsrc" } else { "souphttpsrc" };
    let mut cases = vec![
        (with(&encoded), "", "online"),
        (secret.clone(), "", "online"),
        (with(""), &key, "online"),
        (with(""), "password_file = 'secret'", "online"),
        (secret.replace("/cam", "/other"), "", "offline"),
        (with("${SECRET}-wrong"), "", "offline"),
        (format!("{source} location={secret} ! parsebin"), "", "online"),
        (
            format!("{source} location={url} user-id=viewer user-pw=${{SECRET}} ! parsebin"),
            "",
            "online",
        ),
    ];
    if source == "rtspsrc" {
        cases.push((format!("uridecodebin uri={secret} ! appsink"), "", "online"));
    }

    let numbered = || cases.iter().enumerate().map(|(index, case)| (format!("case{index}"), case));
    let config: String = numbered()
        .map(|(name, (source, keys, _))| {
            camera(&name, source, &format!("{keys}\nfps = 0.1\nfirst_frame_timeout = 100"))
        })
        .collect();
    let mut command = folder.watch(&config);
    let talkative =
        "3,rtspsrc:9,souphttpsrc:6,*soup*:9,GST_PIPELINE:6,GST_PROPERTIES:6,uridecodebin:6";
    let run = Running::start(command.envs([
        ("SECRET", PASSWORD),
        ("RUST_LOG", "trace"),
        ("GST_DEBUG", talkative),
    ]));
    for (name, (source, _, state)) in numbered() {
        let first = run.wait_for(1, serde_json::json!({"camera": name, "type": "camera"}));
        assert_eq!(first["state"], *state, "{source}: {first}");
    }
    let finished = run.terminate().succeeded();
    assert!(
        finished.stderr.contains(&format!("gst{source}.c")),
        "the library's debug output is there"
    );
    // The last is how Basic authentication begins this login.
    for piece in ["Zq7x", "Kj9w", "dmlld2VyOlpxN3h"] {
        let mut lines = finished.stdout.lines().chain(finished.stderr.lines());
        assert_eq!(lines.find(|line| line.contains(piece)), None);
    }
}

#[test]
fn no_value_of_a_query_is_shown_and_a_password_that_is_a_word_leaves_no_hole() {
    for (codec, element) in [(Codec::HttpMjpeg, "souphttpsrc"), (Codec::H264, "rtspsrc")] {
        let (folder, server) =
            (Folder::new(), Camera::with(Options { codec, ..Options::default() }));
        let url = server.url().replace("/cam", "/other") + "?who=zqone&p=zq%20two&zqthree";
        let config = camera("url", &url, "user = 'admin'\npassword = 'camera'")
            + &camera("line", &format!("{element} location={url} ! parsebin"), "");
        let talkative = "4,rtspsrc:9,*soup*:9,GST_PIPELINE:6,GST_PROPERTIES:6,GST_URI:6";
        let run = Running::start(folder.watch(&config).env("GST_DEBUG", talkative));
        ["url", "line"].into_iter().for_each(|name| _ = await_state(&run, name, 1, "offline"));
        let finished = run.terminate().succeeded();
        let mut lines = finished.stdout.lines().chain(finished.stderr.lines());
        assert_eq!(lines.find(|line| line.contains("zq")), None);
        assert!(finished.stderr.contains("camera url: offline"), "{}", finished.stderr);
    }
}
