//! Programs and their options as messages.

use tandem_ir::{Diagnostic, Result};
use tandem_pipeline::{Backend, Engine, Options, Program, ReadOptions};
use tandem_tpu::Chip;

use super::CHUNK_BYTES;
use crate::proto::{self, program_options};

pub(crate) fn encode_options(options: &Options, read: &ReadOptions) -> proto::ProgramOptions {
    let backend = if options.backend == Backend::Cpu { proto::Backend::Cpu } else { proto::Backend::Tpu };
    proto::ProgramOptions {
        backend: backend.into(),
        chip: Some(program_options::Chip::ChipToml(options.chip.to_toml())),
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
    read.entry = Some(message.entry).filter(|entry| !entry.is_empty());
    (read.feeds, read.fetches) = (message.feeds, message.fetches);
    Ok((options, read))
}

/// At least one chunk, even of an empty file.
pub(crate) fn file_chunks<'f>(name: &'f str, text: &'f str) -> impl Iterator<Item = proto::FileChunk> + 'f {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (chunk, after) = rest?.split_at(rest?.floor_char_boundary(CHUNK_BYTES));
        rest = Some(after).filter(|after| !after.is_empty());
        Some(proto::FileChunk { name: name.into(), text: chunk.into() })
    })
}

pub(crate) fn encode(program: &Program, options: &Options) -> Vec<proto::ProgramChunk> {
    let (sources, read) = program.files();
    let mut options = Some(encode_options(options, read));
    let chunks = sources.iter().flat_map(|source| file_chunks(&source.name, &source.text));
    chunks.map(|chunk| proto::ProgramChunk { options: options.take(), files: vec![chunk] }).collect()
}
