//! Masks passwords in everything that GStreamer and GLib say.

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use gstreamer as gst;
use gstreamer::glib;
use parking_lot::Mutex;

use crate::model::redaction;
pub use crate::model::redaction::{RESERVED_IN_URLS, redact_library as redact, remember};

/// Remembers a password, also as Basic authentication sends it.
pub fn remember_login(user: &str, password: &str) {
    remember(password);
    remember(glib::base64_encode(format!("{user}:{password}").as_bytes()).trim_end_matches('='));
}

/// Replaces GStreamer's and GLib's log writers with ones that mask secrets.
pub fn guard_library_logs() {
    let file = std::env::var_os("GST_DEBUG_FILE").filter(|path| path != "-");
    let file = file.and_then(|path| File::options().create(true).append(true).open(path).ok());
    let output: Mutex<Box<dyn Write + Send>> = Mutex::new(match file {
        Some(file) => Box::new(file),
        None => Box::new(io::stderr()),
    });
    let started = Instant::now();
    gst::log::remove_default_log_function();
    gst::log::add_log_function(move |category, level, file, function, line, object, message| {
        // A hex dump spreads a password over lines, where it cannot be found.
        if level == gst::DebugLevel::Memdump && redaction::are_known() {
            return;
        }
        let Some(message) = message.get() else { return };
        let object = object.map(|object| format!("<{object}>")).unwrap_or_default();
        let text = format!(
            "{:.6} {} {} {file}:{line}:{function}:{}\n",
            started.elapsed().as_secs_f64(),
            level.name().trim_end(),
            category.name(),
            redact(&format!("{object} {}", without_authorization(&message))),
        );
        let _ = output.lock().write_all(text.as_bytes());
    });
    glib::log_set_default_handler(|domain, level, message| {
        let level = match level {
            glib::LogLevel::Error => log::Level::Error,
            _ => log::Level::Debug,
        };
        log::log!(level, "{}: {}", domain.unwrap_or("GLib"), redact(message));
    });
}

/// Cuts a message off at an Authorization header: a digest, too, lets a password be guessed.
fn without_authorization(message: &str) -> String {
    const HEADER: &str = "authorization";
    match message.to_ascii_lowercase().find(HEADER) {
        Some(start) => format!("{} ***", &message[..start + HEADER.len()]),
        None => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_struck_in_every_spelling() {
        remember_login("viewer", "p@ss w\"rd");
        for text in [
            "p@ss w\"rd",
            "p%40ss%20w%22rd",
            "p@ss\\ w\"rd",
            "p\\@ss\\ w\\\"rd",
            "dmlld2VyOnBAc3MgdyJyZA",
        ] {
            assert_eq!(redact(&format!("<{text}>")), "<***>");
        }
    }

    #[test]
    fn an_authorization_header_loses_its_value() {
        assert_eq!(
            without_authorization("key: 'Authorization', value: 'Digest 5f'"),
            "key: 'Authorization ***"
        );
    }
}
