//! Exit codes, and failures with the words to print for them.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// The answer is no: a resource needs attention, material is refused, or a change failed.
    Negative,
    /// There is no answer. clap exits with the same code on wrong arguments.
    Error,
    TimedOut,
    /// What another program exited with.
    Passed(u8),
}

impl Exit {
    pub fn success_if(is_good: bool) -> Self {
        if is_good { Self::Success } else { Self::Negative }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Negative => 1,
            Exit::Error => 2,
            Exit::TimedOut => 3,
            Exit::Passed(code) => code,
        })
    }
}

/// Why the API server has nothing to give, with the most telling cause first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Forbidden,
    NoObject,
    NoCrd,
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
    /// Whether asking again may succeed.
    pub is_transient: bool,
    pub obstacle: Option<Obstacle>,
}

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            is_transient: false,
            obstacle: None,
        }
    }

    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Exit::Error, message)
    }
}

pub type Outcome<T> = Result<T, Failure>;
