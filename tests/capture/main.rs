//! Files, launch lines and cameras, through the real binary.

mod cameras;
mod disturbances;
mod files;
mod folders;
mod formats;
mod habits;
mod launch;
mod on_change;
mod passwords;
mod rig;
mod scan;
mod soak;
#[path = "../support/mod.rs"]
mod support;
