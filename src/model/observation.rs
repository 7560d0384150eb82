//! What the rules made of one frame, for the outputs that show more than events.

use std::sync::Arc;

use super::measurement::{Layout, Stamp};
use super::picture::Picture;
use super::record::Kind;

#[derive(Clone, Debug)]
pub struct Observation {
    pub layout: Arc<Layout>,
    pub stamp: Stamp,
    /// The camera's rules in their order, then scene change and the health checks that are on.
    pub readings: Vec<Reading>,
    pub picture: Option<Arc<Picture>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub rule: Arc<str>,
    pub kind: Kind,
    /// `None` while there is nothing to measure.
    pub value: Option<f64>,
    pub threshold: f64,
    pub phase: Phase,
    /// Per tile. Empty unless this is a motion or range rule.
    pub counts: Vec<u32>,
    /// The tiles that the rule takes as hit.
    pub active: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Quiet,
    /// The condition holds, and `hold` is running.
    Holding,
    /// An event is open.
    Firing,
}
