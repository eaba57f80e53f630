//! What the checker has to say against a split.

use tandem_ir::{Diagnostic, ErrorKind, Label, Module, OpId, OpKind, Side};

use crate::{Verdict, survey::Survey};

pub struct Finding {
    /// Whether it shows a fault, and not just a gap in the proof.
    pub is_certain: bool,
    message: String,
    labels: Vec<Label>,
    notes: Vec<String>,
}

impl Finding {
    pub fn wrong(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { is_certain: true, message: message.into(), labels: Vec::new(), notes: Vec::new() })
    }

    pub fn unproved(message: impl Into<String>) -> Box<Self> {
        Box::new(Self { is_certain: false, ..*Self::wrong(message) })
    }

    pub fn at(mut self: Box<Self>, module: &Module, op: OpId, text: impl Into<String>) -> Box<Self> {
        self.labels.push(Label { place: module.place(op), text: text.into() });
        self
    }

    /// Points at an op, and says what it does.
    pub fn showing(self: Box<Self>, survey: &Survey, side: Side, op: OpId) -> Box<Self> {
        self.at(survey.module(side), op, format!("the {side} {}", doing(survey, side, op)))
    }

    pub fn note(mut self: Box<Self>, note: impl Into<String>) -> Box<Self> {
        self.notes.push(note.into());
        self
    }

    pub fn verdict(self) -> Verdict {
        let (opening, help, verdict): (_, _, fn(_) -> _) = if self.is_certain {
            ("the split is wrong", "correct the halves, or split the program again", Verdict::Wrong)
        } else {
            let help = "give each loop and branch with transfers a twin, and send its predicate; \
                or run the split as it is with `Options::unchecked`";
            ("the split is not proved", help, Verdict::NotProved)
        };
        let diagnostic = Diagnostic::new(ErrorKind::Unproved, format!("{opening}: {}", self.message)).help(help);
        let diagnostic = self.labels.into_iter().fold(diagnostic, |all, label| all.label(label.place, label.text));
        verdict(self.notes.into_iter().fold(diagnostic, Diagnostic::note))
    }
}

/// A key as messages show it.
pub fn quoted(key: &str) -> String {
    format!("`{}`", key.escape_debug())
}

/// What a side does at an op, to follow "the host" or "the device".
pub fn doing(survey: &Survey, side: Side, op: OpId) -> String {
    let holding = || survey.first_key(side, op).map_or("a launch or a join".into(), |key| quoted(&key));
    match &survey.module(side)[op].kind {
        OpKind::Send { key } => format!("sends {}", quoted(key)),
        OpKind::Recv { key } => format!("receives {}", quoted(key)),
        OpKind::Launch { .. } => "launches a device function".into(),
        OpKind::Join => "joins the device".into(),
        OpKind::While => format!("has {} in a loop", holding()),
        OpKind::If | OpKind::Case => format!("has {} in a branch", holding()),
        OpKind::ManualComputation(_) => format!("has {} in each shard", holding()),
        OpKind::ChannelSend(_) | OpKind::ChannelRecv(_) => "makes a host transfer that has no key".into(),
        other => format!("has {} inside {}", holding(), other.name().escape_debug()),
    }
}

/// One step of a path: a region of a loop, a branch or a manual computation.
pub fn step(module: &Module, op: OpId, region: usize) -> String {
    let part = match (&module[op].kind, region) {
        (OpKind::While, 0) => "the condition of the loop".into(),
        (OpKind::While, _) => "the body of the loop".into(),
        (OpKind::If, _) => format!("the {} branch of the if", region == 0),
        (OpKind::Case, _) => format!("branch {region} of the case"),
        _ => "each shard of the computation".into(),
    };
    format!("{part} at {}", module.place(op))
}
