//! The values of options as text.

use tandem_driver::Threading;
use tandem_ir::{Diagnostic, Result};
use tandem_tpu::Chip;

use super::{Backend, Engine};

/// What the text of an option looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `true` or `false`.
    Switch,
    OneOf(&'static [&'static str]),
    /// With what a usage message calls it.
    Value(&'static str),
    /// Such values, between commas.
    List(&'static str),
}

pub(super) trait Text: Sized {
    const FORM: Form;
    fn from_text(text: &str) -> Result<Self>;
    fn to_text(&self) -> String;
}

fn expected(what: &str, text: &str) -> Diagnostic {
    Diagnostic::invalid(format!("expected {what}, not {text:?}"))
}

impl Text for bool {
    const FORM: Form = Form::Switch;

    fn from_text(text: &str) -> Result<Self> {
        match &*text.to_ascii_lowercase() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(expected("true or false", text)),
        }
    }

    fn to_text(&self) -> String {
        self.to_string()
    }
}

/// Whether it is the evaluator.
impl Text for Engine {
    const FORM: Form = Form::Switch;

    fn from_text(text: &str) -> Result<Self> {
        Ok(if bool::from_text(text)? { Self::Evaluator } else { Self::Compiler })
    }

    fn to_text(&self) -> String {
        (*self == Self::Evaluator).to_text()
    }
}

macro_rules! one_of {
    ($ty:ty: $($word:literal => $variant:ident),*) => {
        impl Text for $ty {
            const FORM: Form = Form::OneOf(&[$($word),*]);

            fn from_text(text: &str) -> Result<Self> {
                match text {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(expected(&[$($word),*].join(" or "), text)),
                }
            }

            fn to_text(&self) -> String {
                match self {
                    $(Self::$variant => $word.into(),)*
                }
            }
        }
    };
}

one_of!(Backend: "cpu" => Cpu, "tpu" => Tpu);
one_of!(Threading: "auto" => Auto, "shared" => Shared, "separate" => Separate);

/// A length, which cannot be 0.
impl Text for u32 {
    const FORM: Form = Form::Value("N");

    fn from_text(text: &str) -> Result<Self> {
        text.parse().ok().filter(|&length| length > 0).ok_or_else(|| expected("a whole number above 0", text))
    }

    fn to_text(&self) -> String {
        self.to_string()
    }
}

impl Text for usize {
    const FORM: Form = Form::Value("N");

    fn from_text(text: &str) -> Result<Self> {
        text.parse().map_err(|_| expected("a whole number", text))
    }

    fn to_text(&self) -> String {
        self.to_string()
    }
}

/// A limit in bytes. Empty text is none.
impl Text for Option<u64> {
    const FORM: Form = Form::Value("BYTES");

    fn from_text(text: &str) -> Result<Self> {
        if text.is_empty() { Ok(None) } else { byte_count(text).map(Some) }
    }

    fn to_text(&self) -> String {
        self.map(|bytes| bytes.to_string()).unwrap_or_default()
    }
}

/// A number of bytes, with K, M, G or T for powers of 1024.
pub fn byte_count(text: &str) -> Result<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim_end_matches('B').trim_end_matches('i');
    let power = ["", "K", "M", "G", "T"].iter().position(|known| known.eq_ignore_ascii_case(unit));
    let bytes = power.zip(number.trim().parse::<f64>().ok()).map(|(power, number)| number * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|&bytes| bytes >= 1.0).ok_or_else(|| expected("a size such as 512M or 8G", text))?;
    Ok(bytes as u64)
}

/// A chip's name, or the lines of its description.
impl Text for Chip {
    const FORM: Form = Form::Value("NAME");

    fn from_text(text: &str) -> Result<Self> {
        if text.contains('\n') { Self::from_toml(text) } else { Self::named(text) }
    }

    fn to_text(&self) -> String {
        self.to_toml()
    }
}

pub(super) fn assume(chip: &mut Chip, figures: &str) -> Result<()> {
    for figure in figures.split(',').filter(|_| !figures.is_empty()) {
        let pair = figure.split_once('=').and_then(|(name, value)| Some((name.trim(), value.trim().parse().ok()?)));
        let (name, value) = pair.ok_or_else(|| expected("NAME=NUMBER, as in transfer_us=50", figure))?;
        chip.set(name, value)?;
    }
    Ok(())
}
