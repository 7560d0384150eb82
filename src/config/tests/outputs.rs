//! The journal, the broker, webhooks and the page.

use std::time::Duration;

use super::*;
use crate::model::outputs::ClipSettings;
use crate::model::secret::Secret;
use crate::schema::values::DAY;
use crate::sinks::SinkSettings;
use crate::sinks::mqtt::settings::MqttSettings;
use crate::sinks::webhook::WebhookSettings;

fn broker(settings: Settings) -> MqttSettings {
    let [SinkSettings::Mqtt(mqtt)] = &settings.outputs.sinks[..] else { panic!("{settings:?}") };
    mqtt.clone()
}

fn webhooks(settings: Settings) -> Vec<WebhookSettings> {
    let webhook = |sink| if let SinkSettings::Webhook(it) = sink { Some(it) } else { None };
    settings.outputs.sinks.into_iter().filter_map(webhook).collect()
}

#[test]
fn a_journal_keeps_snapshots_by_default_and_clips_on_request() {
    let outputs = settings("[journal]\ndir = '/j'").outputs;
    let (journal, evidence) = (outputs.journal.unwrap(), outputs.evidence.unwrap());
    assert_eq!((journal.max_age, journal.max_bytes), (30 * DAY, 1_000_000_000));
    assert_eq!((evidence.dir, evidence.snapshots, evidence.clips), ("/j".into(), true, None));

    let text =
        "[journal]\ndir = '/j'\nmax_age = '2 weeks'\nmax_size = '+15e-1 GiB'\nclip_after = 9";
    let outputs = settings(text).outputs;
    let journal = outputs.journal.unwrap();
    assert_eq!((journal.max_age, journal.max_bytes), (14 * DAY, 3 << 29));
    let [before, after] = [5, 9].map(Duration::from_secs);
    assert_eq!(outputs.evidence.unwrap().clips, Some(ClipSettings { before, after }));
    assert_eq!(settings("[journal]\ndir = '/j'\nsnapshots = false").outputs.evidence, None);
}

#[test]
fn a_brokers_url_gives_its_port_tls_and_login() {
    let mqtt = broker(settings("[mqtt]\nurl = 'MQTTS://me:${PW}@[::1]'"));
    assert_eq!((&*mqtt.host, mqtt.port, mqtt.tls), ("::1", 8883, true));
    assert_eq!((mqtt.user.as_deref(), mqtt.password), (Some("me"), Some(Secret::new(AWKWARD))));
    assert_eq!((&*mqtt.prefix, mqtt.discovery.as_deref()), ("tilewatch", Some("homeassistant")));

    let text = "[mqtt]\nurl = 'mqtt://${HOST}'\nprefix = 'site/a/'\ndiscovery = false";
    let mqtt = broker(settings(text));
    assert_eq!((&*mqtt.host, mqtt.port, mqtt.tls), ("10.0.0.7", 8554, false));
    assert_eq!((&*mqtt.prefix, mqtt.discovery), ("site/a", None));
}

#[test]
fn webhooks_are_named_after_their_host_and_send_a_login_as_a_header() {
    let text = "[[webhook]]\nurl = 'https://me:pw@hook.example/a'\n\
                [[webhook]]\nurl = 'https://hook.example/b'\nheaders = { X-Token = '${FIVE}' }";
    let [first, second] = &webhooks(settings(text))[..] else { panic!() };
    assert_eq!([first, second].map(|it| it.name.rsplit_once('-').unwrap().0), ["hook.example"; 2]);
    let released = [first, second].map(|it| it.former_names.last().unwrap());
    assert_eq!(released, ["hook.example", "hook.example-2"]);
    assert_eq!(first.url.expose(), "https://hook.example/a");
    assert_eq!(first.headers, [("Authorization".into(), Secret::new("Basic bWU6cHc="))]);
    assert_eq!(second.headers, [("X-Token".into(), Secret::new("5"))]);
}

#[test]
fn an_unnamed_webhook_is_known_again_whatever_is_removed_or_reordered_around_it() {
    let hooks = ["a'", "b'", "c'\nheaders.Topic = '1'", "c'\nheaders.Topic = '2'"];
    let read = |order: &[usize]| {
        let table = |&index: &usize| format!("[[webhook]]\nurl = 'http://h/{}\n", hooks[index]);
        webhooks(settings(&order.iter().map(table).collect::<String>()))
    };
    let all = read(&[0, 1, 2, 3]);
    for order in [&[3, 2, 1, 0][..], &[1], &[1, 3], &[2, 0]] {
        for (&index, now) in order.iter().zip(read(order)) {
            let known =
                all.iter().map(|it| it.name == now.name || now.former_names.contains(&it.name));
            assert!(known.enumerate().all(|(other, is_known)| is_known == (other == index)));
        }
    }
}

#[test]
fn a_ca_file_that_is_huge_or_no_file_is_refused_unread() {
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(2 << 30).unwrap();
    for table in ["[mqtt]\nurl = 'mqtts://b'", "[[webhook]]\nurl = 'https://h'"] {
        assert_refused(
            &format!("{table}\nca_file = {:?}", huge.path()),
            3,
            "larger than the limit",
        );
        assert_refused(&format!("{table}\nca_file = '/dev/zero'"), 3, "not a regular file");
    }
}

