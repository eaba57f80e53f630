//! Chips as data: the published figures, and the assumptions that fill their gaps.

mod accepts;
mod layout;
mod refusal;
mod topology;

use std::fmt::Write;
use std::sync::Arc;

pub use accepts::{Accepts, Form};
pub(crate) use layout::Layout;
pub use layout::laid_out_bytes;
pub use refusal::refusal;
use tandem_ir::{Diagnostic, Result};
use toml::{Table, Value};
pub use topology::{Links, grid};

const ASSUMED: &str = include_str!("../../chips/assumed.toml");
const BUILT_IN: [(&str, &str); 6] = [
    ("v4", include_str!("../../chips/v4.toml")),
    ("v5e", include_str!("../../chips/v5e.toml")),
    ("v5p", include_str!("../../chips/v5p.toml")),
    ("v6e", include_str!("../../chips/v6e.toml")),
    ("7x", include_str!("../../chips/7x.toml")),
    ("edge", include_str!("../../chips/edge.toml")),
];

/// One number about a chip.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// As in a chip's file, and for [`Chip::set`].
    pub name: &'static str,
    pub value: f64,
    pub meaning: &'static str,
    /// Whether it is a guess, and not a published or a given figure.
    pub assumed: bool,
}

/// Which model of memory and time applies to a chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Tpu,
    /// It pads nothing, rounds nothing, and runs each op as one kernel. Its host keeps the arguments, the results, and
    /// the weights that the chip has no room for.
    Edge,
}

/// The values that make sense for a figure.
#[derive(Clone, Copy)]
enum Range {
    Rate,
    Duration,
    Count,
    Switch,
    Share,
    Dimensions,
}

macro_rules! figures {
    ($($name:ident $range:ident $meaning:literal,)*) => {
        /// A TPU and its host, as far as the model knows them.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Chip {
            name: String,
            kind: Kind,
            $(pub(crate) $name: f64,)*
            assumed: Vec<&'static str>,
            accepts: Option<Arc<Accepts>>,
        }

        impl Chip {
            /// NaN stands for a figure that has not been given yet.
            fn blank() -> Self {
                Self { name: "custom".into(), kind: Kind::Tpu, $($name: f64::NAN,)* assumed: Vec::new(), accepts: None }
            }

            fn slot(&mut self, name: &str) -> Option<(&'static str, &mut f64, Range)> {
                match name {
                    $(stringify!($name) => Some((stringify!($name), &mut self.$name, Range::$range)),)*
                    _ => None,
                }
            }

            pub fn figures(&self) -> Vec<Figure> {
                let is_assumed = |name| self.assumed.contains(&name);
                let figure = |name, value, meaning| Figure { name, value, meaning, assumed: is_assumed(name) };
                vec![$(figure(stringify!($name), self.$name, $meaning),)*]
            }
        }
    };
}

figures! {
    generation Count "the generation, which decides the tiles that tensors are padded to",
    bf16_tflops Rate "peak of bf16 matrix products, in TFLOP/s",
    int8_tops Rate "peak of 8-bit matrix products, in TOP/s",
    mxu_size Count "the side of a matrix unit",
    hbm_gib Rate "memory, in GiB",
    hbm_gb_per_second Rate "memory bandwidth, in GB/s",
    ici_gb_per_second Rate "one link between chips, one way, in GB/s",
    ici_dimensions Dimensions "the dimensions of the grid that chips are wired in",
    pcie_gb_per_second Rate "the link to the host, one way, in GB/s",
    vector_tflops Rate "peak of all other arithmetic, in TFLOP/s",
    kernel_us Duration "starting one fused kernel, in microseconds",
    ici_hop_us Duration "one hop between chips, in microseconds",
    transfer_us Duration "latency of one message to or from the host, in microseconds",
    launch_us Duration "launching a device program, in microseconds",
    callback_us Duration "one call of a host function, in microseconds",
    staging_share Share "the most of the memory that holds messages under way, in each direction",
    host_gib Rate "one chip's share of the host's memory, in GiB",
    host_gflops Rate "the host's arithmetic, in GFLOP/s",
    host_gb_per_second Rate "the host's memory bandwidth, in GB/s",
    host_op_us Duration "starting one kernel on the host, in microseconds",
    exact_matrix_vector Switch "1 if products with a vector keep full precision, as was reported of v3",
}

