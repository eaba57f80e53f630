//! A library's messages name only what its caller has.

use std::path::{Path, PathBuf};

use tandem::{Error, Options};
use tandem_pipeline::{Caller, reword, reword_from_wire};

use crate::{metadata, packages, short_name};

/// The crates that know who is calling, and the tools for tests.
const EDGES: [&str; 4] = ["cli", "python", "pjrt", "fuzz"];
/// The public types whose fields and methods a message may advise.
const ADVISED: [&str; 9] = [
    "Options",
    "ReadOptions",
    "SimOptions",
    "ConnectOptions",
    "ServerOptions",
    "Limits",
    "Tolerance",
    "Inputs",
    "Host",
];

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The libraries' lines that are neither comments nor tests, each with its place.
fn library_lines() -> Vec<(String, String)> {
    let mut lines = Vec::new();
    for package in packages(&metadata()).iter().filter(|package| !EDGES.contains(&short_name(package))) {
        let sources = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src");
        for path in rust_files(&sources).iter().filter(|path| !path.ends_with("pipeline/src/terms.rs")) {
            let text = std::fs::read_to_string(path).unwrap();
            let code = text.lines().enumerate().take_while(|(_, line)| *line != "mod tests {");
            let code = code.filter(|(_, line)| !line.trim_start().starts_with("//"));
            lines.extend(code.map(|(at, line)| (format!("{}:{}", path.display(), at + 1), line.to_owned())));
        }
    }
    lines
}

fn advice(text: &str, caller: Caller) -> Option<String> {
    reword(&Error::invalid("no").help(text), caller).help.clone()
}

#[test]
fn no_library_advises_a_flag_or_a_term_without_a_translation() {
    let names_a_flag = |line: &str| {
        [" --", "`--", "\"--"]
            .iter()
            .flat_map(|start| line.split(start).skip(1))
            .any(|rest| rest.starts_with(char::is_lowercase))
    };
    let names_rust = |line: &str| ADVISED.iter().any(|name| line.contains(&format!("`{name}::")));
    let is_untranslated = |line: &str| {
        names_rust(line)
            && [Caller::CommandLine, Caller::Python].iter().filter_map(|&it| advice(line, it)).any(|it| names_rust(&it))
    };
    let wrong: Vec<_> =
        library_lines().into_iter().filter(|(_, line)| names_a_flag(line) || is_untranslated(line)).collect();
    assert!(wrong.is_empty(), "name what Rust has, with a term that pipeline/src/terms.rs translates: {wrong:#?}");
}

#[test]
fn each_caller_is_advised_in_its_own_terms() {
    let text = "`Options::unchecked` and `Options::memory_limit`";
    for (caller, expected) in [
        (Caller::CommandLine, "`--unchecked` and `--memory-limit`"),
        (Caller::Python, "`unchecked=True` and `memory_limit=`"),
        (Caller::Environment, "`TANDEM_UNCHECKED` and `TANDEM_MEMORY_LIMIT`"),
        (Caller::Wire, "the option `unchecked` and the server's `--run-memory`"),
    ] {
        assert_eq!(advice(text, caller).unwrap(), expected);
    }
    assert_eq!(advice("try `SimOptions::first_seed = 7`", Caller::Python).unwrap(), "try `seeds=range(7, 7 + 1)`");
    assert_eq!(advice("raise `Tolerance::rtol` and `Tolerance::atol`", Caller::Python), None);

    let from_server = reword_from_wire(&reword(&Error::invalid("no").help(text), Caller::Wire));
    assert_eq!(from_server.help.as_deref(), Some("`Options::unchecked` and the server's `Limits::run_memory`"));
}

#[test]
fn the_manual_lists_every_option() {
    let page = std::fs::read_to_string(crate::root().join("docs/cli.md")).unwrap();
    for name in Options::names() {
        let flag = format!("`--{}", tandem_pipeline::Definition::named(name).unwrap().flag());
        assert!(page.contains(&flag), "docs/cli.md lacks {flag}`");
    }
}