#[test]
fn the_page_is_on_loopback_unless_an_address_is_given() {
    for (keys, address) in [
        ("", "127.0.0.1:8790"),
        ("listen = 9000", "127.0.0.1:9000"),
        ("listen = ':9000'", "127.0.0.1:9000"),
        ("listen = 'http://localhost:9000/'", "127.0.0.1:9000"),
        ("listen = '[::]:9000'", "[::]:9000"),
    ] {
        assert_eq!(settings(&format!("[http]\n{keys}")).http.unwrap().listen.to_string(), address);
    }
}

#[test]
fn a_bad_output_is_refused_with_its_line_and_cause() {
    for (text, line, cause) in [
        ("[jornal]\ndir = '/j'", 1, "did you mean `journal`?"),
        ("[journal]", 1, "needs `dir`"),
        ("[journal]\ndir = '/j'\nmax_size = 500", 3, "with the unit"),
        ("[journal]\ndir = '/j'\nmax_size = '1,5GB'", 3, "no comma"),
        ("[journal]\ndir = '/j'\nmax_age = '6M'", 3, "`min` for minutes or `months`"),
        ("[mqtt]\nurl = 'broker.example'", 2, "mqtt:// or mqtts://"),
        ("[mqtt]\nurl = 'mqtt://b.example:99999'", 2, "port"),
        ("[mqtt]\nurl = 'mqtt://b.example'\nca_file = 'ca.pem'", 3, "mqtts://"),
        ("[mqtt]\nurl = 'mqtt://b.example'\nprefix = 'a/#'", 3, "+ or #"),
        ("[mqtt]\nurl = 'mqtt://b.example'\npassword = 'x'", 2, "needs a user"),
        ("[[webhook]]\nurl = 'http://h.example'\nheaders.A = \"x\\r\\nB: y\"", 3, "one line"),
        ("[mqtt]\nurl = 'mqtts://b.example'\nca_file = 'ca.pem'", 3, "/etc/site/ca.pem: No such"),
        ("[http]\nlisten = 'everywhere'", 2, "an IP address and a port"),
        ("[http]\ntoken = ''", 1, "not empty"),
    ] {
        assert_refused(text, line, cause);
    }
}

#[test]
fn no_refusal_and_no_debug_output_shows_a_secret() {
    for text in [
        "[[camera]]\nsource = \"rtsp://u:hunter2@gate.example",
        "[[camera]]\nsource = rtsp://u:hunter2@gate.example",
        "[[camera]]\nsorce = 'rtsp://u:hunter2@gate.example'",
        "[[camera]]\nsource = 'rtsp://u:hunter2@gate.example:port/'",
        "[[camera]]\nsource = 'rtsp:/u:hunter2@gate.example'",
        "[[camera]]\nsource = 'u:hunter2@gate.example'",
        "[[camera]]\nsource = 'rtsp://u:${hunter2@gate.example'",
        "[[camera]]\nsource = 'rtspsrc user-pw=\"hunter2 ! queue'",
        "[[camera]]\nname = 'rtsp://u:hunter2@gate.example'",
        "[[camera]]\nsource = 'a.mp4'\nfps = 'rtsp://u:hunter2@gate.example'",
        "camera = ['rtsp://u:hunter2@gate.example']",
        "[[camera]]\nsource = 'gate.example/video.cgi?p=hunter2'",
        "[[camera]]\nsource = 'http://gate:80/video.cgi?p=x@hunter2.example'",
        "[mqtt]\nurl = 'tcp://u:hunter2@b.example'",
        "[mqtt]\nurl = 'mqtt://b.example'\npassword = hunter2",
        "[mqtt]\nurl = 'mqtt://b.example'\npassword_file = 'hunter2'",
        "[http]\ntoken = 'hunter2'\ntoken = 'hunter2'",
    ] {
        assert!(!refusal(text).contains("hunter2"), "{}", refusal(text));
    }
    let text = "[[camera]]\nsource = 'rtsp://u:hunter2@gate.example/?token=hunter3'\n\
                [[camera]]\nsource = 'rtspsrc user-pw=hunter4 ! queue'\n\
                [mqtt]\nurl = 'mqtt://u:hunter5@b.example'\n[http]\ntoken = 'hunter6'\n\
                [[webhook]]\nurl = 'http://h.example/hunter7'\nheaders.X-Api-Key = 'hunter8!'";
    let settings = settings(text);
    assert!(!format!("{settings:?}").contains("hunter"));
    let masked = redacted(text, &settings);
    assert!(!masked.contains("hunter"), "{masked}");
}

#[test]
fn a_plain_header_is_no_secret_and_every_value_of_a_query_is() {
    let text = "[[camera]]\nsource = 'souphttpsrc location=http://h/?who=me%2Dto0&x9y8z7 ! queue'\n\
                [[webhook]]\nurl = 'http://h/'\nheaders.Title = 'gate_2026'";
    assert_eq!(redacted("gate_2026 me-to0 x9y8z7", &settings(text)), "gate_2026 *** ***");
}
