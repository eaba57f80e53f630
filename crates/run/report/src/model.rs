//! All that is known about a split, ready to be shown.

use std::fmt;

use tandem_ir::{Result, Side};
use tandem_machine::{Forecast, Span};
use tandem_pipeline::TpuFigures;
use tandem_tpu::{Chip, Footprint, Series, Size};

use crate::Advice;
use crate::source::{Mark, Names, Quotes, SourceLine, read_python};
use crate::stretches::Step;

/// Whether a program fits, where its time goes, and what to change. It displays as a text of at most 50 lines.
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) program: String,
    pub(crate) chip: Chip,
    /// Sentences: where the figures come from, and what they leave out.
    pub(crate) basis: Vec<String>,
    pub(crate) run: Option<Run>,
    /// The times from the text, if that says how often each loop runs.
    pub(crate) forecast: Option<Forecast>,
    pub(crate) footprint: Footprint,
    pub(crate) memory: Series,
    pub(crate) figures: TpuFigures,
    pub(crate) collectives: Option<Collectives>,
    pub(crate) keys: Vec<Key>,
    /// Each key's waiting in a run on a real device, if there was one.
    pub(crate) measured: Option<Table>,
    pub(crate) advice: Vec<Advice>,
    /// Shown if there is none.
    pub(crate) in_place_of_advice: &'static str,
    pub(crate) warnings: Vec<String>,
    /// Whether a loop that matters ran zero times, so that a real step would take longer than the figures say.
    pub(crate) is_lower_bound: bool,
    pub(crate) time_spent: Option<TimeSpent>,
    /// Costliest first.
    pub(crate) timed_lines: Vec<TimedLine>,
    pub(crate) host_lines: Vec<HostLine>,
    /// Only a TFLite model has any.
    pub(crate) stretches: Vec<Step>,
    pub(crate) names: Names,
    pub(crate) quotes: Quotes,
    /// The details, which are behind a flag or a fold.
    pub(crate) tables: Vec<Table>,
    /// By side.
    pub(crate) listings: [Vec<Line>; 2],
}

/// What a report shows first, in order. The advice comes before the tables.
#[derive(Clone, Debug)]
pub(crate) struct Screen {
    pub title: String,
    /// Whether it fits.
    pub memory: Vec<Fact>,
    pub step: Fact,
    /// They add up to the step. There are none if its time is unknown.
    pub shares: Vec<Share>,
    /// More about the time.
    pub facts: Vec<Fact>,
    pub warnings: Vec<String>,
    /// Sentences: where the figures come from, and what they leave out.
    pub basis: Vec<String>,
    /// Of a TFLite model.
    pub stretches: Option<Table>,
    /// By Python line, each with all its rows. A column may be empty, as `code` is if no file was read.
    pub tables: Vec<Table>,
}

#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub label: &'static str,
    pub text: String,
}

/// A part of the step's time.
#[derive(Clone, Debug)]
pub(crate) struct Share {
    pub label: &'static str,
    pub seconds: f64,
    pub meaning: String,
}

/// Where the time of a step goes, in modelled seconds of one chip. The parts add up to the step.
///
/// The chip runs ops in fused groups, called kernels. Each counts for whatever sets its pace.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TimeSpent {
    /// In kernels that are as slow as their matrix products and convolutions.
    pub products: f64,
    /// In kernels that are as slow as their reads and writes of the chip's memory.
    pub memory: f64,
    /// In kernels that are as slow as their other arithmetic, and in starting each kernel.
    pub other: f64,
    /// In collectives, as far as no product hides them.
    pub collectives: f64,
    /// Waiting for the host, and in its work and its copies before the launch and after the return.
    pub host: f64,
}

/// The device's time on one line.
#[derive(Clone, Debug)]
pub(crate) struct TimedLine {
    /// Waiting for room to send has none, if several lines send.
    pub line: Option<SourceLine>,
    pub seconds: f64,
    /// What most of it is spent on, and in which op.
    pub cause: String,
    pub op: String,
}

/// The ops of one line that are on the host for one reason.
#[derive(Clone, Debug)]
pub(crate) struct HostLine {
    pub line: SourceLine,
    pub reason: String,
    /// If that is the reason.
    pub mark: Option<Mark>,
    /// Each name once.
    pub ops: Vec<String>,
    /// NaN if nothing says how often they ran.
    pub seconds: f64,
}

