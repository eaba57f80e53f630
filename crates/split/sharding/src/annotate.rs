//! Carries what propagation finds in the whole program over to the device half.
//!
//! That half alone does not say enough. If a gradient goes to an optimizer on the host, only the optimizer's state says
//! how it is sharded. So each op is given its sharding before the split, under [`Sharding::FOUND`].

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_ir::op::Sharding;
use tandem_ir::{Attribute, Attributes, Module, OpId, OpKind, Result, Split, Symbol, ValueId};

use crate::boundary::at_port;
use crate::graph::{Graph, NodeId, Site};
use crate::propagate::propagate;
use crate::tiling::{MeshId, Meshes, Tiling, rank};

/// Notes the sharding of each op, and of the entry function's arguments and results. Refuses any that is malformed.
pub fn annotate(module: &mut Module) -> Result<()> {
    let Some(mesh) = Meshes::of(module).largest() else { return Ok(()) };
    let mut entry = module.entry()?.clone();
    let graph = propagate(module, &entry)?;

    let whole = |node: NodeId| graph.meshes.sharding(&settled(&graph, mesh, node));
    let of_port = |&node: &NodeId| Some(at_port(&graph, node).unwrap_or_else(|| whole(node)));
    note(&mut entry.argument_attributes, graph.parameters.iter().map(of_port).collect());
    note(&mut entry.result_attributes, graph.results.iter().map(of_port).collect());

    for (op, shardings) in of_ops(&graph, mesh) {
        module[op].attributes.set(Sharding::FOUND, shardings);
    }
    module.add_function(entry);
    Ok(())
}

fn settled(graph: &Graph, mesh: MeshId, node: NodeId) -> Tiling {
    graph.tiling(node).cloned().unwrap_or_else(|| Tiling::open(mesh, rank(&graph.nodes[node].ty))).closed()
}

/// An op that is sharded in several ways, in a function with several calls, is left to be found again.
fn of_ops(graph: &Graph, mesh: MeshId) -> Vec<(OpId, Attribute)> {
    let mut agreed = FxHashMap::<OpId, Option<Vec<Tiling>>>::default();
    for link in graph.links.values() {
        let (Site::Op(op), results) = (&link.site, &link.nodes[link.rule.operand_count..]) else { continue };
        if results.iter().any(|&node| rank(&graph.nodes[node].ty) > 0) {
            let tilings: Vec<_> = results.iter().map(|&node| settled(graph, mesh, node)).collect();
            agreed.entry(*op).or_insert_with(|| Some(tilings.clone())).take_if(|others| *others != tilings);
        }
    }
    let mut attributes = FxHashMap::default();
    let mut attribute = |tilings: Vec<Tiling>| {
        let write =
            |tilings: &Vec<Tiling>| Attribute::Shardings(tilings.iter().map(|it| graph.meshes.sharding(it)).collect());
        attributes.entry(tilings).or_insert_with_key(write).clone()
    };
    agreed.into_iter().filter_map(|(op, tilings)| Some((op, attribute(tilings?)))).collect()
}

fn note(ports: &mut Vec<Attributes>, shardings: Vec<Option<Sharding>>) {
    ports.resize(shardings.len(), Attributes::default());
    for (port, sharding) in ports.iter_mut().zip(shardings) {
        if let Some(sharding) = sharding {
            port.set(Sharding::FOUND, Attribute::Sharding(Arc::new(sharding)));
        }
    }
}

/// Gives what the device is launched with, receives and returns the sharding that the same value has on the host.
pub fn inform_device(Split { host, device }: &mut Split) -> Result<()> {
    let Some(mesh) = Meshes::of(host).largest() else { return Ok(()) };
    let entry = host.entry()?;
    let graph = propagate(host, entry)?;
    // That a result is replicated does not propagate to the value that is returned.
    let returned: FxHashMap<_, _> = host[entry.body].results.iter().zip(&graph.results).collect();
    let sharding = |value: &ValueId| {
        let tiling = graph.tiling_of(*value).or_else(|| graph.tiling(**returned.get(value)?));
        let tiling = tiling.filter(|tiling| !graph.meshes.get(tiling.mesh).is_one_device())?;
        Some(graph.meshes.sharding(&tiling.clone().closed()))
    };
    let sharding_or_open = |value: &ValueId| {
        sharding(value).unwrap_or_else(|| graph.meshes.sharding(&Tiling::open(mesh, rank(host.ty(*value)))))
    };

    let (mut launched, mut sent) = (None, FxHashMap::<&Symbol, Attribute>::default());
    for op in host.all_ops().into_iter().map(|op| &host[op]) {
        if let OpKind::Launch { function } = &op.kind {
            launched = Some(function);
        }
        match (&op.kind, launched.and_then(|name| device.function_mut(name))) {
            (OpKind::Launch { .. }, Some(function)) => {
                note(&mut function.argument_attributes, op.operands.iter().map(sharding).collect());
            }
            (OpKind::Join, Some(function)) => {
                note(&mut function.result_attributes, op.results.iter().map(sharding).collect());
            }
            (OpKind::Send { key }, _) => {
                sent.insert(key, Attribute::Shardings(op.operands.iter().map(sharding_or_open).collect()));
            }
            _ => {}
        }
    }
    for op in device.all_ops() {
        if let OpKind::Recv { key } = &device[op].kind
            && let Some(shardings) = sent.get(key)
        {
            device[op].attributes.set(Sharding::FOUND, shardings.clone());
        }
    }
    Ok(())
}
