//! Diagnostics as messages, and as the status that ends a call.

use std::sync::Arc;

use prost::Message;
use tandem_ir::{Diagnostic, ErrorKind, Place};
use tandem_pipeline::{Caller, reword, reword_from_wire};
use tonic::{Code, Status};

use crate::proto;

const TYPE_URL: &str = "type.googleapis.com/tandem.v1.Diagnostic";
/// Clients refuse trailers over 8 KiB, and encoding makes these grow.
const DETAIL_BYTES: usize = 4000;
const STATUS_MESSAGE_BYTES: usize = 400;
const TEXT_BYTES: usize = 1000;

const KINDS: [(ErrorKind, proto::ErrorKind, Code); 12] = [
    (ErrorKind::Invalid, proto::ErrorKind::Invalid, Code::InvalidArgument),
    (ErrorKind::Unsupported, proto::ErrorKind::Unsupported, Code::Unimplemented),
    (ErrorKind::Limit, proto::ErrorKind::Limit, Code::ResourceExhausted),
    (ErrorKind::Unproved, proto::ErrorKind::Unproved, Code::FailedPrecondition),
    (ErrorKind::Failed, proto::ErrorKind::Failed, Code::Aborted),
    (ErrorKind::HostFunction, proto::ErrorKind::HostFunction, Code::Aborted),
    (ErrorKind::Deadlock, proto::ErrorKind::Deadlock, Code::Aborted),
    (ErrorKind::Cancelled, proto::ErrorKind::Cancelled, Code::Cancelled),
    (ErrorKind::OutOfMemory, proto::ErrorKind::OutOfMemory, Code::ResourceExhausted),
    (ErrorKind::Unavailable, proto::ErrorKind::Unavailable, Code::Unavailable),
    (ErrorKind::Io, proto::ErrorKind::Io, Code::Aborted),
    (ErrorKind::Internal, proto::ErrorKind::Internal, Code::Internal),
];

fn row(kind: ErrorKind) -> (proto::ErrorKind, Code) {
    let row = KINDS.iter().find(|row| row.0 == kind);
    row.map_or((proto::ErrorKind::Internal, Code::Internal), |row| (row.1, row.2))
}

pub(crate) fn encode_place(place: &Place) -> proto::Place {
    proto::Place {
        file: place.file.clone(),
        line: place.line as u32,
        column: place.column as u32,
        excerpt: place.excerpt.clone(),
        excerpt_column: place.excerpt_column as u32,
        python: place.python.clone().unwrap_or_default(),
    }
}

fn decode_place(place: proto::Place) -> Place {
    Place {
        file: place.file,
        line: place.line as usize,
        column: place.column as usize,
        excerpt_column: (place.excerpt_column as usize).min(place.excerpt.len()).min(TEXT_BYTES),
        excerpt: place.excerpt,
        python: Some(place.python).filter(|python| !python.is_empty()),
    }
}

fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}...", &text[..text.floor_char_boundary(bytes)]) }
}

pub(crate) fn encode(error: &Diagnostic) -> proto::Diagnostic {
    let error = reword(error, Caller::Wire);
    let text = |text: &String| shortened(text, TEXT_BYTES);
    let label =
        |label: &tandem_ir::Label| proto::Label { place: Some(encode_place(&label.place)), text: text(&label.text) };
    proto::Diagnostic {
        kind: row(error.kind).0.into(),
        message: text(&error.message),
        labels: error.labels.iter().map(label).collect(),
        notes: error.notes.iter().map(text).collect(),
        help: error.help.as_ref().map(text).unwrap_or_default(),
    }
}

/// An error of no stated kind is of the kind `otherwise`.
pub(crate) fn decode(message: proto::Diagnostic, otherwise: ErrorKind) -> Diagnostic {
    let kind = KINDS.iter().find(|row| row.1 == message.kind()).map_or(otherwise, |row| row.0);
    let mut error = Diagnostic::new(kind, message.message);
    for label in message.labels {
        error = error.label(decode_place(label.place.unwrap_or_default()), label.text);
    }
    error = message.notes.into_iter().fold(error, Diagnostic::note);
    reword_from_wire(&if message.help.is_empty() { error } else { error.help(message.help) })
}

