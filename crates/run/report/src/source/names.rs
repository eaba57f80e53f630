//! A TFLite model has no lines, so a report calls each op after the tensor that it makes.

use rustc_hash::FxHashMap;
use tandem_ir::{Location, Source, Split};

use super::SourceLine;
use crate::model::{Column, Table};

const LONGEST_NAME: usize = 40;
/// The columns whose cells are lines.
const OF_LINES: [&str; 4] = ["line", "tensor", "loop", "updated at"];

/// The converter joins the names of the ops that it fused, the last op first. A long name keeps its end.
pub(crate) fn tensor_name(source: &Source, location: Location) -> Option<String> {
    let name = source.origin(location)?.name.split(';').next().filter(|name| !name.is_empty())?;
    Some(match name.char_indices().nth_back(LONGEST_NAME) {
        Some((at, _)) => format!("…{}", name[at..].chars().skip(2).collect::<String>()),
        None => name.into(),
    })
}

/// What to show in place of each line of the text that a model became. It is empty for any other program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(FxHashMap<String, String>);

impl Names {
    pub(crate) fn of(halves: &Split) -> Self {
        let mut names = FxHashMap::default();
        for module in [&halves.host, &halves.device].into_iter().filter(|_| tandem_tflite::is_model(&halves.host)) {
            for location in module.all_ops().into_iter().map(|op| module[op].location) {
                let name = tensor_name(&module.source, location);
                names.extend(name.map(|name| (SourceLine::at(&module.source, location).to_string(), name)));
            }
        }
        Self(names)
    }

    pub(crate) fn show<'a>(&'a self, line: &'a str) -> &'a str {
        self.0.get(line).map_or(line, String::as_str)
    }

    pub(crate) fn put_into(&self, table: &mut Table) {
        let is_of_lines = |column: &Column| !self.0.is_empty() && OF_LINES.contains(&column.title());
        for (at, _) in table.columns.iter().enumerate().filter(|(_, column)| is_of_lines(column)) {
            table.rows.iter_mut().for_each(|row| row[at] = self.show(&row[at]).to_owned());
        }
    }
}
