//! The notices that still ask for the operator's attention.

use std::collections::VecDeque;

use serde::Serialize;

use crate::model::record::Notice;

const KEPT: usize = 20;
/// The page shows these in other ways.
const ACKNOWLEDGEMENTS: [&str; 3] = ["armed", "disarmed", "view_accepted"];

/// The newest last.
#[derive(Clone, Default, Serialize)]
pub struct Notices(VecDeque<Notice>);

impl Notices {
    /// Good news takes back the bad, and a notice that repeats takes the earlier one's place.
    pub fn add(&mut self, notice: &Notice) {
        self.0.retain(|kept| kept.detail != notice.detail && !settles(notice, kept));
        let reason = notice.reason.as_str();
        // A reload's detail goes on, after a semicolon, only to say what needs a restart.
        let is_good = reason.ends_with("_recovered")
            || (reason == "reloaded" && !notice.detail.contains(';'));
        if is_good || ACKNOWLEDGEMENTS.contains(&reason) {
            return;
        }
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(notice.clone());
    }
}

fn settles(new: &Notice, old: &Notice) -> bool {
    match (new.reason.as_str(), old.reason.as_str()) {
        ("reloaded", "reloaded" | "reload_refused") | ("reload_refused", "reload_refused") => true,
        // Their details start with the destination's name.
        ("destination_recovered", "destination_failed") => {
            new.detail.split(": ").next() == old.detail.split(": ").next()
        }
        (new, old) => {
            new.strip_suffix("_recovered").is_some_and(|it| old.strip_suffix("_failed") == Some(it))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn good_news_takes_back_only_its_own_bad_news() {
        let mut notices = Notices::default();
        for (reason, detail) in [
            ("destination_failed", "webhook:a: refused"),
            ("destination_failed", "webhook:b: refused"),
            ("journal_failed", "the disk is full"),
            ("reload_refused", "line 3"),
            ("armed", "armed"),
            ("destination_recovered", "webhook:a: working again"),
            ("journal_recovered", "working again"),
            ("reloaded", "the config was reloaded"),
        ] {
            notices.add(&Notice {
                camera: None,
                time: None,
                reason: reason.into(),
                detail: detail.into(),
            });
        }
        assert_eq!(Vec::from_iter(notices.0.iter().map(|it| &it.detail)), ["webhook:b: refused"]);
    }
}
