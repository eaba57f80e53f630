//! The one error type of every stage: what went wrong, where, and what to do next.

use std::{error::Error, fmt, ops::Deref, sync::Arc};

use crate::Place;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Whose fault an error is, and so what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program or an input is malformed.
    Invalid,
    /// The program is valid, but tandem cannot do this with it.
    Unsupported,
    /// A stated limit was passed.
    Limit,
    /// The checker found the split wrong, or could not prove it.
    Unproved,
    /// An op failed while running, or the halves broke their protocol.
    Failed,
    /// A host function returned an error or panicked.
    HostFunction,
    /// Every half is waiting.
    Deadlock,
    Cancelled,
    OutOfMemory,
    /// A device, or the connection to it, is gone.
    Unavailable,
    /// A file could not be read or written.
    Io,
    /// A bug in tandem.
    Internal,
}

/// A place in a program, and what it has to do with an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub place: Place,
    pub text: String,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Details {
    pub kind: ErrorKind,
    pub message: String,
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    /// The next step.
    pub help: Option<String>,
    /// A host function's own error, untouched.
    pub cause: Option<Arc<dyn Error + Send + Sync>>,
}

/// An error with its places in the program and a next step.
#[derive(Clone)]
pub struct Diagnostic(Box<Details>);

impl Diagnostic {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, labels: Vec::new(), notes: Vec::new(), help: None, cause: None }))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message).help("this is a bug in tandem; please report it with the program")
    }

    pub fn at(self, place: Place) -> Self {
        self.label(place, "")
    }

    pub fn label(mut self, place: Place, text: impl Into<String>) -> Self {
        self.0.labels.push(Label { place, text: text.into() });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn caused_by(mut self, cause: Arc<dyn Error + Send + Sync>) -> Self {
        self.0.cause = Some(cause);
        self
    }
}

impl Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for Label { place, text } in &self.labels {
            write!(f, "\n  --> {place}")?;
            if !place.excerpt.is_empty() {
                write!(f, "\n   | {}\n   | {:pad$}^", place.excerpt, "", pad = place.excerpt_column)?;
            }
            if !text.is_empty() {
                write!(f, " {text}")?;
            }
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl Error for Diagnostic {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}
