//! The safe interface. Each operation checks its arguments, and hands them to a back end.
//!
//! The unsafe blocks here queue work on regions that `on_gpu` gave during the same call. Those lie
//! within planes that then keep [the promise](super::cuda) themselves.
#![allow(unsafe_code, reason = "this is where unsafe ends")]

pub mod correlate;
mod count;
pub mod device;
mod difference;
pub mod pending;
pub mod pixel;
pub mod plane;
mod resize;
mod statistics;
pub mod stream;

use crate::Error;
use crate::model::geometry::Size;

/// `what` names the argument whose size is `found`.
fn expect_size(what: &str, found: Size, expected: Size) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::usage(format!("{what} is {found}, and must be {expected}")))
}
