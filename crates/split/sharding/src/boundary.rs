//! The shardings with which a program is called and returns.

use std::sync::Arc;

use num_integer::gcd;
use tandem_ir::op::{Annotation, CustomCall, Sharding};
use tandem_ir::{Attribute, Attributes, Function, Module, OpKind, Result, ValueId};

use crate::graph::{Graph, NodeId, Site};
use crate::propagate::propagate;
use crate::spans;
use crate::tiling::{Meshes, Tiling, dims, rank};

/// Each sharding is closed. `None` says that every device has the whole.
#[derive(Clone, Debug, Default)]
pub struct Boundary {
    pub parameters: Vec<Option<Sharding>>,
    pub results: Vec<Option<Sharding>>,
    /// Each call that asks for a value's sharding, with the answer. In a manual computation, that is of the shard.
    pub inspections: Vec<(Arc<CustomCall>, Option<Sharding>)>,
}

/// A parameter or a result of the entry function, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    Parameter(usize),
    Result(usize),
}

/// Propagates through the entry function. A port that is not open has the axes that it states, and gets no others.
pub fn boundary(module: &Module, is_open: &dyn Fn(Port) -> bool) -> Result<Boundary> {
    let mut entry = module.entry()?.clone();
    close_ports(module, &mut entry, is_open);
    let graph = propagate(module, &entry)?;
    let of_ports = |nodes: &[NodeId]| nodes.iter().map(|&node| at_port(&graph, node)).collect();

    let mut inspections = Vec::new();
    for link in graph.links.values() {
        if let Site::Op(op) = link.site
            && let kind @ OpKind::CustomCall(call) = &module[op].kind
            && kind.annotation() == Some(Annotation::Inspection)
        {
            let tiling = link.nodes.last().and_then(|&node| graph.tiling(node));
            inspections.push((call.clone(), tiling.map(|tiling| graph.meshes.sharding(&tiling.clone().closed()))));
        }
    }
    Ok(Boundary { parameters: of_ports(&graph.parameters), results: of_ports(&graph.results), inspections })
}

fn close_ports(module: &Module, entry: &mut Function, is_open: &dyn Fn(Port) -> bool) {
    let meshes = Meshes::of(module);
    let Some(mesh) = meshes.largest() else { return };
    let close = |ports: &mut Vec<Attributes>, values: &[ValueId], port: fn(usize) -> Port| {
        ports.resize(values.len(), Attributes::default());
        for (index, attributes) in ports.iter_mut().enumerate().filter(|&(index, _)| !is_open(port(index))) {
            let mut sharding = match attributes.get(Sharding::STATED) {
                Some(Attribute::Sharding(stated)) => Sharding::clone(stated),
                Some(_) => continue,
                None => meshes.sharding(&Tiling::open(mesh, rank(module.ty(values[index])))),
            };
            sharding.dimensions.iter_mut().for_each(|dimension| dimension.is_open = false);
            attributes.set(Sharding::STATED, Attribute::Sharding(Arc::new(sharding)));
        }
    };
    close(&mut entry.argument_attributes, &module[entry.body].arguments, Port::Parameter);
    close(&mut entry.result_attributes, &module[entry.body].results, Port::Result);
}

/// An array outside a program cannot be padded, and JAX has no name for a part of an axis. So a port keeps only the
/// axes that divide it, and of those that propagation added, only whole ones.
pub(crate) fn at_port(graph: &Graph, node: NodeId) -> Option<Sharding> {
    let mut tiling = graph.tiling(node)?.clone();
    let mesh = graph.meshes.get(tiling.mesh);
    for (cut, &size) in tiling.dimensions.iter_mut().zip(dims(&graph.nodes[node].ty)) {
        if size == tandem_ir::DYNAMIC {
            continue;
        }
        cut.spans = spans::prefix_while(&cut.spans, |span, shards| {
            let part = spans::major_part(span, gcd(size / shards, span.size));
            let can_be_named = !cut.is_open || part == mesh.whole_axis(part.axis);
            (part.size > 1 && can_be_named).then_some(part)
        });
    }
    Some(graph.meshes.sharding(&tiling.closed()))
}
