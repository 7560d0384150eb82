//! Cameras with the habits of real ones, and cameras that are known only by their address.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use serde_json::json;

use crate::rig::*;
use crate::support::camera::{Camera, Codec, Onvif, Options, Scene};
use crate::support::{Running, tilewatch};

/// Calls `answer` with the head of each request, and hangs up. Gives the address.
fn serve(
    answer: impl Fn(&str, &TcpStream) -> std::io::Result<()> + Send + Sync + 'static,
) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (client, answer) in listener.incoming().map(|it| (it.unwrap(), answer.clone())) {
            std::thread::spawn(move || {
                let mut lines = BufReader::new(&client).lines().map_while(Result::ok).peekable();
                while lines.peek().is_some() {
                    let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
                    if answer(&head.join("\n"), &client).is_err() || head[0].contains("HTTP/") {
                        break;
                    }
                }
            });
        }
    });
    address
}

fn send(mut client: &TcpStream, status: &str, body: &[u8]) -> std::io::Result<()> {
    write!(client, "{status}\r\nContent-Length: {}\r\n\r\n", body.len())?;
    client.write_all(body)
}

#[test]
fn a_wrong_password_is_one_refused_login_in_run_doctor_and_discover() {
    let logins = Arc::new(AtomicUsize::new(0));
    let counted = logins.clone();
    let address = serve(move |head, client| {
        counted.fetch_add(head.to_lowercase().matches("authorization:").count(), Ordering::Relaxed);
        let version = if head.contains("RTSP/") { "RTSP/1.0" } else { "HTTP/1.1" };
        send(
            client,
            &format!("{version} 401 No\r\nWWW-Authenticate: Digest realm=\"r\", nonce=\"n\""),
            b"",
        )
    });
    for scheme in ["rtsp", "http", "onvif"] {
        let url = format!("{scheme}://admin:guess@{address}");
        let folder = Folder::new();
        let run = Running::start(&mut folder.command(&[&url]));
        run.wait_for(1, json!({"state": "offline", "reason": "wrong_password"}));
        run.terminate().succeeded();
        for command in ["doctor", "discover"] {
            let said = Running::start(&mut tilewatch([command, &url])).finish();
            assert!(
                (said.stdout + &said.stderr).contains("password is wrong"),
                "{command} {scheme}"
            );
        }
        assert_eq!(logins.swap(0, Ordering::Relaxed), 3, "{scheme}");
    }
}

#[test]
fn a_camera_that_refuses_a_login_in_its_own_way_is_not_asked_at_every_path() {
    for hangs_up in [false, true] {
        let logins = Arc::new(AtomicUsize::new(0));
        let counted = logins.clone();
        let address = serve(move |head, client| {
            if !head.contains("Authorization:") {
                return send(
                    client,
                    "RTSP/1.0 401 No\r\nWWW-Authenticate: Basic realm=IP Camera",
                    b"",
                );
            }
            counted.fetch_add(1, Ordering::Relaxed);
            if hangs_up {
                Err(std::io::ErrorKind::Other.into())
            } else {
                send(client, "RTSP/1.0 400 Bad", b"")
            }
        });
        let url = format!("rtsp://admin:guess@{address}");
        let said = Running::start(&mut tilewatch(["discover", &url])).finish();
        assert!(said.stderr.contains("the password or the path is wrong"), "{}", said.stderr);
        assert_eq!(logins.load(Ordering::Relaxed), 1 + usize::from(hangs_up));
    }
}

#[test]
fn a_live_url_is_asked_again_after_an_odd_first_answer_and_gets_its_cookie_back() {
    let folder = Folder::new();
    folder.film("-frames:v 1 still.jpg");
    let (still, requests) = (folder.read("still.jpg"), AtomicUsize::new(0));
    let address = serve(move |head, client| match requests.fetch_add(1, Ordering::Relaxed) {
        0 => send(client, "HTTP/1.1 200 OK", b"The camera is starting, please wait"),
        _ if head.contains("id=7") => {
            send(client, "HTTP/1.1 200 OK\r\nServer : old\r\nno colon", &still)
        }
        _ => send(client, "HTTP/1.1 302 Moved\r\nSet-Cookie: id=7; Path=/\r\nLocation: /b", b""),
    });
    let config = camera("gate", &format!("http://{address}/a.jpg"), "live = true\nfps = 5");
    let run = Running::start(&mut folder.watch(&config));
    await_frames(&run, "gate", 3);
    run.terminate().succeeded();
}