/// In modelled seconds.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub device: f64,
    /// Of one device.
    pub waiting: f64,
    pub messages: u64,
    pub bytes: u64,
    pub round_trips: u64,
    /// Of the first replica, from the start of the run. A channel is an index into the keys.
    pub timeline: Vec<Span>,
    /// When the host returned, and when the timeline ends.
    pub total: f64,
    pub recorded: f64,
}

/// All of them together, in modelled seconds.
#[derive(Clone, Debug)]
pub(crate) struct Collectives {
    pub seconds: f64,
    /// If not, those of unknown uses count once.
    pub are_counted: bool,
    /// Its kind and its line.
    pub costliest: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub name: String,
    pub to: Side,
    pub types: String,
    pub place: String,
    pub line: SourceLine,
    pub purpose: String,
    pub bytes_each: Option<u64>,
    /// Summed over replicas, like `bytes`.
    pub uses: Option<u64>,
    pub bytes: Option<u64>,
    /// Modelled seconds that one receiver waits. If the times are unknown, only the time on the link.
    pub waiting: Option<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub title: &'static str,
    pub columns: &'static [Column],
    pub rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Column {
    Text(&'static str),
    Number(&'static str),
}

impl Column {
    pub(crate) fn title(self) -> &'static str {
        let (Self::Text(title) | Self::Number(title)) = self;
        title
    }
}

/// One line of a half.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub depth: usize,
    pub role: Role,
    pub text: String,
    pub place: String,
    /// Why the host runs it, if the partitioner put it there.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Op,
    /// Opens or closes a region.
    Structure,
    Call,
    /// An index into the keys.
    Send(usize),
    Recv(usize),
    /// The start or the end of a device function, on either side.
    Launch(String),
    Join(String),
}

impl Report {
    /// The text with every row, and with tables of the keys, the host's ops, the collectives and the assumptions.
    pub fn details(&self) -> String {
        crate::text::with_details(self)
    }

    /// Reads the Python files that the program names, so that the text and the page show the code of each line.
    ///
    /// A program can name any `.py` file, so a server must not call this for a client's program.
    pub fn quote_source(&mut self) {
        quote_source_with(self, &mut |_| None);
    }

    /// One page that needs no other file.
    pub fn html(&self) -> String {
        crate::page::render(self)
    }

    /// The estimate of the most memory that the device half needs of one chip.
    pub fn peak_bytes(&self) -> u64 {
        self.footprint.peak_bytes
    }

    /// The figures that a run would give.
    pub fn tpu(&self) -> &TpuFigures {
        &self.figures
    }

    /// The changes that were tried and found to help, the most valuable first.
    pub fn advice(&self) -> &[Advice] {
        &self.advice
    }

    /// `None` if the step's time is unknown, or leaves out a loop that ran zero times.
    pub fn time_spent(&self) -> Option<TimeSpent> {
        self.time_spent
    }

    /// Sentences on what makes the figures misleading, such as a loop that never ran or work that a TPU emulates.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Fails, as a run would, if the chip clearly has too little memory.
    pub fn require_fit(&self) -> Result<()> {
        self.footprint.require_fit(&self.chip)
    }

    pub(crate) fn screen(&self) -> Screen {
        crate::screen::of(self)
    }

    /// What follows the peak, as in `of 16.00 GiB: fits (likely 4.10 GiB to 7.20 GiB)`.
    pub(crate) fn verdict(&self) -> String {
        let (verdict, peak_range) = (self.footprint.verdict_on_chip(&self.chip), &self.figures.peak_range);
        let (least, most) = (Size(*peak_range.start()).to_string(), Size(*peak_range.end()).to_string());
        let range = if least == most { String::new() } else { format!(" (likely {least} to {most})") };
        format!("of {}: {verdict}{range}", Size(self.chip.memory_bytes()))
    }
}

/// Like [`Report::quote_source`], for a caller that has the text of some files itself, as a notebook has its cells.
pub fn quote_source_with(report: &mut Report, known: &mut dyn FnMut(&str) -> Option<String>) {
    let of_buffers: Vec<_> = report.footprint.largest.iter().map(|buffer| SourceLine::of(&buffer.place)).collect();
    let of_host = report
        .host_lines
        .iter()
        .flat_map(|row| std::iter::once(&row.line).chain(row.mark.iter().flat_map(|mark| &mark.stack)));
    let lines = of_buffers.iter().chain(report.timed_lines.iter().flat_map(|row| &row.line)).chain(of_host);
    report.quotes.read(lines, &mut |file| known(file).or_else(|| read_python(file, &report.program)));
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::first_screen(self, "`Report::details` and the HTML page have more."))
    }
}
