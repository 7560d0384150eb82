//! The clock that ages records and files. Unlike the wall clock, it cannot jump.
//!
//! It counts the milliseconds for which the machine has been up since the journal began. Time
//! without power is left out, since nothing tells it apart from a wall clock that is wrong.

use std::fs;
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use rustix::time::{ClockId, clock_gettime};

use super::millis;

/// What the machine's own clocks say at one moment.
struct SystemClocks {
    /// Changes with each boot. `None` where /proc is hidden.
    boot: Option<String>,
    uptime: i64,
    wall: i64,
}

impl SystemClocks {
    /// How much time has certainly passed since `earlier`.
    fn since(&self, earlier: &Self) -> i64 {
        let passed = match (&self.boot, &earlier.boot) {
            (Some(boot), Some(before)) if boot == before => self.uptime - earlier.uptime,
            // The journal may have come from another machine a moment ago.
            (Some(_), Some(_)) => self.uptime.min(self.wall - earlier.wall),
            _ => 0,
        };
        passed.max(0)
    }
}

pub struct AgeClock {
    boot: Option<String>,
    /// Its reading, less the uptime.
    offset: i64,
    /// The wall clock when the journal was last written, before it was opened now.
    pub last_written: SystemTime,
}

impl AgeClock {
    /// Goes on from the reading that was last saved.
    pub fn resume(connection: &Connection) -> rusqlite::Result<Self> {
        let query = "SELECT clock, boot, uptime, wall FROM retention";
        let (reading, boot, then, wall): (i64, _, _, _) =
            connection.query_row(query, [], |row| row.try_into())?;
        let saved = SystemClocks { boot, uptime: then, wall };
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        let now = SystemClocks { boot, uptime: uptime(), wall: millis(SystemTime::now()) };
        // Format 1 saved no clock, so its last record has to do.
        let last = "SELECT coalesce((SELECT time FROM records ORDER BY sequence DESC LIMIT 1), 0)";
        let wall =
            if wall > 0 { wall } else { connection.query_row(last, [], |row| row.get(0))? };
        let last_written = SystemTime::UNIX_EPOCH + Duration::from_millis(wall.max(0) as u64);
        Ok(Self { offset: reading + now.since(&saved) - now.uptime, boot: now.boot, last_written })
    }

    pub fn now(&self) -> i64 {
        self.offset + uptime()
    }

    /// Gives the reading. Saving it with the rows that carry it keeps it from stepping back.
    pub fn save(&self, connection: &Connection) -> rusqlite::Result<i64> {
        let uptime = uptime();
        connection
            .prepare_cached("UPDATE retention SET clock = ?, boot = ?, uptime = ?, wall = ?")?
            .execute((self.offset + uptime, &self.boot, uptime, millis(SystemTime::now())))?;
        Ok(self.offset + uptime)
    }

    #[cfg(test)]
    pub fn advance(&mut self, time: Duration) {
        self.offset += time.as_millis() as i64;
    }
}

/// In milliseconds, with the time in suspend.
fn uptime() -> i64 {
    let time = clock_gettime(ClockId::Boottime);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: i64 = 365 * 86_400_000;

    fn at(boot: &str, uptime: i64, wall: i64) -> SystemClocks {
        SystemClocks { boot: Some(boot.to_owned()), uptime, wall }
    }

    #[test]
    fn no_setting_of_the_wall_clock_adds_time_that_has_not_passed() {
        let saved = at("a", 5000, 50 * YEAR);
        for wall in [0, 50 * YEAR, 60 * YEAR] {
            assert_eq!(at("a", 8000, wall).since(&saved), 3000);
        }
        assert_eq!(at("b", 700, 60 * YEAR).since(&saved), 700);
        assert_eq!(at("b", 700, 0).since(&saved), 0);
        assert_eq!(at("another machine", YEAR, 50 * YEAR + 9).since(&saved), 9);
    }
}