#[test]
fn wrong_markers_and_a_loss_between_rare_keyframes_neither_blind_nor_alarm() {
    let (folder, mut source) = (Folder::new(), Camera::start());
    source.mark_every_packet();
    let run = Running::start(&mut folder.watch(&camera("gate", &source.url(), "")));
    assert!(
        await_state(&run, "gate", 1, "online")["detail"].as_str().unwrap().contains("over TCP")
    );
    await_frames(&run, "gate", 15);
    source.withhold_keyframes();
    run.wait_for_log("no keyframe follows a loss");
    source.resume();
    await_frames(&run, "gate", 10);
    let records = run.terminate().succeeded().records();
    assert_no_event_and_no_step_back(&records, "gate");
    assert_eq!(column(&of(&records, "gate", "camera"), "state"), ["online"]);
}

#[test]
fn what_a_web_server_sends_decides_what_is_live_whatever_the_path_ends_in() {
    let folder = Folder::new();
    folder
        .film("-c:v libx264 -g 5 clip.ts -c:v libx264 -bf 0 -qp 0 clip.mp4 -frames:v 1 still.jpg");
    let [stream, file, still] = ["clip.ts", "clip.mp4", "still.jpg"].map(|name| folder.read(name));
    let address = serve(move |head, mut client| match head.split(' ').nth(1).unwrap() {
        "/still.jpg" => send(client, "HTTP/1.1 200 OK", &still),
        "/list" => send(client, "HTTP/1.1 200 OK", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\npart\n"),
        "/part" => send(client, "HTTP/1.1 200 OK", &stream),
        "/endless.ts" => client.write_all(&[&b"HTTP/1.0 200 OK\r\n\r\n"[..], &stream].concat()),
        _ => match head.split_once("bytes=").and_then(|(_, it)| it.split('-').next()?.parse().ok())
        {
            Some(start) => send(client, "HTTP/1.1 206 Partial", &file[start..]),
            None => send(client, "HTTP/1.1 200 OK", &file),
        },
    });
    let table = |name: &str, keys| {
        camera(&name.replace('.', "-"), &format!("http://{address}/{name}"), keys)
    };
    let config = table("still.jpg", "live = true\nfps = 5")
        + &table("list", "stall_timeout = 1")
        + &table("endless.ts", "")
        + &table("file.mjpg", "");
    let run = Running::start(&mut folder.watch(&config));
    await_frames(&run, "still-jpg", 5);
    await_state(&run, "endless-ts", 2, "online");
    assert_eq!(await_state(&run, "list", 1, "offline")["reason"], "stalled");
    run.wait_for(20, json!({"camera": "file-mjpg", "type": "tiles"}));
    let records = run.terminate().succeeded().records();
    assert_eq!(column(&of(&records, "list", "camera"), "state"), ["online", "offline"]);
    assert_eq!(
        (of(&records, "file-mjpg", "tiles").len(), of(&records, "file-mjpg", "camera").len()),
        (20, 0)
    );
}

#[test]
fn mjpeg_plays_without_boundaries_and_part_headers() {
    let mut source = Camera::with(Options {
        codec: Codec::HttpMjpeg,
        scene: Scene::Visit,
        ..Options::default()
    });
    source.omit_part_headers();
    let folder = Folder::new();
    let run = Running::start(&mut folder.command(&[&source.url()]));
    run.wait_for(1, json!({"kind": "motion", "state": "start"}));
    run.terminate().succeeded();
}

#[test]
fn an_onvif_camera_with_a_wrong_clock_is_discovered_and_played_and_no_other_host_gets_its_password()
{
    let login = ("viewer", "Zq7x<&é");
    let mut source = Camera::with(Options {
        login: Some((login.0.into(), login.1.into())),
        ..Options::default()
    });
    let [token, digest] = [false, true].map(|digest| Onvif::start(&source.url(), login, digest));
    let elsewhere = Onvif::start(&source.url().replace("127.0.0.1", "localhost"), login, false);
    let folder = Folder::new();
    folder.write("password", format!("{}\n", login.1));
    let mut discover = tilewatch(["discover", &format!("viewer@{}", token.address)]);
    let found =
        discover.stdin(std::fs::File::open(folder.path("password")).unwrap()).output().unwrap();
    let pasted = String::from_utf8(found.stdout).unwrap();
    assert!(pasted.contains("main: H.264 1920x1080") && !pasted.contains("Zq7x"), "{pasted}");

    let table = |name, onvif: &Onvif, keys| {
        camera(name, &format!("onvif://{}", onvif.address), &format!("user = 'viewer'\n{keys}"))
    };
    let config = pasted
        + "name = 'pasted'\n"
        + &table("digest", &digest, "password_file = 'password'")
        + &table("main", &token, "password_file = 'password'\nprofile = 'main'")
        + &table("elsewhere", &elsewhere, "password_file = 'password'")
        + &table("guess", &token, "password = 'guess'");
    let run = Running::start(folder.watch(&config).env("CAMERA_PASSWORD", login.1));
    for (name, reason) in
        [("main", "wrong_path"), ("elsewhere", "wrong_password"), ("guess", "wrong_password")]
    {
        assert_eq!(await_state(&run, name, 1, "offline")["reason"], reason, "{name}");
    }
    for round in 1..=2 {
        ["pasted", "digest"]
            .into_iter()
            .for_each(|name| _ = await_state(&run, name, round, "online"));
        source.drop_clients();
    }
    run.terminate().succeeded();
    assert_eq!([token, digest].map(Onvif::refused_logins), [1, 0]);
}

#[test]
fn a_camera_without_onvif_is_found_at_its_makers_path_and_a_bare_address_gets_advice() {
    let address = serve(|head, client| match head.contains("/stream1 ") {
        true => send(client, "RTSP/1.0 200 OK", b"v=0\r\nm=video 0 RTP/AVP 26\r\n"),
        false => send(client, "RTSP/1.0 404 Not Found", b""),
    });
    let advice = Folder::new().run(&[&address]).stderr;
    assert!(advice.contains(&format!("`tilewatch discover {address}`")), "{advice}");
    let found = Running::start(&mut tilewatch(["discover", &address])).finish().succeeded().stdout;
    assert!(found.contains(&format!("source = \"rtsp://{address}/stream1\"")), "{found}");
}

#[test]
fn a_self_signed_certificate_is_named_and_is_trusted_by_its_fingerprint_or_its_file_alone() {
    let folder = Folder::new();
    let openssl = |words: &str| {
        let mut command = std::process::Command::new("openssl");
        String::from_utf8(
            command.args(words.split(' ')).current_dir(folder.path("")).output().unwrap().stdout,
        )
        .unwrap()
    };
    openssl("req -new -newkey rsa:2048 -nodes -subj /CN=camera -keyout key.pem -out request.pem");
    // Of version 1 and without an address, as cameras make them.
    openssl("x509 -req -in request.pem -signkey key.pem -out cert.pem");
    let fingerprint = openssl("x509 -in cert.pem -noout -fingerprint -sha256");
    let certificate = CertificateDer::from_pem_file(folder.path("cert.pem")).unwrap();
    #[expect(deprecated, reason = "ring is the provider that the program has")]
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivateKeyDer::from_pem_file(folder.path("key.pem")).unwrap();
    let key = rustls::crypto::ring::sign::any_supported_type(&key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate], key));
    let config = Arc::new(config.with_cert_resolver(Arc::new(identity)));
    folder.film("-frames:v 1 still.jpg");
    let (still, listener) = (folder.read("still.jpg"), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}/still", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming() {
            let server = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut tls = rustls::StreamOwned::new(server, client.unwrap());
            BufReader::new(&mut tls).lines().map_while(Result::ok).find(String::is_empty);
            let _ = tls.write_all(&[&b"HTTP/1.0 200 OK\r\n\r\n"[..], &still].concat());
        }
    });
    let cases = [
        ("unknown", String::new(), "bad_certificate"),
        ("other", format!("tls_fingerprint = '{}'", "0".repeat(64)), "bad_certificate"),
        ("pinned", format!("tls_fingerprint = '{}'", fingerprint.trim()), "connected"),
        ("listed", "ca_file = 'cert.pem'".to_owned(), "connected"),
    ];
    let tables =
        cases.iter().map(|(name, keys, _)| camera(name, &url, &format!("live = true\n{keys}")));
    let run = Running::start(&mut folder.watch(&tables.collect::<String>()));
    let digits = fingerprint.trim().split_once('=').unwrap().1.replace(':', "").to_lowercase();
    for (name, _, reason) in cases {
        let first = run.wait_for(1, json!({"camera": name, "type": "camera"}));
        assert_eq!(first["reason"], reason, "{first}");
        assert!(
            reason == "connected" || first["detail"].as_str().unwrap().contains(&digits),
            "{first}"
        );
    }
    run.terminate().succeeded();
}