/// Gives an error a status code other than the one of its kind.
pub(crate) fn coded(code: Code, error: Diagnostic) -> Diagnostic {
    error.caused_by(Arc::new(Status::new(code, "")))
}

/// The gRPC status code that a server gives this error, or gave it.
pub fn status_code(error: &Diagnostic) -> Code {
    let status = error.cause.as_deref().and_then(|cause| cause.downcast_ref::<Status>());
    status.map_or(row(error.kind).1, Status::code)
}

pub(crate) fn to_status(error: &Diagnostic) -> Status {
    let (code, mut diagnostic) = (status_code(error), encode(error));
    diagnostic.labels.truncate(32);
    diagnostic.notes.truncate(32);
    while diagnostic.encoded_len() > DETAIL_BYTES {
        if diagnostic.labels.len() > diagnostic.notes.len() {
            diagnostic.labels.pop();
        } else {
            diagnostic.notes.pop();
        }
    }
    let message = shortened(&error.message, STATUS_MESSAGE_BYTES);
    let details = vec![proto::ErrorDetail { type_url: TYPE_URL.into(), diagnostic: Some(diagnostic) }];
    let details = proto::ErrorStatus { code: code as i32, message: message.clone(), details };
    Status::with_details(code, message, details.encode_to_vec().into())
}

/// For tonic's `OUT_OF_RANGE`, which it gives to a message over the limit. gRPC's code for that is `RESOURCE_EXHAUSTED`.
pub(crate) fn too_large(status: &Status) -> Diagnostic {
    Diagnostic::limit(status.message()).help("send large tensors and programs in chunks")
}

/// A status without a diagnostic comes from the transport, not from tandem.
pub(crate) fn from_status(status: &Status, url: &str) -> Diagnostic {
    let details = proto::ErrorStatus::decode(status.details()).unwrap_or_default().details;
    match details.into_iter().find(|detail| detail.type_url == TYPE_URL).and_then(|detail| detail.diagnostic) {
        Some(diagnostic) => {
            let error = decode(diagnostic, ErrorKind::Internal);
            if status_code(&error) == status.code() { error } else { coded(status.code(), error) }
        }
        None if status.code() == Code::OutOfRange => too_large(status),
        None if status.code() == Code::Unimplemented => {
            Diagnostic::unsupported(format!("{url} is not a tandem server of this version"))
        }
        None => {
            let cause = std::error::Error::source(status).map_or_else(|| status.message().into(), root_cause);
            Diagnostic::new(ErrorKind::Unavailable, format!("lost the server at {url}: {cause}"))
                .help("see whether `tandem serve` still runs there, and try again")
        }
    }
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_carries_the_whole_diagnostic() {
        let place =
            Place { file: "a.mlir".into(), line: 3, column: 5, python: Some("a.py:7".into()), ..Place::default() };
        for (kind, _, code) in KINDS {
            let error = Diagnostic::new(kind, "no").label(place.clone(), "here").note("why").help("do this");
            let status = to_status(&error);
            let back = from_status(&status, "");
            assert_eq!((status.code(), back.kind, back.to_string()), (code, kind, error.to_string()));
        }
    }

    #[test]
    fn a_huge_diagnostic_is_cut_to_fit_a_trailer() {
        let long = "é".repeat(50_000);
        let place = Place { file: long.clone(), ..Place::default() };
        let error =
            (0..100).fold(Diagnostic::failed(&long).help(&long), |error, _| error.note(&long).at(place.clone()));
        let status = to_status(&error);
        assert!(status.details().len() * 4 / 3 + status.message().len() * 3 < 8000);
        assert!(from_status(&status, "").message.starts_with("éé"));
    }
}
