//! Plain data that the other rooms hand to each other. It depends on none of them.

pub mod backoff;
pub mod colour;
pub mod command;
pub mod error;
pub mod evidence;
pub mod geometry;
pub mod hang;
pub mod health;
pub mod measurement;
pub mod motion;
pub mod outputs;
pub mod picture;
pub mod plane;
pub mod record;
pub mod redaction;
pub mod secret;
pub mod time;
pub mod zone;
