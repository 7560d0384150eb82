//! Any password works from any place, and reaches no output.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::rig::*;
use crate::support::Running;
use crate::support::camera::{Camera, Codec, Options};

/// Each of its ends is found nowhere else, so no spelling of it can hide.
const PASSWORD: &str = "Zq7x@:/#?%41 !\"'\\&=éKj9w";

#[test]
fn a_password_with_any_characters_works_from_everywhere_and_is_never_shown() {
    let kinds = [(Codec::H264, false), (Codec::H264, true), (Codec::HttpMjpeg, false)];
    let cameras = each(kinds, |(codec, digest)| {
        let login = Some(("viewer".to_owned(), PASSWORD.to_owned()));
        Camera::with(Options { codec, digest, login, ..Options::default() })
    });
    let folder = Folder::new();
    folder.write("secret", format!("{PASSWORD}\n"));
    let encoded = utf8_percent_encode(PASSWORD, NON_ALPHANUMERIC).to_string();
    let mut cases = Vec::new();
    for url in cameras.iter().map(Camera::url) {
        let with = |password: &str| url.replace("://", &format!("://viewer:{password}@"));
        let source = if url.starts_with("rtsp") { "rtspsrc" } else { "souphttpsrc" };
        let line = |properties: String| {
            (format!("{source} {properties} ! decodebin ! appsink"), String::new())
        };
        cases.extend([
            (with(&encoded), String::new(), "online"),
            (with("${SECRET}"), String::new(), "online"),
            (
                url.clone(),
                format!("user = 'viewer'\npassword = {}", serde_json::json!(PASSWORD)),
                "online",
            ),
            (url.clone(), "user = 'viewer'\npassword_file = 'secret'".to_owned(), "online"),
            (with("${SECRET}").replace("/cam", "/other"), String::new(), "offline"),
            (with("${SECRET}-wrong"), String::new(), "offline"),
        ]);
        for properties in [
            format!("location={}", with("${SECRET}")),
            format!("location={url} user-id=viewer user-pw=${{SECRET}}"),
        ] {
            let (line, keys) = line(properties);
            cases.push((line, keys, "online"));
        }
    }
    let in_a_bin = cameras[0].url().replace("://", "://viewer:${SECRET}@");
    cases.push((format!("uridecodebin uri={in_a_bin} ! appsink"), String::new(), "online"));

    let numbered = || cases.iter().enumerate().map(|(index, case)| (format!("case{index}"), case));
    let config: String = numbered()
        .map(|(name, (source, keys, _))| {
            camera(&name, source, &format!("{keys}\nfirst_frame_timeout = 100"))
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
    assert!(finished.stderr.contains("gstrtspsrc.c"), "the library's debug output is there");
    // The last is how Basic authentication begins this login.
    for piece in ["Zq7x", "Kj9w", "dmlld2VyOlpxN3h"] {
        let mut lines = finished.stdout.lines().chain(finished.stderr.lines());
        assert_eq!(lines.find(|line| line.contains(piece)), None);
    }
}
