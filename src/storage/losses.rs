//! Puts what has been given up into words, without flooding the log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::outbox::Outbox;

const BETWEEN_REPORTS: Duration = Duration::from_secs(10);

/// For each place and cause, the count that was last reported, and when.
#[derive(Default)]
pub struct Losses(HashMap<(String, &'static str), (u64, Instant)>);

impl Losses {
    /// The reason and detail of a notice for each count that has grown. Only the `last` call is
    /// sure to leave nothing out.
    pub fn news(&mut self, outbox: &Outbox, last: bool) -> Vec<(&'static str, String)> {
        let overflow = "not stored, because the queue in memory was full".to_owned();
        let mut counts = vec![("journal", "records_lost", outbox.unjournalled(), overflow)];
        for (name, destination) in outbox.destinations() {
            let lost = "given up, because retention or the queue's limit came before delivery";
            counts.push((name, "records_lost", destination.lost, lost.to_owned()));
            // An alert reports each of its failures itself.
            if destination.last_refusal.is_empty() {
                continue;
            }
            let refused = format!("skipped, because it answers {}", destination.last_refusal);
            counts.push((name, "records_refused", destination.refused, refused));
        }
        self.0.retain(|(place, _), _| counts.iter().any(|(name, ..)| name == place));
        let news = counts.into_iter().filter_map(|(place, reason, count, cause)| {
            let key = (place.to_owned(), reason);
            let before = self.0.get(&key).copied();
            let more = count.saturating_sub(before.map_or(0, |(reported, _)| reported));
            let is_due = last || before.is_none_or(|(_, at)| at.elapsed() >= BETWEEN_REPORTS);
            (more > 0 && is_due).then(|| {
                self.0.insert(key, (count, Instant::now()));
                (reason, format!("{place}: {} {cause}", records(more)))
            })
        });
        news.collect()
    }
}

pub fn records(count: u64) -> String {
    format!("{count} record{}", if count == 1 { "" } else { "s" })
}
