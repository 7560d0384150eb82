//! Where records and pictures go.

pub mod consumer;
pub mod lines;
pub mod mqtt;
pub mod tls;
pub mod webhook;
