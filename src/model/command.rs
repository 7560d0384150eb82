//! What signals, the page and the broker can ask of a running node.

use std::time::Duration;

use crossbeam::channel::Sender;

use super::error::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Read the config file again.
    Reload,
    /// Take the present view as the reference, for one camera or for all.
    AcceptView { camera: Option<String> },
    /// For one camera or for all. A disarmed camera raises health events only. After `length`, it
    /// is switched the other way.
    Arm { camera: Option<String>, armed: bool, length: Option<Duration> },
}

/// Gets a command's result, on the node's own thread. It is dropped unused if the node ends first.
pub type Reply = Box<dyn FnOnce(Result<(), Error>) + Send>;

#[derive(Clone)]
pub struct NodeHandle(pub Sender<(Command, Reply)>);

impl NodeHandle {
    pub fn send(&self, command: Command) -> Result<(), Error> {
        self.request(command, Box::new(drop))
    }

    pub fn request(&self, command: Command, reply: Reply) -> Result<(), Error> {
        self.0.send((command, reply)).map_err(|_| Error::failed("the node is stopping"))
    }
}
