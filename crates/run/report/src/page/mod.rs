//! A report as one page. The program's text reaches it only as JSON, which the script shows only as text.

mod answers;
mod plots;

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::model::{Column, Line, Report, Role, Table};

const STYLE: &str = include_str!("page.css");
const BODY: &str = include_str!("page.html");
/// In one scope, so each may use those before it.
const SCRIPTS: [&str; 10] = [
    include_str!("common.js"),
    include_str!("tip.js"),
    include_str!("choice.js"),
    include_str!("answers.js"),
    include_str!("memory.js"),
    include_str!("listing.js"),
    include_str!("bars.js"),
    include_str!("timeline.js"),
    include_str!("halves.js"),
    include_str!("tables.js"),
];

/// Numbers what recurs, so that the page holds it once.
#[derive(Default)]
struct Numbered<T>(FxHashMap<T, usize>);

impl<T: Hash + Eq> Numbered<T> {
    fn number(&mut self, item: T) -> usize {
        let next = self.0.len();
        *self.0.entry(item).or_insert(next)
    }

    fn in_order(self) -> impl Iterator<Item = T> {
        let mut items: Vec<_> = self.0.into_iter().collect();
        items.sort_by_key(|&(_, number)| number);
        items.into_iter().map(|(item, _)| item)
    }
}

pub(crate) fn render(report: &Report) -> String {
    // Inside a script element, only `<` can end it or start a comment.
    let data = data(report).to_string().replace('<', "\\u003c");
    let scripts = SCRIPTS.concat();
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <link rel=\"icon\" href=\"data:,\">\n<title>tandem</title>\n<style>\n{STYLE}</style>\n{BODY}\
         <script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script>\n\"use strict\";\n{scripts}</script>\n</html>\n"
    )
}

fn data(report: &Report) -> Value {
    let (mut places, mut reasons) = (Numbered::default(), Numbered::default());
    let listings = report
        .listings
        .each_ref()
        .map(|lines| lines.iter().map(|it| line(it, &mut places, &mut reasons)).collect::<Value>());
    let screen = report.screen();
    let memory = plots::memory(&report.memory, &report.chip, &mut places);
    let keys = report.keys.iter().map(|key| {
        json!({
            "name": key.name,
            "to": key.to.to_string(),
            "types": key.types,
            "purpose": key.purpose,
            "place": report.names.show(&key.place),
        })
    });
    json!({
        "program": report.program,
        "answers": answers::of(report, &screen),
        "stretches": screen.stretches.as_ref().map(table),
        "tablesByLine": screen.tables.iter().map(table).collect::<Value>(),
        "keys": keys.collect::<Value>(),
        "host": listings[0],
        "device": listings[1],
        "places": places.in_order().map(|place| report.names.show(&place).to_owned()).collect::<Value>(),
        "reasons": reasons.in_order().collect::<Value>(),
        "memory": memory,
        "timeline": report.run.as_ref().map(plots::timeline),
        "tables": report.tables.iter().map(table).collect::<Value>(),
    })
}

/// `[depth, role, text, place, partner, reason]`. Lines of the two halves that belong together have the same partner.
fn line<'r>(line: &'r Line, places: &mut Numbered<String>, reasons: &mut Numbered<&'r str>) -> Value {
    let (role, partner) = match &line.role {
        Role::Op => ("op", Value::Null),
        Role::Structure => ("structure", Value::Null),
        Role::Call => ("call", Value::Null),
        Role::Send(key) => ("send", json!(key)),
        Role::Recv(key) => ("recv", json!(key)),
        Role::Launch(function) => ("launch", json!(format!("launch {function}"))),
        Role::Join(function) => ("join", json!(format!("join {function}"))),
    };
    let reason = line.reason.as_deref().map(|reason| reasons.number(reason));
    json!([line.depth, role, line.text, places.number(line.place.clone()), partner, reason])
}

/// A column that is empty in every row is left out.
fn table(table: &Table) -> Value {
    let filled: Vec<_> =
        (0..table.columns.len()).filter(|&at| table.rows.iter().any(|row| !row[at].is_empty())).collect();
    let columns = filled.iter().map(|&at| table.columns[at]);
    let columns = columns.map(|column| json!({"title": column.title(), "number": matches!(column, Column::Number(_))}));
    let rows = table.rows.iter().map(|row| filled.iter().map(|&at| row[at].as_str()).collect::<Value>());
    json!({
        "title": table.title,
        "columns": columns.collect::<Value>(),
        "rows": rows.collect::<Value>(),
        "isOfKeys": table.title == "Keys",
    })
}
