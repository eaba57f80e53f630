//! A program as two halves: making them, proving them and saving them.

use std::io::{self, Write};
use std::iter::{once, once_with};
use std::path::Path;
use std::sync::Arc;

use tandem_files::{Staged, io_error};
use tandem_ir::{Diagnostic, Module, OpId, OpKind, Place, RegionId, Result, Side, Type, threads};
use tandem_partition::{Explanation, Holds, Refusal, Sizes, partition};
use tandem_syntax::print_parts;
use tandem_tensor::Charge;
use tandem_tpu::{Chip, Form, accepts};

use crate::compile_memory::charge_splitting;
use crate::program::{DEVICE_FILE, Dialect, HOST_FILE, TENSORFLOW_FILE};
use crate::{Options, Program};

/// A host half and a device half, joined by keyed sends and receives.
#[derive(Clone)]
pub struct Split {
    dialect: Dialect,
    pub(crate) halves: tandem_ir::Split,
    /// Whether tandem made it in this process, and did not read it as halves.
    is_own: bool,
    pub(crate) explanation: Option<Explanation>,
    /// For making it, and then for checking it.
    _memory: Arc<Charge>,
}

/// One kind of message between the halves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Key {
    pub name: String,
    /// Who receives it.
    pub to: Side,
    /// Of the tensors of one message.
    pub types: Vec<Type>,
    /// Of its send.
    pub place: Place,
}

/// The modules that make up one file. Each is made when it is asked for.
type Parts<'a> = Box<dyn Iterator<Item = Module> + 'a>;

/// Only reports need the reasons for a split, which take a tenth as long to gather as it takes to make.
#[derive(Clone, Copy)]
pub(crate) enum Reasons {
    Kept,
    Dropped,
}

/// Why no TPU can run an op.
pub fn refusal(module: &Module, op: OpId) -> Option<String> {
    [tandem_jax::refusal, tandem_tensorflow::refusal, tandem_tpu::refusal]
        .iter()
        .find_map(|refusal| refusal(module, op))
}

/// Fails at the first op of a device half that the chip's file does not list. What no host can run has to stay.
fn require_accepted(device: &Module, region: RegionId, chip: &Chip) -> Result<()> {
    let Some(accepts) = accepts(chip) else { return Ok(()) };
    for &op in device[region].ops.iter().filter(|&&op| device.traits(op).only_on != Some(Side::Device)) {
        if let Some(why) = accepts.refusal(device, op, Form::DeviceHalf) {
            let (name, chip) = (device[op].kind.name(), chip.name());
            return Err(Diagnostic::unsupported(format!(
                "this split has {name} on the device, which is {chip}: {why}"
            ))
            .at(device.place(op))
            .help("split the program again for this chip, or run the split on the chip that it was made for"));
        }
        device[op].regions.iter().try_for_each(|&inner| require_accepted(device, inner, chip))?;
    }
    Ok(())
}

impl Split {
    pub(crate) fn new(program: Program, options: &Options, reasons: Reasons) -> Result<Self> {
        let Program { dialect, mut halves, is_split, .. } = program;
        let _memory = Arc::new(charge_splitting(&halves)?);
        if is_split {
            let mut bodies = halves.device.functions().iter().map(|function| function.body);
            bodies.try_for_each(|body| require_accepted(&halves.device, body, &options.chip))?;
            tandem_sharding::inform_device(&mut halves)?;
            return Ok(Self { dialect, halves, is_own: false, explanation: None, _memory });
        }
        let sizes = Sizes::for_memory(options.chip.memory_bytes());
        let accepts = accepts(&options.chip);
        let listed = |module: &Module, op| accepts?.refusal(module, op, Form::Whole).or_else(|| refusal(module, op));
        let held = |ty: &Type| accepts.is_none_or(|accepts| accepts.holds(ty));
        let (refusal, holds): (Refusal, Option<Holds>) =
            if accepts.is_some() { (&listed, Some(&held)) } else { (&refusal, None) };
        let &Options { optimize, strict, .. } = options;
        let options = tandem_partition::Options { optimize, strict, refusal, holds, sizes };
        tandem_sharding::annotate(&mut halves.host)?;
        let (mut split, explanation) = match reasons {
            Reasons::Kept => partition(halves.host, &options).map(|it| (it.split, Some(it.explanation)))?,
            Reasons::Dropped => (tandem_partition::halves(halves.host, &options)?, None),
        };
        tandem_sharding::inform_device(&mut split)?;
        Ok(Self { dialect, halves: split, is_own: true, explanation, _memory })
    }

