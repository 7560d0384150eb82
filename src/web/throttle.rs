//! Limits how fast tokens can be guessed, over however many connections and addresses.
//!
//! Delaying only the answers to wrong tokens would not do, since a guesser need not wait for them.
//! So after a wrong token the next one waits before it is compared, whether it is right or not.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

const DELAY: Duration = Duration::from_millis(500);
/// A token that has not had its turn by then is not compared.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
/// Past this many addresses, those that once had the token are forgotten too.
const MOST_ADDRESSES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    Wrong,
    TooManyGuesses,
}

#[derive(Default)]
pub struct Throttle {
    addresses: parking_lot::Mutex<HashMap<IpAddr, Arc<Mutex<Address>>>>,
    /// The next turn of all addresses that never had the token. They cannot hold up the others.
    strangers: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Address {
    next_turn: Option<Instant>,
    had_token: bool,
}

impl Throttle {
    pub async fn check(&self, from: IpAddr, is_right: bool) -> Verdict {
        match timeout(QUEUE_TIMEOUT, self.take_turn(from, is_right)).await {
            Err(_) => Verdict::TooManyGuesses,
            Ok(None) => Verdict::Right,
            Ok(until) => {
                wait(until).await;
                Verdict::Wrong
            }
        }
    }

    /// For a wrong token, gives the time of the next turn.
    async fn take_turn(&self, from: IpAddr, is_right: bool) -> Option<Instant> {
        let address = self.address(from);
        let mut address = address.lock().await;
        wait(address.next_turn).await;
        let mut strangers =
            if address.had_token { None } else { Some(self.strangers.lock().await) };
        wait(strangers.as_deref().copied().flatten()).await;
        address.had_token |= is_right;
        address.next_turn = (!is_right).then(|| Instant::now() + DELAY);
        if let Some(next_turn) = &mut strangers {
            **next_turn = address.next_turn;
        }
        address.next_turn
    }

    fn address(&self, from: IpAddr) -> Arc<Mutex<Address>> {
        let mut addresses = self.addresses.lock();
        let has_room = addresses.len() < MOST_ADDRESSES;
        addresses.retain(|_, address| {
            Arc::strong_count(address) > 1
                || has_room && address.try_lock().is_ok_and(|address| address.had_token)
        });
        addresses.entry(from).or_default().clone()
    }
}

async fn wait(until: Option<Instant>) {
    if let Some(until) = until.filter(|until| *until > Instant::now()) {
        sleep_until(until).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_guesser_who_hangs_up_or_changes_address_learns_nothing_sooner() {
        let (throttle, address) = (Throttle::default(), |last| IpAddr::from([192, 0, 2, last]));
        let at_once = |last, is_right| throttle.check(address(last), is_right).now_or_never();
        assert_eq!(at_once(1, true), Some(Verdict::Right));
        let started = Instant::now();
        assert_eq!([at_once(2, false), at_once(2, true), at_once(3, true)], [None; 3]);
        assert_eq!(at_once(1, true), Some(Verdict::Right), "the owner is not held up");
        assert_eq!(throttle.check(address(3), true).await, Verdict::Right);
        assert!(started.elapsed() >= DELAY);
    }
}
