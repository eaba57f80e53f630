//! File tests: each case in `files/` is a program, followed by what its split looks like in comments that start `//>`.
//!
//! A function without a cluster is taken as one. The first line of a case may hold `options:` with `plain`, `strict`,
//! `hard` (no soft placement) or `tiny` (64 bytes are large, and a piece has 128).
//! Numbers in a summary are lines of the case. `UPDATE_EXPECT=1` rewrites the summaries.

mod scale;

use std::{fmt::Write, fs, path::Path};

use tandem_ir::{ElementType, Location, Module, OpId, OpKind, Result, Source, Type, verify};
use tandem_partition::{Options, Partitioned, Sizes, partition};

const SEPARATOR: &str = "\n// -----\n";

/// A chip without complex128 and without the custom call `@cpu_only`.
fn refusal(module: &Module, op: OpId) -> Option<String> {
    let op = &module[op];
    if op.operands.iter().chain(&op.results).any(|&value| module.ty(value).element() == Some(ElementType::C128)) {
        return Some("no complex128".into());
    }
    matches!(&op.kind, OpKind::CustomCall(call) if &*call.target == "cpu_only").then(|| "no kernel".into())
}

fn split(text: &str, flags: &str) -> Result<Partitioned> {
    let mut module = tandem_syntax::parse(Source::new("case", text))?;
    if !text.contains("tandem.cluster") {
        let outer = module.entry()?.body;
        let body = module.new_region([]);
        module[body].ops = std::mem::take(&mut module[outer].ops);
        module[body].results = module[outer].results.clone();
        let (kind, types) =
            (OpKind::Cluster { soft_placement: !flags.contains("hard") }, module.types(&module[body].results));
        let cluster = module.new_op(kind, &[], types, &[body], module[outer].location);
        (module[outer].ops, module[outer].results) = (vec![cluster], module[cluster].results.to_vec());
    }
    let sizes =
        if flags.contains("tiny") { Sizes { large_bytes: 64, piece_bytes: 128 } } else { Options::default().sizes };
    let (optimize, strict) = (!flags.contains("plain"), flags.contains("strict"));
    let options = Options { optimize, strict, refusal: &refusal, holds: None, sizes };
    let partitioned = partition(module, &options)?;
    verify(&partitioned.split.host)?;
    verify(&partitioned.split.device)?;
    Ok(partitioned)
}

fn short(ty: &Type) -> String {
    ty.to_string().trim_start_matches("tensor<").strip_suffix('>').map_or_else(|| ty.to_string(), String::from)
}

/// The host half's control flow, transfers and other ops, then what the explanation says.
fn summary(Partitioned { split, explanation }: &Partitioned) -> String {
    let host = &split.host;
    let line = |location: Location| host.source.place(location).line;
    let mut text = String::new();
    outline(host, host.entry().unwrap().body, 0, &mut text);
    for host_op in &explanation.host_ops {
        writeln!(text, "line {}: {}", line(host_op.site.location), host_op.reason).unwrap();
    }
    for repeated in &explanation.loops {
        let state: Vec<_> = repeated.state.iter().map(|it| format!("{} on {}", short(&it.ty), it.carried_by)).collect();
        writeln!(text, "loop {}: {}", line(repeated.location), state.join(", ")).unwrap();
    }
    for note in &explanation.notes {
        writeln!(text, "note {}: {}", line(note.site.location), note.text).unwrap();
    }
    text
}

fn outline(host: &Module, region: tandem_ir::RegionId, depth: usize, text: &mut String) {
    let types = |values| host.types(values).iter().map(short).collect::<Vec<_>>().join(", ");
    for &id in &host[region].ops {
        let op = &host[id];
        let entry = match &op.kind {
            OpKind::Constant(_) => continue,
            OpKind::Launch { function } => format!("LAUNCH {function}({})", types(&op.operands)),
            OpKind::Join => format!("JOIN ({})", types(&op.results)),
            OpKind::Send { key } => format!("SEND {key}({})", types(&op.operands)),
            OpKind::Recv { key } => format!("RECV {key}({})", types(&op.results)),
            OpKind::HostCall(call) => call.name.to_string(),
            kind => kind.name().trim_start_matches("stablehlo.").to_string(),
        };
        writeln!(text, "{:indent$}{entry}", "", indent = 2 * depth).unwrap();
        for (index, &inner) in op.regions.iter().enumerate().filter(|_| op.kind.is_control_flow()) {
            if index > 0 {
                writeln!(text, "{:indent$}--", "", indent = 2 * depth).unwrap();
            }
            outline(host, inner, depth + 1, text);
        }
    }
}

/// The case with the summary that it has now.
fn run(case: &str) -> String {
    let program: String = case.lines().filter(|line| !line.starts_with("//>")).flat_map(|line| [line, "\n"]).collect();
    let flags = program.lines().next().and_then(|line| line.split_once("options:")).map_or("", |(_, flags)| flags);
    let found = match split(&program, flags) {
        Ok(partitioned) => summary(&partitioned),
        Err(error) => {
            let lines: Vec<_> = error.labels.iter().map(|label| label.place.line).collect();
            format!("error at {lines:?}: {}\nhelp: {}", error.message, error.help.as_deref().unwrap_or("none"))
        }
    };
    found.lines().fold(program, |text, line| text + "//> " + line + "\n")
}

fn check(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/files/{name}.mlir"));
    let expected = fs::read_to_string(&path).unwrap();
    let found: Vec<String> = expected.split(SEPARATOR).map(run).collect();
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        return fs::write(path, found.join(SEPARATOR)).unwrap();
    }
    for (expected, found) in expected.split(SEPARATOR).zip(found) {
        assert!(expected == found, "expected:\n{expected}\nfound:\n{found}");
    }
}

macro_rules! files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

files!(
    prepare,
    place,
    repeat,
    movement,
    carry,
    hoist,
    sink,
    rotate,
    rounds,
    head_and_tail,
    plain,
    clusters,
    memory,
    overlap
);
