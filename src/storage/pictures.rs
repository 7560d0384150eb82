//! The newest snapshots, in memory, so that alerts have them without a journal or its disk.

use std::collections::VecDeque;
use std::sync::Arc;

const MOST_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct RecentPictures {
    /// None is kept unless a sink wants them.
    pub are_wanted: bool,
    /// Each with its event's id, the oldest first.
    kept: VecDeque<(String, Arc<[u8]>)>,
    bytes: usize,
}

impl RecentPictures {
    pub fn add(&mut self, event: &str, jpeg: &Arc<[u8]>) {
        while self.bytes + jpeg.len() > MOST_BYTES
            && let Some((_, oldest)) = self.kept.pop_front()
        {
            self.bytes -= oldest.len();
        }
        if self.are_wanted {
            self.bytes += jpeg.len();
            self.kept.push_back((event.to_owned(), jpeg.clone()));
        }
    }

    pub fn get(&self, event: &str) -> Option<Arc<[u8]>> {
        self.kept.iter().rfind(|(id, _)| id == event).map(|(_, jpeg)| jpeg.clone())
    }
}
