//! What JAX expects of a compiled program's arguments and results: their shardings, memories, layouts and donation.

use tandem_ir::op::{Mesh, Sharding};
use tandem_ir::{Attribute, Attributes, Definition, Diagnostic, Module, OpKind, Result, Shape, Type, ValueId};

use crate::tokens::{Gap, Gaps};

/// The entry function as JAX wrote it, with its tokens.
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
}

/// One parameter or result.
pub struct Port {
    pub ty: Type,
    /// `None` if every device has the whole.
    pub tiling: Option<Tiling>,
    pub memory_kind: Option<String>,
    /// In XLA's notation. `None` leaves it to the compiler.
    pub layout: Option<String>,
    pub donation: Option<Donation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Donation {
    /// To the result with this index.
    To(usize),
    /// To whichever result can use it.
    ToAny,
}

/// How an array is cut into tiles over the devices of a mesh.
#[derive(Clone)]
pub struct Tiling {
    mesh: Mesh,
    /// For each dimension, the indices of the mesh's axes that divide it, major first.
    dimensions: Vec<Vec<usize>>,
}

impl Tiling {
    fn new(module: &Module, sharding: &Sharding, ty: &Type) -> Result<Option<Self>> {
        let invalid = |problem: &str| Diagnostic::invalid(format!("the sharding {} of {ty} {problem}", sharding.text));
        let mesh = module.meshes().find(|mesh| mesh.name == sharding.mesh).ok_or_else(|| invalid("names no mesh"))?;
        if sharding.unreduced.iter().any(|axis| mesh.axis_size(axis) != Some(1)) {
            return Err(Diagnostic::unsupported(format!("an argument or a result is unreduced: {}", sharding.text))
                .help("take the sum inside the program, by leaving `unreduced` out of its PartitionSpec"));
        }
        if sharding.dimensions.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let index = |axis| mesh.axes.iter().position(|(name, _)| name == axis);
        let dimensions: Option<Vec<Vec<_>>> =
            sharding.dimensions.iter().map(|axes| axes.iter().map(index).collect()).collect();
        let dimensions = dimensions.ok_or_else(|| invalid("names an axis that its mesh lacks"))?;
        if Some(dimensions.len()) != ty.dims().map(<[_]>::len) {
            return Err(invalid("has another rank"));
        }
        Ok(Some(Self { mesh: mesh.clone(), dimensions }))
    }

    pub fn devices(&self) -> usize {
        self.mesh.devices()
    }

    /// How many tiles lie along each dimension.
    pub fn tiles(&self) -> Shape {
        self.dimensions.iter().map(|axes| axes.iter().map(|&axis| self.mesh.axes[axis].1).product()).collect()
    }

