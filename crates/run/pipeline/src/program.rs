//! Reading a program, in either dialect, whether or not it is already split.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use tandem_files::io_error;
use tandem_ir::{Diagnostic, Module, Result, Source, limits};

use crate::compile_memory::compile_within;
use crate::split::Reasons;
use crate::{Options, Parameter, Split};

pub(crate) const HOST_FILE: &str = "host.mlir";
pub(crate) const DEVICE_FILE: &str = "device.mlir";
pub(crate) const TENSORFLOW_FILE: &str = "split.mlir";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    StableHlo,
    TensorFlow,
}

/// Which part of a module is the program. Start from `ReadOptions::default()` and set fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ReadOptions {
    /// A function, a name that a SavedModel exports, or the key of a TFLite signature.
    pub entry: Option<String>,
    /// Tensors of a TensorFlow graph, as `node` or `node:index`, that become the arguments.
    pub feeds: Vec<String>,
    /// Tensors of a TensorFlow graph that become the results.
    pub fetches: Vec<String>,
}

/// A program that JAX, TensorFlow or its TFLite converter exported, or the halves of one.
#[derive(Clone)]
pub struct Program {
    pub(crate) dialect: Dialect,
    /// Until it is split, all of it is in the host's module.
    pub(crate) halves: tandem_ir::Split,
    pub(crate) is_split: bool,
    pub(crate) sources: Vec<Arc<Source>>,
    pub(crate) read_options: ReadOptions,
}

impl Program {
    /// Reads MLIR text.
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        Self::from_bytes("program.mlir", text.into().into_bytes(), &ReadOptions::default())
    }

    /// Reads MLIR text, StableHLO bytecode, a serialized `jax.export` or a TFLite model; errors call it `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>, options: &ReadOptions) -> Result<Self> {
        let mut module = read_module(name, bytes)?;
        let sources = vec![module.source.clone()];
        let whole = |host| tandem_ir::Split { host, device: Module::default() };
        let (dialect, is_split, halves) = if !tandem_tensorflow::recognises(&module) {
            choose_entry(&mut module, options)?;
            (Dialect::StableHlo, false, whole(tandem_jax::import(module)?))
        } else if tandem_tensorflow::is_split(&module) {
            (Dialect::TensorFlow, true, tandem_tensorflow::import_split(module)?)
        } else {
            let ReadOptions { entry, feeds, fetches } = options.clone();
            let options = tandem_tensorflow::ImportOptions { entry, feeds, fetches };
            let mut module = tandem_tensorflow::import(module, &options)?;
            if tandem_tflite::is_model(&module) {
                tandem_tflite::simplify(&mut module)?;
            }
            (Dialect::TensorFlow, false, whole(module))
        };
        Ok(Self { dialect, halves, is_split, sources, read_options: options.clone() })
    }

    /// Reads a file that [`Program::from_bytes`] takes, or a folder that [`Split::save`] wrote.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &ReadOptions::default())
    }

    pub fn open_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        refuse_saved_model(path)?;
        let files = if !path.is_dir() {
            vec![path.to_owned()]
        } else if path.join(TENSORFLOW_FILE).exists() {
            vec![path.join(TENSORFLOW_FILE)]
        } else if path.join(HOST_FILE).exists() {
            vec![path.join(HOST_FILE), path.join(DEVICE_FILE)]
        } else {
            return Err(Diagnostic::invalid(format!("{} is a folder, but holds no split", path.display())).help(
                format!("name an MLIR file, or a folder with {HOST_FILE} and {DEVICE_FILE} or with {TENSORFLOW_FILE}"),
            ));
        };
        let named = files.iter().map(|file| Ok((file.display().to_string(), read_file(file)?)));
        Self::from_files(named.collect::<Result<_>>()?, options)
    }

    pub(crate) fn from_files(files: Vec<(String, Vec<u8>)>, options: &ReadOptions) -> Result<Self> {
        let mut files = files.into_iter();
        match (files.next(), files.next(), files.next()) {
            (Some((name, bytes)), None, _) => Self::from_bytes(&name, bytes, options),
            (Some(host), Some(device), None) => {
                let (host, device) = (read_module(&host.0, host.1)?, read_module(&device.0, device.1)?);
                let sources = vec![host.source.clone(), device.source.clone()];
                let halves = tandem_jax::import_split(tandem_ir::Split { host, device })?;
                Ok(Self { dialect: Dialect::StableHlo, halves, is_split: true, sources, read_options: options.clone() })
            }
            _ => Err(Diagnostic::invalid("a program is one module, or a host half and a device half")),
        }
    }

    /// The arguments that it takes.
    pub fn parameters(&self) -> Result<Vec<Parameter>> {
        crate::inputs::parameters(&self.halves.host)
    }

    /// Whether it was read as two halves.
    pub fn is_split(&self) -> bool {
        self.is_split
    }

    /// Splits the program, unless it is already split. See [`Split::check`].
    pub fn split(self, options: &Options) -> Result<Split> {
        self.split_with(options, Reasons::Dropped)
    }

    pub(crate) fn split_with(self, options: &Options, reasons: Reasons) -> Result<Split> {
        compile_within(options.memory_limit, &self.sources.clone(), || Split::new(self, options, reasons))
    }
}

