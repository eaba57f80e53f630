//! Programs and their options as messages.

use std::collections::BTreeMap;

use tandem_ir::{Diagnostic, Result};
use tandem_pipeline::internals::files_of;
use tandem_pipeline::{Backend, Definition, Engine, Group, OPTIONS, Options, Program, ReadOptions};
use tandem_tpu::Chip;

use super::CHUNK_BYTES;
use crate::proto::{self, program_options};

/// The options that have fields of their own in the message. The rest go by name.
const IN_FIELDS: [&str; 9] =
    ["backend", "chip", "optimize", "strict", "unchecked", "whole", "evaluate", "check_nan", "trace"];

pub(crate) fn encode_options(options: &Options, read: &ReadOptions) -> proto::ProgramOptions {
    let backend = if options.backend == Backend::Cpu { proto::Backend::Cpu } else { proto::Backend::Tpu };
    let rest = OPTIONS.iter().filter(|option| option.group != Group::Resources && !IN_FIELDS.contains(&option.name));
    proto::ProgramOptions {
        by_name: rest.filter_map(|option| Some((option.name.into(), (option.get)(options)?))).collect(),
        backend: backend.into(),
        chip: Some(program_options::Chip::ChipToml(tandem_tpu::brief_toml(&options.chip))),
        entry: read.entry.clone().unwrap_or_default(),
        feeds: read.feeds.clone(),
        fetches: read.fetches.clone(),
        no_optimize: !options.optimize,
        strict: options.strict,
        unchecked: options.unchecked,
        whole: options.whole,
        evaluate: options.engine == Engine::Evaluator,
        check_nan: options.check_nan,
        trace: options.trace,
    }
}

pub(crate) fn decode_options(message: proto::ProgramOptions, defaults: &Options) -> Result<(Options, ReadOptions)> {
    let (mut options, mut read) = (defaults.clone(), ReadOptions::default());
    options.backend = match proto::Backend::try_from(message.backend) {
        Ok(proto::Backend::Unspecified) => defaults.backend,
        Ok(proto::Backend::Cpu) => Backend::Cpu,
        Ok(proto::Backend::Tpu) => Backend::Tpu,
        Err(_) => return Err(Diagnostic::invalid(format!("there is no backend {}", message.backend))),
    };
    match &message.chip {
        Some(program_options::Chip::ChipName(name)) => options.chip = Chip::named(name)?,
        Some(program_options::Chip::ChipToml(text)) => options.chip = Chip::from_toml(text)?,
        None => {}
    }
    options.engine = if message.evaluate { Engine::Evaluator } else { Engine::Compiler };
    (options.optimize, options.strict, options.unchecked) = (!message.no_optimize, message.strict, message.unchecked);
    (options.whole, options.check_nan, options.trace) = (message.whole, message.check_nan, message.trace);
    set_by_name(&mut options, &message.by_name)?;
    read.entry = Some(message.entry).filter(|entry| !entry.is_empty());
    (read.feeds, read.fetches) = (message.feeds, message.fetches);
    Ok((options, read))
}

fn set_by_name(options: &mut Options, texts: &BTreeMap<String, String>) -> Result<()> {
    for name in texts.keys() {
        if Definition::named(name)?.group == Group::Resources {
            return Err(Diagnostic::invalid(format!("the option `{name}` cannot be set for a program"))
                .help("a run's queue is in `Open.queue`, and the server chooses its own threads and memory"));
        }
    }
    let mut given = OPTIONS.iter().filter_map(|option| Some((option, texts.get(option.name)?)));
    given.try_for_each(|(option, text)| option.set(options, text))
}

/// At least one chunk, even of an empty file.
pub(crate) fn file_chunks<'f>(name: &'f str, text: &'f str) -> impl Iterator<Item = proto::FileChunk> + 'f {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (chunk, after) = rest?.split_at(rest?.floor_char_boundary(CHUNK_BYTES));
        rest = Some(after).filter(|after| !after.is_empty());
        Some(proto::FileChunk { name: name.into(), text: chunk.into(), ..Default::default() })
    })
}

pub(crate) fn encode(program: &Program, options: &Options) -> Vec<proto::ProgramChunk> {
    let (sources, read) = files_of(program);
    let mut options = Some(encode_options(options, read));
    let chunks = sources.iter().flat_map(|source| file_chunks(&source.name, &source.text));
    chunks.map(|chunk| proto::ProgramChunk { options: options.take(), files: vec![chunk] }).collect()
}

#[cfg(test)]
mod tests {
    use tandem_pipeline::Form;

    use super::*;

    fn decode_by_name(name: &str, text: &str) -> Result<Options> {
        let message = proto::ProgramOptions { by_name: [(name.into(), text.into())].into(), ..Default::default() };
        decode_options(message, &Options::default()).map(|(options, _)| options)
    }

    #[test]
    fn every_option_of_a_program_crosses_the_wire() {
        for option in OPTIONS.iter().filter(|option| option.group != Group::Resources) {
            let text = match (option.name, option.form) {
                ("chip", _) => "v4",
                ("assume", _) => "transfer_us=7",
                (_, Form::Switch) if option.is_on_by_default() => "false",
                (_, Form::Switch) => "true",
                (_, Form::OneOf(words)) => words.iter().find(|word| **word != (option.default)()).unwrap(),
                _ => "3",
            };
            let mut sent = Options::default();
            sent.set(option.name, text).unwrap();
            assert_ne!(format!("{sent:?}"), format!("{:?}", Options::default()));
            let message = encode_options(&sent, &ReadOptions::default());
            assert_eq!(format!("{:?}", decode_options(message, &Options::default()).unwrap().0), format!("{sent:?}"));
            assert_eq!(format!("{:?}", decode_by_name(option.name, text).unwrap()), format!("{sent:?}"));
        }
    }

    #[test]
    fn a_client_sets_no_resource_of_the_server_and_names_none_of_its_files() {
        assert!(decode_by_name("memory_limit", "1T").unwrap_err().message.contains("cannot be set"));
        assert!(decode_by_name("speed", "1").unwrap_err().message.contains("no option"));
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tpu/chips/v4.toml");
        assert!(Options::default().set("chip", path).is_ok());
        assert!(decode_by_name("chip", path).unwrap_err().message.contains("there is no chip"));
    }
}
