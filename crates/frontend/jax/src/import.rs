//! Reads what JAX means by its marks, callbacks, host transfers and annotations.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_ir::op::{Annotation, CustomCall, HostCall};
use tandem_ir::{Attribute, Attributes, Diagnostic, Module, Op, OpId, OpKind, RegionId, Result, Side, ValueMap};

use crate::attributes::{is_on_host, memory_of_kind};
use crate::split::form::{self, FRONTEND};
use crate::tokens;

const CALLBACKS: [&str; 4] = [
    "xla_ffi_python_cpu_callback",
    "xla_ffi_partitioned_python_cpu_callback",
    "xla_ffi_python_gpu_callback",
    "xla_ffi_partitioned_python_gpu_callback",
];

/// Makes the entry function's body one cluster, without tokens and with its host work marked.
pub fn import(mut module: Module) -> Result<Module> {
    let mut marks = Marks::default();
    for op in module.all_ops() {
        marks.read(&mut module, op);
        match &module[op].kind {
            OpKind::CustomCall(call) if form::is_driver(&call.target) => {
                return Err(Diagnostic::invalid("this is the host half of a split, and not a whole program")
                    .at(module.place(op))
                    .help("give the folder that holds both halves"));
            }
            OpKind::ChannelSend(transfer) | OpKind::ChannelRecv(transfer) if transfer.is_host_transfer => {
                module[op].kind = form::driver(form::CHANNEL, Some(&transfer.channel.handle.to_string()));
                module[op].attributes = Attributes::default();
            }
            _ => {}
        }
        recognise(&mut module, op)?;
    }
    tokens::remove(&mut module)?;

    let entry = module.entry()?;
    let (outer, location) = (entry.body, entry.location);
    let body = module.new_region([]);
    module[body].ops = std::mem::take(&mut module[outer].ops);
    module[body].results = std::mem::take(&mut module[outer].results);
    module[body].location = module[outer].location;
    keep_arguments_on_host(&mut module, body)?;
    let types = module.types(&module[body].results);
    let cluster = module.new_op(OpKind::Cluster { soft_placement: true }, &[], types, &[body], location);
    module[outer].ops = vec![cluster];
    module[outer].results = module[cluster].results.to_vec();
    tandem_ir::verify_after("import StableHLO", &module)?;
    Ok(module)
}

/// Has a cluster read each argument that is in the host's memory through a move that says so.
fn keep_arguments_on_host(module: &mut Module, cluster: RegionId) -> Result<()> {
    let entry = module.entry()?.clone();
    let (mut moves, mut moved) = (Vec::new(), ValueMap::default());
    for (argument, attributes) in module[entry.body].arguments.clone().into_iter().zip(&entry.argument_attributes) {
        let ty = module.ty(argument).clone();
        if is_on_host(attributes) && ty.element().is_some() {
            let op = module.new_op(OpKind::Convert, &[argument], [ty], &[], entry.location);
            module[op].attributes.set(Attributes::MEMORY, Attributes::memory_of(Side::Host));
            moved.insert(argument, module[op].results[0]);
            moves.push(op);
        }
    }
    if !moves.is_empty() {
        module.rename(cluster, &moved);
        module[cluster].ops.splice(..0, moves);
    }
    Ok(())
}

/// The memory that an annotation moves its operand to.
fn destination(op: &Op) -> Option<Side> {
    match &op.kind {
        OpKind::CustomCall(call) if &*call.target == "MoveToHost" => Some(Side::Host),
        OpKind::CustomCall(call) if &*call.target == "MoveToDevice" => Some(Side::Device),
        _ => memory_of_kind(op.attributes.get(FRONTEND)?.as_dictionary()?.get("_xla_buffer_placement")?),
    }
}

/// The argument by which a program that was exported for several platforms is told the one to run on.
pub fn platform_index(module: &Module) -> Option<usize> {
    let names =
        |attributes: &Attributes| attributes.get("jax.global_constant")?.as_str().map(|it| it == "_platform_index");
    module.entry().ok()?.argument_attributes.iter().position(|attributes| names(attributes) == Some(true))
}

