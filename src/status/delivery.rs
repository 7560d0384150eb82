//! Whether a destination really takes its records, judged by its answers and by its backlog.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::record::EventState;

/// A destination is behind once a record, or any request, has waited this long.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// For this long, a refused event or a lost record counts although others get through.
const REMEMBERED: Duration = Duration::from_secs(30);
const MOST_MARKS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It has been sent something, and has never answered yet.
    Waiting,
    Refuses,
    Behind,
    Loses,
}

/// A destination's counts of records.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Delivered, refused or lost.
    pub settled: u64,
    pub waiting: u64,
    pub lost: u64,
}

#[derive(Default)]
pub struct DeliveryHealth {
    has_answered: bool,
    asked: Option<Instant>,
    takes_events: bool,
    refused_last: bool,
    refused_last_event: bool,
    refused_event: Option<(EventState, Instant)>,
    /// When there were how many records in all, for those counts that are not settled yet.
    marks: VecDeque<(Instant, u64)>,
    lost: Option<u64>,
    last_loss: Option<Instant>,
}

impl DeliveryHealth {
    pub fn count(&mut self, counts: Counts, now: Instant) {
        if self.lost.replace(counts.lost).is_some_and(|before| counts.lost > before) {
            self.last_loss = Some(now);
        }
        while self.marks.pop_front_if(|(_, total)| *total <= counts.settled).is_some() {}
        let (total, is_full) = (counts.settled + counts.waiting, self.marks.len() == MOST_MARKS);
        match self.marks.back_mut() {
            _ if counts.waiting == 0 => self.marks.clear(),
            Some((at, last)) if is_full || total <= *last || now - *at < Duration::from_secs(1) => {
                *last = total;
            }
            _ => self.marks.push_back((now, total)),
        }
    }

    pub fn note_request(&mut self, now: Instant) {
        self.asked.get_or_insert(now);
    }

    pub fn answered(&mut self) {
        (self.has_answered, self.asked) = (true, None);
    }

    /// `event` is `None` for a record of another type.
    pub fn accepted(&mut self, event: Option<EventState>) {
        self.refused_last = false;
        self.takes_events |= event.is_some();
        self.refused_last_event &= event.is_none();
        self.refused_event.take_if(|(refused, _)| Some(*refused) == event);
    }

    pub fn refused(&mut self, event: Option<EventState>, now: Instant) {
        // An endpoint may want events alone, and the verdict is about those.
        self.refused_last = event.is_some() || !self.takes_events;
        self.refused_last_event |= event.is_some();
        self.refused_event = event.map(|state| (state, now)).or(self.refused_event);
    }

    pub fn trouble(&self, now: Instant) -> Option<Trouble> {
        let is_recent = |at: Instant| now < at + REMEMBERED;
        let oldest = self.marks.front().map(|(at, _)| *at).into_iter().chain(self.asked).min();
        if self.refused_last
            || self.refused_last_event
            || self.refused_event.is_some_and(|(_, at)| is_recent(at))
        {
            Some(Trouble::Refuses)
        } else if self.last_loss.is_some_and(is_recent) {
            Some(Trouble::Loses)
        } else if oldest.is_some_and(|since| now > since + LONGEST_WAIT) {
            Some(Trouble::Behind)
        } else {
            (oldest.is_some() && !self.has_answered).then_some(Trouble::Waiting)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start() -> (DeliveryHealth, impl Fn(u64) -> Instant) {
        let (mut delivery, zero) = (DeliveryHealth::default(), Instant::now());
        delivery.answered();
        (delivery, move |second| zero + Duration::from_secs(second))
    }

    #[test]
    fn a_growing_backlog_is_trouble_until_it_is_worked_off_and_a_short_steady_one_is_not() {
        let (mut delivery, at) = start();
        let mut step = |second, settled, waiting| {
            delivery.count(Counts { settled, waiting, lost: 0 }, at(second));
            delivery.trouble(at(second))
        };
        assert!((0..100).all(|second| step(second, second, 3).is_none()));
        let growing: Vec<_> = (100..150).map(|second| step(second, second, second - 97)).collect();
        assert_eq!((growing[5], growing[49]), (None, Some(Trouble::Behind)));
        assert_eq!(step(151, 202, 1), None);
    }

    #[test]
    fn refused_starts_are_trouble_although_everything_else_is_taken() {
        let (mut delivery, at) = start();
        delivery.refused(Some(EventState::Start), at(0));
        assert_eq!(delivery.trouble(at(9999)), Some(Trouble::Refuses));
        delivery.accepted(None);
        assert_eq!(delivery.trouble(at(9999)), Some(Trouble::Refuses));
        delivery.accepted(Some(EventState::End));
        assert_eq!([5, 31].map(|it| delivery.trouble(at(it))), [Some(Trouble::Refuses), None]);
        delivery.accepted(Some(EventState::Start));
        assert_eq!(delivery.trouble(at(6)), None);
    }

    #[test]
    fn other_records_may_be_refused_once_an_event_was_taken() {
        let (mut delivery, at) = start();
        delivery.refused(None, at(0));
        assert_eq!(delivery.trouble(at(1)), Some(Trouble::Refuses));
        delivery.accepted(Some(EventState::Start));
        delivery.refused(None, at(2));
        assert_eq!(delivery.trouble(at(3)), None);
    }

    #[test]
    fn a_new_loss_is_trouble_for_a_while() {
        let (mut delivery, at) = start();
        delivery.count(Counts { settled: 4, waiting: 0, lost: 4 }, at(0));
        assert_eq!(delivery.trouble(at(0)), None);
        delivery.count(Counts { settled: 5, waiting: 0, lost: 5 }, at(1));
        assert_eq!([2, 40].map(|it| delivery.trouble(at(it))), [Some(Trouble::Loses), None]);
    }

    #[test]
    fn silence_is_trouble_at_once_from_a_stranger_and_later_from_one_that_has_answered() {
        let ((mut known, at), mut stranger) = (start(), DeliveryHealth::default());
        [&mut known, &mut stranger].into_iter().for_each(|it| it.note_request(at(0)));
        assert_eq!(stranger.trouble(at(0)), Some(Trouble::Waiting));
        assert_eq!([1, 16].map(|it| known.trouble(at(it))), [None, Some(Trouble::Behind)]);
    }
}
