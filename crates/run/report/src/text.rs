//! A report as text: its first screen, or that with all the details.

use crate::model::{Column, Fact, Report, Screen, Share, Table};
use crate::units::{percent, time};

/// The first screen's tables get as many rows as keep it within this.
const SCREEN_LINES: usize = 50;
const ROWS_ON_SCREEN: usize = 8;
const STRETCHES_ON_SCREEN: usize = 12;
const ADVICE_ON_SCREEN: usize = 3;
const ROWS_IN_DETAILS: usize = 200;
/// A gap, the title and the heads of the columns.
const LINES_ABOVE_ROWS: usize = 3;
/// A cell that is wider than this pushes only its own row out of line.
const WIDEST: usize = 64;

/// `last_line` tells the reader how to get the details.
pub fn first_screen(report: &Report, last_line: &str) -> String {
    let screen = report.screen();
    let mut lines = summary(&screen, report.figures.step_seconds);
    match &screen.stretches {
        Some(stretches) => lines.extend(tabulate(stretches, STRETCHES_ON_SCREEN)),
        None => lines.extend(advice(report, ADVICE_ON_SCREEN)),
    }
    let ending = [String::new(), last_line.into()];
    let taken = lines.len() + LINES_ABOVE_ROWS * screen.tables.len() + ending.len();
    for (table, rows) in screen.tables.iter().zip(deal_rows(&screen.tables, SCREEN_LINES.saturating_sub(taken))) {
        lines.extend(tabulate(table, rows));
    }
    lines.extend(ending);
    joined(&lines)
}

pub(crate) fn with_details(report: &Report) -> String {
    let screen = report.screen();
    let mut lines = summary(&screen, report.figures.step_seconds);
    match &screen.stretches {
        Some(stretches) => lines.extend(tabulate(stretches, usize::MAX)),
        None => lines.extend(advice(report, usize::MAX)),
    }
    lines.extend(screen.tables.iter().chain(&report.tables).flat_map(|table| tabulate(table, ROWS_IN_DETAILS)));
    joined(&lines)
}

/// Names in a program must not steer the terminal that shows them.
fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| line.trim_end().replace(char::is_control, " ") + "\n").collect()
}

fn summary(screen: &Screen, step_seconds: f64) -> Vec<String> {
    let fact = |Fact { label, text }: &Fact| format!("  {label:<11}  {text}");
    let share = |Share { label, seconds, meaning }: &Share| {
        format!("    {label:<11}  {:>7}  {:>6}  {meaning}", time(*seconds), percent(*seconds, step_seconds))
    };
    let mut lines = vec![screen.title.clone()];
    lines.extend(screen.memory.iter().chain([&screen.step]).map(fact));
    lines.extend(screen.shares.iter().map(share));
    lines.extend(screen.facts.iter().map(fact));
    lines.extend(screen.warnings.iter().map(|text| fact(&Fact { label: "warning", text: text.clone() })));
    lines.extend(screen.basis.iter().map(|sentence| format!("  {sentence}")));
    lines
}

fn advice(report: &Report, most: usize) -> Vec<String> {
    let mut lines = vec![String::new(), "What to change".into()];
    for (advice, number) in report.advice.iter().take(most).zip(1..) {
        lines.extend([format!("  {number}. {}", advice.change), format!("     {}", advice.effect())]);
        lines.extend(advice.caveat.iter().map(|caveat| format!("     {caveat}")));
    }
    if report.advice.is_empty() {
        lines.push(format!("  {}", report.in_place_of_advice));
    }
    lines
}

/// How many rows each table shows. Each gets one, and then they take turns.
fn deal_rows(tables: &[Table], available: usize) -> Vec<usize> {
    let turns = (1..ROWS_ON_SCREEN).flat_map(|row| (0..tables.len()).filter(move |&at| row < tables[at].rows.len()));
    let mut shown = vec![1; tables.len()];
    turns.take(available.saturating_sub(tables.len())).for_each(|at| shown[at] += 1);
    shown
}

/// A column that is empty in all the rows shown is left out.
fn tabulate(table: &Table, most: usize) -> Vec<String> {
    let shown = &table.rows[..table.rows.len().min(most)];
    let header: Vec<_> = table.columns.iter().map(|column| column.title().to_owned()).collect();
    let rows = || std::iter::once(&header).chain(shown);
    let width = |at: usize| rows().map(|row| row[at].chars().count()).filter(|&it| it <= WIDEST).max().unwrap_or(0);
    let filled = (0..header.len()).filter(|&at| shown.iter().any(|row| !row[at].is_empty()));
    let columns: Vec<_> = filled.map(|at| (at, width(at))).collect();

    let title = match table.rows.len() {
        all if all > most => format!("{} (the first {most} of {all})", table.title),
        _ => table.title.into(),
    };
    let mut lines = vec![String::new(), title];
    lines.extend(rows().map(|row| {
        let cells = columns.iter().map(|&(at, width)| match table.columns[at] {
            Column::Text(_) => format!("  {:<width$}", row[at]),
            Column::Number(_) => format!("  {:>width$}", row[at]),
        });
        cells.collect::<String>()
    }));
    lines
}
