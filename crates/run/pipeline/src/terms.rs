//! An error's advice in the terms of whoever will read it.
//!
//! The libraries name what the Rust API has, in backticks: "`Options::unchecked` runs the split all the same". Every
//! other interface passes its errors through [`reword`], so that nobody is told to use what they do not have.

use tandem_ir::Diagnostic;

use self::Caller::{CommandLine, Environment, Python, Wire};
use crate::options::{Definition, Form, Group, OPTIONS};

/// An interface other than the Rust API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    CommandLine,
    Python,
    /// A client of the gRPC service.
    Wire,
    /// A user of a plugin, who has only environment variables.
    Environment,
}

/// A phrase in Rust's terms, and then for each [`Caller`] that has the thing. `{}` stands for a value.
type Term<'t> = (&'t str, &'t [(Caller, &'t str)]);

/// The terms that follow from no rule. They come before the rules.
const TERMS: &[Term] = &[
    (
        "`Options::backend = Backend::Cpu`",
        &[
            (CommandLine, "`--backend cpu`"),
            (Python, "`backend=\"cpu\"`"),
            (Wire, "`BACKEND_CPU`"),
            (Environment, "`TANDEM_BACKEND=cpu`"),
        ],
    ),
    ("`ReadOptions::entry`", &[(CommandLine, "`--entry`"), (Python, "`entry=`"), (Wire, "`ProgramOptions.entry`")]),
    ("`ReadOptions::feeds`", &[(CommandLine, "`--feed`"), (Python, "`feeds=`"), (Wire, "`ProgramOptions.feeds`")]),
    (
        "`Host::bind` or `Host::replay`",
        &[(CommandLine, "`--replay FILE` or `--mock`"), (Python, "`callbacks={NAME: function}`")],
    ),
    ("`Tolerance::rtol` and `Tolerance::atol`", &[(CommandLine, "`--replay-rtol` and `--replay-atol`")]),
    (
        "`Inputs::add_file`, `Inputs::set` or `Inputs::fill_at_random`",
        &[
            (CommandLine, "`--inputs FILE.npz`, `--arg NAME=VALUE` or `--inputs random`"),
            (Python, "a positional or a keyword argument"),
        ],
    ),
    ("`SimOptions::first_seed = {}`", &[(CommandLine, "`--seed {}`"), (Python, "`seeds=range({}, {} + 1)`")]),
    (
        "`ConnectOptions::authority`",
        &[(CommandLine, "`--tls-authority`"), (Python, "`ca_certificate=`"), (Environment, "`TANDEM_CA_CERTIFICATE`")],
    ),
    (
        "`ConnectOptions::token`",
        &[
            (CommandLine, "`--token-file` or TANDEM_TOKEN"),
            (Python, "`token=`"),
            (Wire, "the `authorization` header"),
            (Environment, "`TANDEM_TOKEN`"),
        ],
    ),
    (
        "`ServerOptions::tls` and `ServerOptions::token`",
        &[(CommandLine, "`--tls-certificate`, `--tls-key` and `--token-file`"), (Python, "`tls=` and `token=`")],
    ),
];

/// A server's limits. For all but a Rust program, they are flags of `tandem serve`.
const LIMITS: &[(&str, &str)] = &[
    ("`Limits::program_bytes`", "`--program-bytes`"),
    ("`Limits::run_memory`", "`--run-memory`"),
    ("`Limits::total_memory`", "`--total-memory`"),
    ("`Limits::cache_bytes`", "`--cache-bytes`"),
    ("`Limits::run_time`", "`--run-seconds`"),
    ("`Limits::client_wait`", "`--client-wait-seconds`"),
    ("`Limits::queued_runs`", "`--queued-runs`"),
    ("`Limits::streams`", "`--streams`"),
    ("`Limits::sessions`", "`--sessions`"),
    ("`Limits::connections`", "`--connections`"),
];

impl Definition {
    /// Whether it is a switch that is on unless it is turned off.
    pub fn is_on_by_default(&self) -> bool {
        self.form == Form::Switch && (self.default)() == "true"
    }

    /// Its flag, without the dashes.
    pub fn flag(&self) -> String {
        format!("{}{}", if self.is_on_by_default() { "no-" } else { "" }, self.name.replace('_', "-"))
    }

    fn term(&self, caller: Caller) -> String {
        match caller {
            CommandLine => format!("`--{}`", self.flag()),
            Python if self.is_on_by_default() => format!("`{}=False`", self.name),
            Python if self.form == Form::Switch => format!("`{}=True`", self.name),
            Python => format!("`{}=`", self.name),
            // A server refuses a run by its own limit, and not by its client's.
            Wire if self.name == "memory_limit" => "the server's `--run-memory`".into(),
            Wire if self.group == Group::Resources => format!("the server's `--{}`", self.flag()),
            Wire => format!("the option `{}`", self.name),
            Environment => format!("`TANDEM_{}`", self.name.to_uppercase()),
        }
    }
}

/// Each phrase in Rust's terms, with the caller's if there is one.
fn phrases(caller: Caller) -> Vec<(String, Option<String>)> {
    let theirs = |terms: &[(Caller, &str)]| terms.iter().find(|term| term.0 == caller).map(|term| term.1.to_owned());
    let terms = TERMS.iter().map(|&(rust, others)| (rust.into(), theirs(others)));
    let limits = LIMITS.iter().map(|&(rust, flag)| (rust.into(), Some(flag.into())));
    let options = OPTIONS.iter().map(|option| (format!("`Options::{}`", option.field), Some(option.term(caller))));
    terms.chain(limits).chain(options).collect()
}

/// `None` if the text lacks the phrase.
fn substitute(text: &str, phrase: &str, with: &str) -> Option<String> {
    let Some((opening, closing)) = phrase.split_once("{}") else {
        return text.contains(phrase).then(|| text.replace(phrase, with));
    };
    let (before, rest) = text.split_once(opening)?;
    let (value, after) = rest.split_once(closing)?;
    Some(format!("{before}{}{after}", with.replace("{}", value)))
}

/// Replaces the phrases in the notes and the help. One with a phrase that has no replacement is left out.
fn rewrite(error: &Diagnostic, phrases: &[(String, Option<String>)]) -> Diagnostic {
    let rewritten = |text: &String| {
        phrases.iter().try_fold(text.clone(), |text, (phrase, with)| {
            match substitute(&text, phrase, with.as_deref().unwrap_or_default()) {
                Some(changed) => with.is_some().then_some(changed),
                None => Some(text),
            }
        })
    };
    let mut new = Diagnostic::new(error.kind, &error.message);
    new = error.labels.iter().fold(new, |new, label| new.label(label.place.clone(), &label.text));
    new = error.notes.iter().filter_map(rewritten).fold(new, Diagnostic::note);
    new = error.help.iter().filter_map(rewritten).fold(new, Diagnostic::help);
    error.cause.iter().cloned().fold(new, Diagnostic::caused_by)
}

/// The error in the caller's terms, and without any advice that the caller cannot follow.
pub fn reword(error: &Diagnostic, caller: Caller) -> Diagnostic {
    rewrite(error, &phrases(caller))
}

/// Puts an error that came over the wire back into Rust's terms.
pub fn reword_from_wire(error: &Diagnostic) -> Diagnostic {
    let reversed = phrases(Wire).into_iter().filter_map(|(rust, wire)| Some((wire?, Some(rust))));
    rewrite(error, &reversed.collect::<Vec<_>>())
}
