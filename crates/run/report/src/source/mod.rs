//! The user's own source: which line a row stands for, and what is written there.

mod marks;
mod names;
mod quotes;

use std::fmt;

use tandem_ir::{Location, Place, Source, Symbol};

pub(crate) use self::marks::Mark;
pub(crate) use self::names::{Names, tensor_name};
pub(crate) use self::quotes::{Quotes, read_python};

/// A line of Python or, where the framework recorded none, of the program's text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SourceLine {
    pub file: Symbol,
    pub number: u32,
    pub is_python: bool,
}

impl SourceLine {
    pub(crate) fn python(file: &Symbol, number: u32) -> Self {
        Self { file: file.clone(), number, is_python: true }
    }

    pub(crate) fn at(source: &Source, location: Location) -> Self {
        match source.origin(location).filter(|origin| !origin.file.is_empty()) {
            Some(origin) => Self::python(&origin.file, origin.line),
            None => Self::of(&source.place(location)),
        }
    }

    pub(crate) fn of(place: &Place) -> Self {
        let python = place.python.as_ref().and_then(|python| {
            let (file, number) = python.rsplit_once(':')?;
            Some(Self::python(&file.into(), number.parse().ok()?))
        });
        python.unwrap_or_else(|| Self { file: place.file.as_str().into(), number: place.line as u32, is_python: false })
    }
}

/// The end of a path: so many of its parts.
fn tail(path: &str, parts: usize) -> &str {
    path.rmatch_indices(['/', '\\']).nth(parts - 1).map_or(path, |(at, _)| &path[at + 1..])
}

/// A Python file keeps its folder, since a project may have several of one name.
impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", tail(&self.file, if self.is_python { 2 } else { 1 }), self.number)
    }
}