impl Default for Chip {
    fn default() -> Self {
        Self::named("v5e").expect("the built-in chips are valid")
    }
}

impl Chip {
    /// `v4`, `v5e`, `v5p`, `v6e`, `7x` or `edge`.
    pub fn named(name: &str) -> Result<Self> {
        let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name).ok_or_else(|| {
            Diagnostic::invalid(format!("there is no chip {name:?}"))
                .help(format!("the chips are {}; describe another in a .toml file", Self::names().join(", ")))
        })?;
        Self::from_toml(text)
    }

    pub fn names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|(name, _)| *name).collect()
    }

    /// Reads `name`, `kind`, the figures, a table `assumed` of further figures, and a table `accepts` of the only ops
    /// and types that the chip runs. With `base = "v5e"`, say, what is left out is that chip's.
    pub fn from_toml(text: &str) -> Result<Self> {
        let mut table = parse(text)?;
        let mut chip = Self::blank();
        match table.remove("base") {
            Some(base) => chip = Self { name: chip.name, ..Self::named(&text_of("base", &base)?)? },
            None => chip.read(parse(ASSUMED)?)?,
        }
        chip.read(table)?;
        let missing: Vec<_> = chip.figures().iter().filter(|it| it.value.is_nan()).map(|it| it.name).collect();
        if !missing.is_empty() {
            return Err(Diagnostic::invalid(format!("the chip has no {}", missing.join(", ")))
                .help("give each, or start from a known chip with `base = \"v5e\"`"));
        }
        Ok(chip)
    }

    fn read(&mut self, table: Table) -> Result<()> {
        for (name, value) in table {
            match (name.as_str(), value) {
                ("name", value) => self.name = text_of("name", &value)?,
                ("kind", value) => self.kind = kind_of(&value)?,
                ("accepts", Value::Table(table)) => Arc::make_mut(self.accepts.get_or_insert_default()).read(table)?,
                ("accepts", _) => return Err(Diagnostic::invalid("a chip's `accepts` must be a table")),
                ("assumed", Value::Table(assumed)) => {
                    assumed.iter().try_for_each(|(name, value)| self.store(name, number_of(name, value)?, true))?;
                }
                (name, value) => self.set(name, number_of(name, &value)?)?,
            }
        }
        Ok(())
    }

    /// The text from which [`Chip::from_toml`] makes this chip again.
    pub fn to_toml(&self) -> String {
        self.toml_beyond(&Self::blank())
    }

    /// Only what differs from the base, which must be a TPU that accepts everything unless it is like this chip in both.
    fn toml_beyond(&self, base: &Self) -> String {
        let differs = |(own, other): &(Figure, Figure)| (own.value, own.assumed) != (other.value, other.assumed);
        let figures: Vec<_> = self.figures().into_iter().zip(base.figures()).filter(differs).map(|it| it.0).collect();
        let mut text = format!("name = {}\n", Value::from(self.name.as_str()));
        text.push_str(if self.kind == base.kind { "" } else { "kind = \"edge\"\n" });
        for assumed in [false, true] {
            text.push_str(if assumed { "\n[assumed]\n" } else { "" });
            for Figure { name, value, meaning, .. } in figures.iter().filter(|it| it.assumed == assumed) {
                let _ = writeln!(text, "{name} = {value:?} # {meaning}");
            }
        }
        text.extend(self.accepts.iter().filter(|_| self.accepts != base.accepts).map(|accepts| accepts.to_toml()));
        text
    }

    /// Replaces one of [`Chip::figures`].
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        self.store(name, value, false)
    }

    fn store(&mut self, name: &str, value: f64, assumed: bool) -> Result<()> {
        let Some((name, slot, range)) = self.slot(name) else {
            let known: Vec<_> = self.figures().iter().map(|figure| figure.name).collect();
            return Err(Diagnostic::invalid(format!("a chip has no figure {name:?}"))
                .help(format!("the figures are {}", known.join(", "))));
        };
        let (holds, expected) = match range {
            Range::Rate => (value > 0.0 && value <= 1e9, "above 0, up to 1e9"),
            Range::Duration => ((0.0..=1e9).contains(&value), "from 0 to 1e9"),
            Range::Count => {
                ((1.0..=65536.0).contains(&value) && value.fract() == 0.0, "a whole number from 1 to 65536")
            }
            Range::Share => ((0.0..=0.25).contains(&value), "from 0 to 0.25"),
            Range::Switch => (value == 0.0 || value == 1.0, "0 or 1"),
            Range::Dimensions => (value == 2.0 || value == 3.0, "2 or 3"),
        };
        if !holds {
            return Err(Diagnostic::invalid(format!("{name} is {value}, but must be {expected}")));
        }
        *slot = value;
        self.assumed.retain(|other| *other != name);
        self.assumed.extend(assumed.then_some(name));
        self.assumed.sort_unstable();
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn memory_bytes(&self) -> u64 {
        (self.hbm_gib * f64::from(1 << 30)) as u64
    }

    /// One chip's share of its host's memory.
    pub fn host_memory_bytes(&self) -> u64 {
        (self.host_gib * f64::from(1 << 30)) as u64
    }

    /// Modelled seconds for a message of this size to reach the other half.
    pub fn transfer_seconds(&self, bytes: u64) -> f64 {
        self.transfer_us * 1e-6 + bytes as f64 * self.seconds_per_transferred_byte()
    }

    pub fn seconds_per_transferred_byte(&self) -> f64 {
        1e-9 / self.pcie_gb_per_second
    }

    pub fn launch_seconds(&self) -> f64 {
        self.launch_us * 1e-6
    }

    pub fn callback_seconds(&self) -> f64 {
        self.callback_us * 1e-6
    }
}

