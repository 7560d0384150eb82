//! What signals, the page and the broker can ask of a running node.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Read the config file again.
    Reload,
    /// Take the present view as the reference, for one camera or for all.
    AcceptView { camera: Option<String> },
    /// A disarmed camera raises health events only.
    Arm { camera: String, armed: bool },
}
