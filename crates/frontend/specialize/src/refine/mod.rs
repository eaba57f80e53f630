//! Rewrites a program op by op, knowing the types of its arguments.
//!
//! Calls are inlined, variables become values, and lists become tensors. What is known about each value (its shape,
//! and its elements if they are constant) is carried through control flow and from one half to the other.

mod call_module;
mod collectives;
mod control;
mod exchange;
mod host;
mod lists;
mod prune;
mod resources;
mod stablehlo;
mod survey;
mod tensorflow;
mod value;

use rustc_hash::FxHashMap;
use tandem_ir::{
    Diagnostic, ErrorKind, Module, OpId, OpKind, RegionId, Result, Side, Split, Tensor, Type, ValueId, limits,
};

use crate::emit::{Emitter, Val};
use crate::tf::invalid;
use exchange::Exchange;
use survey::Survey;
pub use survey::{input_types, taken_type};
pub use tensorflow::{supported_ops, supported_tflite_ops};
use value::{Tree, Value};

/// Loops are walked again until their shapes settle, so this is a few times the limit on a program.
const MAX_STEPS: usize = 4 * limits::INLINED_OPS;

/// Whether a module has TensorFlow ops, or arguments whose shapes are left open.
pub fn needs_lowering(module: &Module) -> bool {
    let is_open = |&value: &ValueId| {
        let ty = module.ty(value);
        ty.as_tensor().is_some() && ty.bytes().is_none()
    };
    module.entry().is_ok_and(|entry| module[entry.body].arguments.iter().any(is_open))
        || module.all_ops().into_iter().any(|op| tensorflow::name(&module[op].kind).is_some())
}

/// Both halves as core ops, for arguments of these types. Their elements are not read.
///
/// The arguments are those of [`input_types`], and the entry function of the result takes exactly them. Every message
/// is sent as before. An unsplit module is a host half beside an empty device half.
pub fn lower(split: &Split, arguments: &[Tensor]) -> Result<Split> {
    lower_for_types(split, &arguments.iter().map(Type::of).collect::<Vec<_>>())
}

/// Like [`lower`], for tensors that need not exist. Their shapes must be known.
pub fn lower_for_types(split: &Split, arguments: &[Type]) -> Result<Split> {
    let survey = Survey::of(split)?;
    let (entry, out) = (split.host.entry()?, emitter_like(&split.host));
    let mut walker = Walker::new(&split.host, &out, &survey, Side::Host);
    walker.device = Some((&split.device, emitter_like(&split.device)));
    out.location.set(entry.location);
    let body = out.new_region();
    out.within(body, || {
        let arguments = walker.enter(body, arguments)?;
        let results = walker.region(entry.body, arguments)?;
        let returned = results.iter().zip(&split.host[entry.body].results).map(|(result, &old)| match result {
            Tree::Unreached => Ok(out.zeros_of(split.host.ty(old)).id),
            _ => Ok(walker.tensor(result).map_err(|error| error.at(split.host.source.place(entry.location)))?.id),
        });
        let returned = returned.collect::<Result<_>>()?;
        out.module_mut()[body].results = returned;
        Ok::<_, Diagnostic>(())
    })?;
    let device = walker.device.take().map(|(_, out)| std::mem::take(&mut *out.module_mut())).unwrap_or_default();
    let mut host = std::mem::take(&mut *out.module_mut());
    host.define(&entry.name, true, body);
    let mut lowered = Split { host, device };
    prune::prune(&mut lowered)?;
    lowered.verify_after("specialize")?;
    Ok(lowered)
}

fn emitter_like(old: &Module) -> Emitter {
    let mut module = old.empty_like();
    module.globals = old.globals.iter().map(|&op| module.copy_op(Some(old), op, &mut Default::default())).collect();
    Emitter::new(module)
}

/// The walk over one half.
struct Walker<'a> {
    old: &'a Module,
    out: &'a Emitter,
    survey: &'a Survey,
    side: Side,
    values: FxHashMap<ValueId, Value>,
    /// The value of each variable at this point, or `Unreached` if it has none.
    variables: Vec<Value>,
    /// The other half and its rewrite, while the host has no launch under way.
    device: Option<(&'a Module, Emitter)>,
    exchange: Option<Exchange>,
    corrected_loops: FxHashMap<OpId, control::State>,
    replicas: usize,
    /// Whether this point is in a loop or a branch, which may never run.
    conditional: bool,
    depth: usize,
    steps: usize,
}

impl<'a> Walker<'a> {
    fn new(old: &'a Module, out: &'a Emitter, survey: &'a Survey, side: Side) -> Self {
        Self {
            old,
            out,
            survey,
            side,
            values: FxHashMap::default(),
            variables: vec![Tree::Unreached; survey.variable_count],
            device: None,
            exchange: None,
            corrected_loops: FxHashMap::default(),
            replicas: 1,
            conditional: false,
            depth: 0,
            steps: 0,
        }
    }

