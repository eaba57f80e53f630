//! What has to be known before the walk: ops that cannot run, and what each resource is.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Diagnostic, Module, OpId, OpKind, Result, Scalar, Side, Split, Type, ValueId};

use super::{host, tensorflow};
use crate::tf;

pub(super) struct Survey {
    /// The variable of each `VarHandleOp`.
    pub handles: FxHashMap<(Side, OpId), usize>,
    /// The variable that counts what each stateful random op has drawn.
    pub draws: BTreeMap<(Side, OpId), usize>,
    pub variable_count: usize,
}

impl Survey {
    pub fn of(split: &Split) -> Result<Self> {
        let mut survey = Self { handles: FxHashMap::default(), draws: BTreeMap::new(), variable_count: 0 };
        let (mut named, mut unknown) = (FxHashMap::default(), BTreeMap::<_, Vec<_>>::new());
        for side in [Side::Host, Side::Device] {
            let module = split.half(side);
            for op in reachable_ops(split, side) {
                let Some(name) = tensorflow::name(&module[op].kind) else { continue };
                if tandem_tensorflow::kernel_of(&module[op]).is_some() {
                    continue;
                }
                if tensorflow::is_supported(name) {
                    tandem_tensorflow::require_known_attributes(module, op)?;
                }
                let next = survey.variable_count;
                if name == "VarHandleOp" {
                    let site = tensorflow::site(module, op);
                    let [container, name] =
                        ["container", "shared_name"].map(|key| site.bytes(key, "").unwrap_or_default().to_vec());
                    let anonymous = (name.is_empty() || name == ANONYMOUS).then_some((side, op));
                    survey.handles.insert((side, op), *named.entry((container, name, anonymous)).or_insert(next));
                    survey.variable_count += 1;
                } else if tf::STATEFUL_RANDOM.contains(&name) {
                    let stream = tandem_tensorflow::stream_of(&module[op]).map(|name| (Vec::new(), name.into(), None));
                    survey.draws.insert((side, op), stream.map_or(next, |name| *named.entry(name).or_insert(next)));
                    survey.variable_count += 1;
                } else if !tensorflow::is_supported(name) {
                    unknown.entry(module[op].kind.name()).or_default().push((module, op));
                }
            }
        }
        if unknown.is_empty() { Ok(survey) } else { Err(refusal(&unknown)) }
    }

    pub fn counters(&self, side: Side) -> impl Iterator<Item = usize> {
        self.draws.iter().filter(move |(key, _)| key.0 == side).map(|(_, &variable)| variable)
    }
}

/// The `shared_name` with which TensorFlow asks for a variable that shares nothing.
const ANONYMOUS: &[u8] = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// The host's entry or any public function of the device, and all that they call.
fn reachable_ops(split: &Split, side: Side) -> Vec<OpId> {
    let module = split.half(side);
    let mut pending: Vec<_> = match side {
        Side::Host => module.entry().into_iter().collect(),
        Side::Device => module.functions().iter().collect(),
    };
    let (mut seen, mut ops): (FxHashSet<_>, _) = (pending.iter().map(|function| &function.name).collect(), Vec::new());
    while let Some(function) = pending.pop() {
        module.walk(function.body, &mut |op| {
            ops.push(op);
            pending.extend(
                module[op].kind.callee().filter(|&name| seen.insert(name)).and_then(|name| module.function(name)),
            );
        });
    }
    ops
}

fn refusal(unknown: &BTreeMap<&str, Vec<(&Module, OpId)>>) -> Diagnostic {
    const PLACES_SHOWN: usize = 3;
    let names: Vec<_> = unknown.keys().copied().collect();
    let is_tflite = names.iter().all(|name| name.starts_with(crate::tflite::PREFIX));
    let framework = if is_tflite { "TFLite" } else { "TensorFlow" };
    let mut error = Diagnostic::unsupported(format!("these {framework} ops cannot be run: {}", names.join(", ")));
    for (name, uses) in unknown {
        error = uses.iter().take(PLACES_SHOWN).fold(error, |error, (module, op)| error.label(module.place(*op), *name));
        if uses.len() > PLACES_SHOWN {
            error = error.note(format!("{name} is used in {} more places", uses.len() - PLACES_SHOWN));
        }
    }
    if is_tflite {
        return error.help("docs/tflite.md lists the builtin ops that run");
    }
    error.help(
        "docs/tensorflow-ops.md lists the ops that run without TensorFlow; under `tandem.function` its own kernels run \
         the others",
    )
}

pub(super) fn is_resource(ty: &Type) -> bool {
    ty.as_tensor().is_some_and(|ty| matches!(&ty.scalar, Scalar::Opaque(text) if text.starts_with("!tf_type.resource")))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handle {
    Iterator,
    Writer,
}

/// The values that end up as an iterator or a summary writer. By its type alone, either looks like a variable.
pub(super) fn handles(module: &Module) -> FxHashMap<ValueId, Handle> {
    let (mut pending, mut sources) = (Vec::new(), FxHashMap::<ValueId, Vec<ValueId>>::default());
    for id in module.all_ops() {
        let op = &module[id];
        let mut flows = |from: &[ValueId], to: &[ValueId], width: usize| {
            let resources = from.chunks(width.max(1)).zip(to).filter(|(_, to)| is_resource(module.ty(**to)));
            resources.for_each(|(from, &to)| sources.entry(to).or_default().extend(from));
        };
        let width = if let OpKind::Replicate { replicas } = op.kind { replicas } else { 1 };
        let callee = op.kind.callee().and_then(|name| module.function(name)).map(|function| function.body);
        op.regions.iter().chain(&callee).for_each(|&region| flows(&op.operands, &module[region].arguments, width));
        flows(&op.operands, &op.results, 1);
        let name = tensorflow::name(&op.kind).filter(|_| tandem_tensorflow::kernel_of(op).is_none());
        let handle = name.and_then(host::handle_taken_by);
        pending.extend(op.operands.first().copied().zip(handle));
    }
    let mut handles = FxHashMap::default();
    while let Some((value, handle)) = pending.pop() {
        if handles.insert(value, handle).is_none() {
            pending.extend(sources.get(&value).into_iter().flatten().map(|&source| (source, handle)));
        }
    }
    handles
}

/// What an input of this declared type takes: for a variable, that is its initial value.
pub fn taken_type(declared: &Type) -> Type {
    super::resources::subtype(declared).filter(|_| is_resource(declared)).unwrap_or_else(|| declared.clone())
}

/// The declared types of the entry's arguments that take a tensor: all but its iterators and summary writers.
///
/// A variable has a resource type, and takes its initial value.
pub fn input_types(module: &Module) -> Result<Vec<Type>> {
    let (arguments, handles) = (&module[module.entry()?.body].arguments, handles(module));
    Ok(arguments.iter().filter(|value| !handles.contains_key(value)).map(|&value| module.ty(value).clone()).collect())
}
