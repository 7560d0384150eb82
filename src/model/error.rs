//! The one error of the public interface.

/// Why a config was refused or a run failed. The message names the place and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    status: u8,
    message: String,
}

impl Error {
    /// A source or an output failed.
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self { status: 1, message: message.into() }
    }

    /// Bad usage or a bad config.
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, message: message.into() }
    }

    pub(crate) fn gpu(message: impl Into<String>) -> Self {
        Self { status: 3, message: message.into() }
    }

    /// The program's exit status for this error: 1 if a source or output failed, 2 for bad usage
    /// or a bad config, 3 if the GPU failed.
    pub fn exit_status(&self) -> u8 {
        self.status
    }
}