    fn values(&self, old: &[ValueId]) -> Vec<Value> {
        old.iter().map(|value| self.values.get(value).cloned().unwrap_or(Tree::Unreached)).collect()
    }

    fn bind(&mut self, old: &[ValueId], new: Vec<Value>) -> Result<()> {
        if old.len() != new.len() {
            return invalid(format!("expected {} values, found {}", old.len(), new.len()));
        }
        self.values.extend(old.iter().copied().zip(new));
        Ok(())
    }

    fn tensor(&self, value: &Value) -> Result<Val<'a>> {
        match value {
            Tree::Tensor(id) => Ok(self.out.val(*id)),
            other => invalid(format!("expected a tensor, found {}", other.description())),
        }
    }

    fn tensors(&self, values: &[Value]) -> Result<Vec<Val<'a>>> {
        values.iter().map(|value| self.tensor(value)).collect()
    }

    fn result_types(&self, op: OpId) -> Vec<Type> {
        self.old.types(&self.old[op].results)
    }

    /// Writes the ops of a region at the current point, and gives its results.
    fn region(&mut self, region: RegionId, arguments: Vec<Value>) -> Result<Vec<Value>> {
        if self.depth > limits::NESTING {
            return Err(Diagnostic::limit(format!("regions and calls nest more than {} deep", limits::NESTING)));
        }
        let (old, location, mark) = (self.old, self.out.location.get(), self.out.mark.get());
        self.bind(&old[region].arguments, arguments)?;
        self.depth += 1;
        let outcome = self.ops(&old[region].ops);
        self.depth -= 1;
        self.out.location.set(location);
        self.out.mark.set(mark);
        outcome.map(|()| self.values(&old[region].results))
    }

    fn ops(&mut self, mut ops: &[OpId]) -> Result<()> {
        let mark = self.out.mark.get();
        while let Some((&op, rest)) = ops.split_first() {
            self.out.location.set(self.old[op].location);
            self.out.mark.set(self.old[op].mark.or(mark));
            let outcome = match &self.old[op].kind {
                OpKind::Launch { function } => self.launch(op, function, rest),
                _ => self.step(op).map(|()| rest),
            };
            ops =
                outcome.map_err(|error| if error.labels.is_empty() { error.at(self.old.place(op)) } else { error })?;
        }
        Ok(())
    }

    fn step(&mut self, op: OpId) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Diagnostic::limit(format!("shapes were still being worked out after {MAX_STEPS} ops")));
        }
        let old = &self.old[op];
        let operands = self.values(&old.operands);
        let unreached = || vec![Tree::Unreached; old.results.len()];
        let results = match &old.kind {
            _ if operands.contains(&Tree::Unreached) => unreached(),
            OpKind::While => self.repeat(op, operands)?,
            OpKind::If | OpKind::Case | OpKind::Cluster { .. } => self.choose(op, &operands)?,
            OpKind::Replicate { replicas } => self.replicate(op, *replicas, &operands)?,
            OpKind::Send { key } => self.send(op, key, &operands)?,
            OpKind::Recv { key } => self.receive(op, key),
            OpKind::Join => return invalid("this join has no launch before it"),
            kind => match kind.callee() {
                Some(callee) => self.region(self.function(callee)?, operands)?,
                None => self.compute(op, &operands)?.unwrap_or_else(unreached),
            },
        };
        self.out.take_error()?;
        self.bind(&old.results, results)
    }

    fn function(&self, name: &str) -> Result<RegionId> {
        self.old.function(name).map_or_else(|| invalid(format!("there is no function @{name}")), |found| Ok(found.body))
    }

    /// An op that is sure to fail gives nothing. Where it may never be reached, it fails only if it is.
    fn compute(&mut self, op: OpId, operands: &[Value]) -> Result<Option<Vec<Value>>> {
        let (kind, position) = (&self.old[op].kind, self.out.position());
        let results = match tensorflow::name(kind) {
            Some(name) => self.tensorflow(op, name, operands),
            None => self.core(op, operands),
        };
        let error = match self.out.take_error().and(results) {
            Ok(results) => return Ok(Some(results)),
            Err(error) if !error.labels.is_empty() => return Err(error),
            Err(error) => error,
        };
        let message = match kind {
            OpKind::CustomCall(_) => error.message.clone(),
            _ => format!("{}: {}", kind.name(), error.message),
        };
        if !self.conditional || !matches!(error.kind, ErrorKind::Invalid | ErrorKind::Failed) {
            let named = Diagnostic::new(error.kind, message);
            return Err(error.help.iter().fold(named, |named, help| named.help(help)));
        }
        self.out.rewind(position);
        self.out.abort(&[], move |_| message.clone());
        Ok(None)
    }
}