/// Gives callbacks and annotations their neutral forms.
pub fn recognise(module: &mut Module, op: OpId) -> Result<()> {
    let keeps_type =
        matches!((&module[op].operands[..], &module[op].results[..]), (&[a], &[b]) if module.ty(a) == module.ty(b));
    let annotation = module[op].kind.annotation().filter(|_| keeps_type);
    match (annotation, &mut module[op].kind) {
        (Some(Annotation::Memory), _) => {
            let note = "this memory is neither the chip's nor the host's, so the value stays where it is";
            module[op].attributes = match destination(&module[op]) {
                Some(side) => Attributes::default().with(Attributes::MEMORY, Attributes::memory_of(side)),
                None => Attributes::default().with(Attributes::NOTE, Attribute::string(note)),
            };
            module[op].kind = OpKind::Convert;
        }
        (Some(Annotation::Sharding), _) => {
            let note = "a sharding constraint is kept for XLA, and does not change what is computed";
            module[op].attributes.set(Attributes::NOTE, Attribute::string(note));
        }
        (None, OpKind::CustomCall(call)) => {
            let call = call.clone();
            if let Some(name) = bound_name(module, op, &call)? {
                let has_token = module[op].operands.iter().any(|&operand| module.ty(operand).is_token());
                let (has_effect, original) = (call.has_side_effect || has_token, Some(OpKind::CustomCall(call)));
                module[op].kind = OpKind::HostCall(Arc::new(HostCall { name: name.into(), has_effect, original }));
            }
        }
        _ => {}
    }
    Ok(())
}

/// The handle of the transfer that a host function of this name stands for.
pub fn channel_of(function: &str) -> Option<i64> {
    function.strip_prefix("ch")?.parse().ok()
}

/// The name that the user binds a callback or a channel by.
fn bound_name(module: &Module, op: OpId, call: &CustomCall) -> Result<Option<String>> {
    if *call.target == *form::CHANNEL {
        return Ok(Some(format!("ch{}", form::config(module, op, call)?)));
    }
    if !CALLBACKS.contains(&&*call.target) {
        return Ok(None);
    }
    let configs = module[op].attributes.get("mhlo.backend_config").into_iter().chain(&call.backend_config);
    match configs.filter_map(|config| config.as_dictionary()?.get("index")?.as_integer()).next() {
        Some(index) => Ok(Some(format!("cb{index}"))),
        None => Err(Diagnostic::invalid("this callback has no `index` in its mhlo.backend_config")
            .at(module.place(op))
            .help("use the text as JAX printed it")),
    }
}

/// Moves marks out of the attributes, reading each distinct dictionary once.
#[derive(Default)]
struct Marks {
    /// The dictionary itself is kept so that no other can take its identity.
    seen: FxHashMap<usize, (Attributes, Option<(Side, Attributes)>)>,
}

impl Marks {
    fn read(&mut self, module: &mut Module, op: OpId) {
        let op = &mut module[op];
        if op.attributes.get(FRONTEND).is_none() {
            return;
        }
        let entry = self.seen.entry(op.attributes.identity());
        if let (_, Some((side, rest))) = entry.or_insert_with(|| (op.attributes.clone(), mark(&op.attributes))) {
            (op.mark, op.attributes) = (Some(*side), rest.clone());
        }
    }
}

/// The side that the attributes ask for, and the rest of them.
fn mark(attributes: &Attributes) -> Option<(Side, Attributes)> {
    const COMPUTE_TYPE: &str = "_xla_compute_type";
    let mut frontend = attributes.get(FRONTEND)?.as_dictionary()?.clone();
    let outside = frontend.remove("_xla_outside_compilation").is_some();
    let compute_type = frontend.get(COMPUTE_TYPE).and_then(Attribute::as_str);
    let on_host = outside || compute_type? == "host";
    // Any other type, such as "sparse", names a part of the chip, which XLA still needs to know.
    if on_host || compute_type == Some("dense") {
        frontend.remove(COMPUTE_TYPE);
    }
    let mut rest = attributes.clone().with(FRONTEND, Attribute::Dictionary(frontend.clone()));
    if frontend.is_empty() {
        rest.remove(FRONTEND);
    }
    Some((if on_host { Side::Host } else { Side::Device }, rest))
}