    /// Proves, for every input, that each receive meets its send, nothing is left unread, and neither half hangs.
    pub fn check(&self) -> Result<()> {
        tandem_check::check(&self.halves).into_result()
    }

    /// The keys: those to the device, then those to the host, each in program order.
    pub fn keys(&self) -> Vec<Key> {
        self.sends().into_iter().map(|(from, op)| self.key(from, op)).collect()
    }

    /// The keys one at a time, in the order of their places in the text.
    pub fn keys_by_place(&self) -> impl ExactSizeIterator<Item = Key> {
        self.sends_by_place().into_iter().map(|(from, op)| self.key(from, op))
    }

    pub(crate) fn sends_by_place(&self) -> Vec<(Side, OpId)> {
        let mut sends = self.sends();
        sends.sort_by_cached_key(|&(from, op)| (self.halves.half(from)[op].location.offset, from.other()));
        sends
    }

    fn sends(&self) -> Vec<(Side, OpId)> {
        let mut sends = Vec::new();
        for from in [Side::Host, Side::Device] {
            let module = self.halves.half(from);
            let mut visit =
                |op: OpId| sends.extend(matches!(module[op].kind, OpKind::Send { .. }).then_some((from, op)));
            module.functions().iter().for_each(|function| module.walk(function.body, &mut visit));
        }
        sends
    }

    fn key(&self, from: Side, send: OpId) -> Key {
        let module = self.halves.half(from);
        let OpKind::Send { key } = &module[send].kind else { unreachable!("`sends` lists only sends") };
        let types = module.types(&module[send].operands);
        Key { name: key.to_string(), to: from.other(), types, place: module.place(send) }
    }

    /// The name and the text of each file of the split.
    pub fn files(&self) -> Result<Vec<(&'static str, String)>> {
        let printed = |(name, parts)| {
            let mut text = String::new();
            print_parts(parts, &mut |piece| text.push_str(piece));
            (name, text)
        };
        Ok(self.exported()?.into_iter().map(printed).collect())
    }

    fn exported(&self) -> Result<Vec<(&'static str, Parts<'_>)>> {
        Ok(match self.dialect {
            Dialect::TensorFlow => {
                let (host, device) = tandem_tensorflow::export_in_parts(&self.halves)?;
                vec![(TENSORFLOW_FILE, Box::new(once(host).chain(once_with(device))))]
            }
            Dialect::StableHlo => {
                let halves = tandem_jax::export(&self.halves)?;
                vec![(DEVICE_FILE, Box::new(once(halves.device))), (HOST_FILE, Box::new(once(halves.host)))]
            }
        })
    }

    fn op_count(&self) -> usize {
        self.halves.host.op_count() + self.halves.device.op_count()
    }

    /// Proves the split, and writes it to a folder that [`Program::open`] reads.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_and(folder.as_ref(), || ())
    }

    /// `job` follows the proof on its thread. A third thread would slow the writing, which takes longest.
    pub(crate) fn save_and<T: Send>(&self, folder: &Path, job: impl FnOnce() -> T + Send) -> Result<T> {
        let prove = || self.check().map(|()| job());
        let (staged, outcome) = if self.is_own {
            // Tandem's own halves are sure to be well formed, so they are written while the checker reads them.
            threads::both(self.op_count(), || self.stage(folder), prove)
        } else {
            let outcome = prove()?;
            (self.stage(folder), Ok(outcome))
        };
        let outcome = outcome?;
        staged?.into_iter().try_for_each(Staged::commit)?;
        Ok(outcome)
    }

    /// Writes each file beside its place.
    fn stage(&self, folder: &Path) -> Result<Vec<Staged>> {
        let files = self.exported()?;
        // A folder with the files of both dialects would be read as the older split.
        let is_foreign = |name: &&str| files.iter().all(|(ours, _)| ours != name) && folder.join(name).exists();
        if let Some(name) = [HOST_FILE, TENSORFLOW_FILE].into_iter().find(is_foreign) {
            return Err(io_error("write to", folder, format!("its {name} is the split of another program"))
                .help("choose another folder"));
        }
        std::fs::create_dir_all(folder).map_err(|error| io_error("create", folder, error))?;
        files
            .into_iter()
            .map(|(name, parts)| Staged::new(&folder.join(name), |file| write_parts(parts, file)))
            .collect()
    }
}

fn write_parts(parts: Parts, file: &mut impl Write) -> io::Result<()> {
    let mut outcome = Ok(());
    print_parts(parts, &mut |piece| {
        if outcome.is_ok() {
            outcome = file.write_all(piece.as_bytes());
        }
    });
    outcome
}
