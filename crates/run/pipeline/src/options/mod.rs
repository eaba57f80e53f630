//! How a program is split and run.
//!
//! Each option is defined once, below. The flags, Python's keywords and the wire all follow from [`OPTIONS`].

mod text;

use std::io::Read;
use std::path::Path;

use tandem_driver::Threading;
use tandem_files::io_error;
use tandem_ir::{Diagnostic, Result};
use tandem_tpu::{Chip, Probes};

pub use self::text::{Form, byte_count};
use self::text::{Text, assume};

const CHIP_FILE_BYTES: u64 = 1 << 20;

/// What the device half runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// This machine's processor, in full precision.
    Cpu,
    /// The simulated [`Options::chip`]: its precision, its memory and a modelled clock.
    #[default]
    Tpu,
}

/// Who computes the ops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    #[default]
    Compiler,
    /// Op by op after the specification: slow, and the reference for the compiler.
    Evaluator,
}

/// What an option is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Chip,
    Splitting,
    Running,
    /// What a process spends on a run. Each process decides for itself, so these are not sent with a program.
    Resources,
}

/// One option, for the interfaces that have it by name and as text.
pub struct Definition {
    pub name: &'static str,
    /// The field of [`Options`] that it sets.
    pub field: &'static str,
    pub group: Group,
    pub form: Form,
    pub help: &'static str,
    /// The default, as text.
    pub default: fn() -> String,
    /// `None` if the option only changes the value of another.
    pub get: fn(&Options) -> Option<String>,
    set: fn(&mut Options, &str) -> Result<()>,
}

macro_rules! options {
    ($($(#[doc = $help:literal])+ $group:ident $name:literal => $field:ident: $ty:ty = $default:expr;)*) => {
        /// How a program is split and run. Start from `Options::default()`, or from a runtime's defaults, and set fields.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct Options {
            $($(#[doc = $help])+ pub $field: $ty,)*
            /// Measures what each product would lose on the chip.
            pub(crate) probes: Option<Probes>,
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($field: $default,)* probes: None }
            }
        }

        /// Every option, in the order in which to set them.
        pub const OPTIONS: &[Definition] = &[
            $(Definition {
                name: $name,
                field: stringify!($field),
                group: Group::$group,
                form: <$ty as Text>::FORM,
                help: concat!($($help),+),
                default: || <$ty as Text>::to_text(&$default),
                get: |options| Some(options.$field.to_text()),
                set: |options, text| Text::from_text(text).map(|value| options.$field = value),
            },)*
            ASSUME,
        ];
    };
}

options! {
    /// What the device half runs on: this machine's processor in full precision, or the simulated chip.
    Running "backend" => backend: Backend = Backend::Tpu;
    /// The chip to simulate: v4, v5e (the default), v5p, v6e, 7x, edge, or one that a .toml file describes.
    Chip "chip" => chip: Chip = Chip::default();
    /// Chooses between the compiler, which is the default, and the plain evaluator.
    Running "evaluate" => engine: Engine = Engine::Compiler;
    /// Does not split: the reference for a split run.
    Running "whole" => whole: bool = false;
    /// Chooses between the optimized split, which is the default, and the plain one, which sends every predicate.
    Splitting "optimize" => optimize: bool = true;
    /// Makes an op that the chip cannot run an error, instead of moving it to the host.
    Splitting "strict" => strict: bool = false;
    /// Runs a split that the checker does not prove.
    Running "unchecked" => unchecked: bool = false;
    /// Messages that each key's queue holds.
    Resources "queue" => queue: u32 = tandem_machine::Settings::default().queue;
    /// Threads that one op may use. The default, 0, means one for each core.
    Resources "threads" => threads: usize = 0;
    /// Whether the device half gets a thread of its own.
    Resources "threading" => threading: Threading = Threading::Auto;
    /// The most bytes that the tensors of a run may take (as text, 512M or 8G). By default, this machine's memory.
    Resources "memory_limit" => memory_limit: Option<u64> = None;
    /// Fails the run at the first op that gives a NaN.
    Running "check_nan" => check_nan: bool = false;
    /// Records the start of each run in modelled time, on either backend.
    Running "trace" => trace: bool = false;
}

const ASSUME: Definition = Definition {
    name: "assume",
    field: "chip",
    group: Group::Chip,
    form: Form::List("NAME=VALUE"),
    help: "Sets figures that `tandem chip` lists, as in transfer_us=50.",
    default: String::new,
    get: |_| None,
    set: |options, text| assume(&mut options.chip, text),
};

impl Definition {
    pub fn named(name: &str) -> Result<&'static Self> {
        OPTIONS.iter().find(|option| option.name == name).ok_or_else(|| {
            Diagnostic::invalid(format!("there is no option {name:?}"))
                .help(format!("the options are {}", Options::names().join(", ")))
        })
    }

    /// Unlike [`Options::set`], this opens no file, so the text may be a stranger's.
    pub fn set(&self, options: &mut Options, text: &str) -> Result<()> {
        (self.set)(options, text).map_err(|error| {
            let named = Diagnostic::new(error.kind, format!("cannot set {}: {}", self.name, error.message));
            error.help.iter().fold(named, |named, help| named.help(help))
        })
    }

    /// Whether [`Options::set`] would read the value from the file of this name.
    pub fn reads_file(&self, text: &str) -> bool {
        let is_path = || text.ends_with(".toml") || Path::new(text).is_file();
        self.name == "chip" && !Chip::names().contains(&text) && is_path()
    }
}

impl Options {
    /// The names that [`Options::set`] takes, in the order in which to set them.
    pub fn names() -> Vec<&'static str> {
        OPTIONS.iter().map(|option| option.name).collect()
    }

    /// Sets an option from text, as its flag would: `set("chip", "v6e")`, `set("memory_limit", "8G")`.
    ///
    /// A switch is `true` or `false`, or `1` or `0`. The names are those of the fields, but that the switch `evaluate`
    /// sets the engine, and `assume` sets figures of the chip, as in `transfer_us=50,hbm_gib=8`.
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        let option = Definition::named(name)?;
        if !option.reads_file(text) {
            return option.set(self, text);
        }
        let description = std::fs::File::open(text)
            .and_then(|file| std::io::read_to_string(file.take(CHIP_FILE_BYTES)))
            .map_err(|error| io_error("read", Path::new(text), error))?;
        self.chip = Chip::from_toml(&description).map_err(|error| error.note(format!("in {text}")))?;
        Ok(())
    }
}