/// Like [`Chip::to_toml`], but with only what differs from a built-in chip. So an earlier release, which knows fewer
/// figures, can still read it.
pub fn brief_toml(chip: &Chip) -> String {
    let is_alike = |base: &Chip| base.kind == chip.kind && base.accepts == chip.accepts;
    let base = Chip::named(&chip.name).ok().filter(is_alike).unwrap_or_default();
    format!("base = {}\n{}", Value::from(base.name()), chip.toml_beyond(&base))
}

/// The only ops and types that a chip runs, if its file lists them.
pub fn accepts(chip: &Chip) -> Option<&Accepts> {
    chip.accepts.as_deref()
}

/// Whether a chip's file has `kind = "edge"`.
pub fn is_edge(chip: &Chip) -> bool {
    chip.kind == Kind::Edge
}

fn kind_of(value: &Value) -> Result<Kind> {
    match value.as_str() {
        Some("tpu") => Ok(Kind::Tpu),
        Some("edge") => Ok(Kind::Edge),
        _ => Err(Diagnostic::invalid("a chip's kind must be \"tpu\" or \"edge\"")),
    }
}

fn parse(text: &str) -> Result<Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let line =
            error.span().map_or(1, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1);
        Diagnostic::invalid(format!("line {line} of the chip's description is not TOML: {}", error.message()))
    })
}

fn text_of(name: &str, value: &Value) -> Result<String> {
    let text = value.as_str().filter(|text| text.len() <= 64 && !text.contains(char::is_control));
    text.map(str::to_owned).ok_or_else(|| Diagnostic::invalid(format!("a chip's {name} must be a short line of text")))
}

fn number_of(name: &str, value: &Value) -> Result<f64> {
    match *value {
        Value::Integer(number) => Ok(number as f64),
        Value::Float(number) => Ok(number),
        Value::Boolean(switch) => Ok(f64::from(u8::from(switch))),
        _ => Err(Diagnostic::invalid(format!("a chip's {name:?} must be a number, not a {}", value.type_str()))),
    }
}