    /// The position of a device's tile along each dimension.
    pub fn tile_of(&self, device: usize) -> Shape {
        let Mesh { axes, device_ids, .. } = &self.mesh;
        let in_mesh = device_ids.iter().position(|&id| id == device as i64).unwrap_or(device);
        let along =
            |axis: usize| in_mesh / axes[axis + 1..].iter().map(|(_, size)| size).product::<usize>() % axes[axis].1;
        let position =
            |dividers: &Vec<usize>| dividers.iter().fold(0, |major, &axis| major * axes[axis].1 + along(axis));
        self.dimensions.iter().map(position).collect()
    }
}

/// Reads a module that has been through [`import`](crate::import).
///
/// A result that JAX leaves open gets the sharding that the op which makes it states, or that of the argument which it
/// is or which is donated to it. Any other is replicated.
pub fn signature(module: &Module) -> Result<Signature> {
    let entry = module.entry()?;
    let body = &module[entry.body];
    let gaps = Gaps::take(&mut entry.attributes.clone()).unwrap_or_default();
    let at_entry = |error: Diagnostic| error.at(module.source.place(entry.location));
    let parameters = ports(module, &body.arguments, &entry.argument_attributes).map_err(at_entry)?;
    let mut results = ports(module, &body.results, &entry.result_attributes).map_err(at_entry)?;

    let is_open = |at: usize| entry.result_attributes.get(at).is_none_or(|it| it.get(SHARDING).is_none());
    for (at, result) in results.iter_mut().enumerate().filter(|&(at, _)| is_open(at)) {
        result.tiling = made_with(module, body.results[at], &parameters).map_err(at_entry)?;
    }
    let (parameters, mut results) = (with_tokens(parameters, &gaps.inputs), with_tokens(results, &gaps.outputs));
    for parameter in &parameters {
        if let Some(Donation::To(at)) = parameter.donation
            && is_open(at.saturating_sub(gaps.outputs.len()))
            && let Some(result) = results.get_mut(at).filter(|result| result.ty == parameter.ty)
        {
            result.tiling.clone_from(&parameter.tiling);
        }
    }
    Ok(Signature { name: module.name.as_deref().unwrap_or(&entry.name).into(), parameters, results })
}

const SHARDING: &str = "sdy.sharding";

fn ports(module: &Module, values: &[ValueId], attributes: &[Attributes]) -> Result<Vec<Port>> {
    let none = Attributes::default();
    let attributes = attributes.iter().chain(std::iter::repeat(&none));
    values.iter().zip(attributes).map(|(&value, attributes)| port(module, module.ty(value), attributes)).collect()
}

fn port(module: &Module, ty: &Type, attributes: &Attributes) -> Result<Port> {
    let text = |name| attributes.get(name).and_then(Attribute::as_str);
    if let Some(sharding) = text("mhlo.sharding").filter(|sharding| *sharding != "{replicated}") {
        return Err(Diagnostic::unsupported(format!(
            "the sharding {sharding} is in GSPMD's form, and tandem reads Shardy's"
        ))
        .help("leave jax_use_shardy_partitioner on"));
    }
    let donation = match attributes.get("tf.aliasing_output").and_then(Attribute::as_integer) {
        Some(result) => Some(Donation::To(result as usize)),
        None => attributes.get("jax.buffer_donor").map(|_| Donation::ToAny),
    };
    Ok(Port {
        ty: ty.clone(),
        tiling: attributes.get(SHARDING).map_or(Ok(None), |sharding| tiling(module, sharding, ty))?,
        memory_kind: text("mhlo.memory_kind").map(String::from),
        layout: text("mhlo.layout_mode").filter(|mode| !matches!(*mode, "auto" | "default")).map(String::from),
        donation,
    })
}

fn tiling(module: &Module, sharding: &Attribute, ty: &Type) -> Result<Option<Tiling>> {
    Tiling::new(module, &tandem_syntax::sharding(sharding)?, ty)
}

/// The tiling that the text gives a value where it is made.
fn made_with(module: &Module, value: ValueId, parameters: &[Port]) -> Result<Option<Tiling>> {
    let (op, index) = match module[value].definition {
        Definition::Argument(region, index) if region == module.entry()?.body => {
            return Ok(parameters[index as usize].tiling.clone());
        }
        Definition::Argument(..) => return Ok(None),
        Definition::Result(op, index) => (&module[op], index as usize),
    };
    match &op.kind {
        OpKind::Cluster { .. } => made_with(module, module[op.regions[0]].results[index], parameters),
        OpKind::Call { .. } => match op.kind.callee().and_then(|name| module.function(name)) {
            Some(callee) => made_with(module, module[callee.body].results[index], parameters),
            None => Ok(None),
        },
        OpKind::ManualComputation(manual) => Tiling::new(module, &manual.out_shardings[index], module.ty(value)),
        OpKind::Opaque(opaque) => {
            opaque.properties.get("sharding").map_or(Ok(None), |sharding| tiling(module, sharding, module.ty(value)))
        }
        _ => Ok(None),
    }
}

fn with_tokens(mut ports: Vec<Port>, tokens: &[Gap]) -> Vec<Port> {
    for &(at, _) in tokens {
        let token = Port { ty: Type::token(), tiling: None, memory_kind: None, layout: None, donation: None };
        ports.insert(at.min(ports.len()), token);
    }
    ports
}
