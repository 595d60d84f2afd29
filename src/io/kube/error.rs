//! Why a request to the API server failed.

use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};

/// The values of [`ApiError::code`] that are told apart. All but the first are HTTP's.
pub mod code {
    pub const NO_USABLE_ANSWER: u16 = 0;
    pub const BAD_REQUEST: u16 = 400;
    pub const FORBIDDEN: u16 = 403;
    pub const NOT_FOUND: u16 = 404;
    pub const NOT_ACCEPTABLE: u16 = 406;
    pub const CONFLICT: u16 = 409;
    pub const GONE: u16 = 410;
    pub const UNPROCESSABLE: u16 = 422;
}

const LONGEST_MESSAGE: usize = 700;

#[derive(Debug, thiserror::Error)]
#[error("Could not {verb} {kind} {name}: {message}")]
pub struct ApiError {
    verb: &'static str,
    kind: Kind,
    name: String,
    pub code: u16,
    message: String,
}

impl ApiError {
    pub(super) fn new(verb: &'static str, kind: Kind, name: &str, code: u16, message: &str) -> ApiError {
        ApiError {
            verb,
            kind,
            name: name.to_owned(),
            code,
            message: format!("{message:.LONGEST_MESSAGE$}"),
        }
    }

    /// Another writer was first, or the object has just gone: the next pass sees to it.
    pub fn is_race(&self) -> bool {
        matches!(self.code, code::NOT_FOUND | code::CONFLICT)
    }

    pub fn note(&self) -> Note {
        // Admission and quotas forbid too, but only RBAC says that a user "cannot".
        if self.code == code::FORBIDDEN && self.message.contains(" cannot ") {
            Reason::Forbidden.note(format!(
                "{self}. Give the operator's ServiceAccount this permission."
            ))
        } else {
            Reason::ApiError.note(self.to_string())
        }
    }
}

impl From<ApiError> for Note {
    fn from(error: ApiError) -> Note {
        error.note()
    }
}