/// A binary file becomes text first, which is then the program's source: what errors quote, and what is saved and sent.
fn read_module(name: &str, bytes: Vec<u8>) -> Result<Module> {
    let Some(text) = binary_as_text(name, &bytes, limits::TEXT_BYTES)? else {
        return tandem_syntax::parse_bytes(name, bytes);
    };
    drop(bytes);
    tandem_syntax::parse(Source::new(name, text))
}

/// The text of a TFLite model, bytecode or a `jax.export`, if it has about `limit` bytes at most. `None` for other bytes.
pub fn binary_as_text(name: &str, bytes: &[u8], limit: usize) -> Result<Option<String>> {
    let limit = limit.min(limits::TEXT_BYTES);
    if tandem_tflite::recognises(bytes) {
        tandem_tflite::to_text(name, bytes, limit).map(Some)
    } else if tandem_bytecode::recognises(bytes) {
        tandem_bytecode::to_text_within(name, bytes, limit).map(Some)
    } else {
        Ok(None)
    }
}

/// Only TensorFlow can read its own files.
fn refuse_saved_model(path: &Path) -> Result<()> {
    let is_folder = ["saved_model.pb", "saved_model.pbtxt"].iter().any(|name| path.join(name).is_file());
    let (what, converter) = match path.extension().and_then(|extension| extension.to_str()) {
        _ if is_folder || path.ends_with("saved_model.pb") => ("a SavedModel", "convert_saved_model_v1"),
        Some("pb") if starts_as_graph(path) => ("a TensorFlow graph", "convert_graph_def"),
        Some("keras") if path.is_file() => ("a Keras model", "convert_saved_model_v1, after `model.export`"),
        _ => return Ok(()),
    };
    Err(Diagnostic::unsupported(format!("{} is {what}, which takes TensorFlow to read", path.display())).help(format!(
        "use the command that `pip install 'tandem[tensorflow]'` installs, or write MLIR text with \
         tf.mlir.experimental.{converter}"
    )))
}

/// A `.pb` may also be a serialized `jax.export`, or any other program under that name.
fn starts_as_graph(path: &Path) -> bool {
    const FIRST_NODE: u8 = 0x0a;
    let mut first = [0];
    File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok() && first == [FIRST_NODE]
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| io_error("read", path, error);
    let file = File::open(path).map_err(unreadable)?;
    let (size, limit) = (file.metadata().map_err(unreadable)?.len(), limits::TEXT_BYTES as u64);
    if size > limit {
        return Err(Diagnostic::limit(format!("{} has {size} bytes, and the limit is {limit}", path.display()))
            .help("pass large arrays as arguments, so that they do not become constants"));
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

/// Makes the chosen function of a StableHLO module its only public one.
fn choose_entry(module: &mut Module, options: &ReadOptions) -> Result<()> {
    if !options.feeds.is_empty() || !options.fetches.is_empty() {
        return Err(Diagnostic::invalid(
            "feeds and fetches name the tensors of a TensorFlow graph, but this is StableHLO",
        ));
    }
    let Some(entry) = &options.entry else { return Ok(()) };
    let names: Vec<_> = module.functions().iter().map(|function| function.name.clone()).collect();
    if module.function(entry).is_none() {
        return Err(Diagnostic::invalid(format!("{} has no function @{entry}", module.source.name))
            .help(format!("it has {}", names[..names.len().min(10)].join(", "))));
    }
    for name in &names {
        module.function_mut(name).expect("the name is the module's own").public = **name == **entry;
    }
    Ok(())
}
