//! What JAX expects of a compiled program's arguments and results: their shardings, memories, layouts and donation.

use tandem_ir::op::{Mesh, Sharding, Span};
use tandem_ir::{Attribute, Attributes, Diagnostic, Module, Result, Shape, Type, ValueId};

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
    /// For each dimension, what divides it, major first.
    dimensions: Vec<Vec<Span>>,
}

impl Tiling {
    fn new(module: &Module, sharding: &Sharding, ty: &Type) -> Result<Option<Self>> {
        let mesh = sharding.check(module, ty).map_err(Diagnostic::invalid)?;
        let spans = |axes| mesh.spans(axes).map_err(Diagnostic::invalid);
        if Span::shards(&spans(&sharding.unreduced)?) > 1 {
            return Err(Diagnostic::unsupported(format!("an argument or a result, {ty}, is unreduced"))
                .help("take the sum inside the program, by leaving `unreduced` out of its PartitionSpec"));
        }
        let dimensions = sharding.dimensions.iter().map(|it| spans(&it.axes)).collect::<Result<Vec<_>>>()?;
        let is_cut = dimensions.iter().any(|spans| Span::shards(spans) > 1);
        Ok(is_cut.then(|| Self { mesh: mesh.clone(), dimensions }))
    }

    pub fn devices(&self) -> usize {
        self.mesh.devices()
    }

    /// How many tiles lie along each dimension.
    pub fn tiles(&self) -> Shape {
        self.dimensions.iter().map(|spans| Span::shards(spans)).collect()
    }

    /// The position of a device's tile along each dimension.
    pub fn tile_of(&self, device: usize) -> Shape {
        let place = self.mesh.place_of(device);
        self.dimensions.iter().map(|spans| Span::shard(spans, place)).collect()
    }
}

/// Reads a module that has been through [`import`](crate::import), given the shardings of its parameters and results.
pub fn signature(module: &Module, parameters: &[Option<Sharding>], results: &[Option<Sharding>]) -> Result<Signature> {
    let entry = module.entry()?;
    let body = &module[entry.body];
    let gaps = Gaps::take(&mut entry.attributes.clone()).unwrap_or_default();
    let at_entry = |error: Diagnostic| error.at(module.source.place(entry.location));
    let parameters = ports(module, &body.arguments, &entry.argument_attributes, parameters).map_err(at_entry)?;
    let results = ports(module, &body.results, &entry.result_attributes, results).map_err(at_entry)?;
    Ok(Signature {
        name: module.name.as_deref().unwrap_or(&entry.name).into(),
        parameters: with_tokens(parameters, &gaps.inputs),
        results: with_tokens(results, &gaps.outputs),
    })
}

fn ports(
    module: &Module,
    values: &[ValueId],
    attributes: &[Attributes],
    shardings: &[Option<Sharding>],
) -> Result<Vec<Port>> {
    let none = Attributes::default();
    let port_at = |(at, &value): (usize, &ValueId)| {
        let sharding = shardings.get(at).and_then(Option::as_ref);
        port(module, module.ty(value), attributes.get(at).unwrap_or(&none), sharding)
    };
    values.iter().enumerate().map(port_at).collect()
}

fn port(module: &Module, ty: &Type, attributes: &Attributes, sharding: Option<&Sharding>) -> Result<Port> {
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
        tiling: sharding.map_or(Ok(None), |sharding| Tiling::new(module, sharding, ty))?,
        memory_kind: text("mhlo.memory_kind").map(String::from),
        layout: text("mhlo.layout_mode").filter(|mode| !matches!(*mode, "auto" | "default")).map(String::from),
        donation,
    })
}

fn with_tokens(mut ports: Vec<Port>, tokens: &[Gap]) -> Vec<Port> {
    for &(at, _) in tokens {
        let token = Port { ty: Type::token(), tiling: None, memory_kind: None, layout: None, donation: None };
        ports.insert(at.min(ports.len()), token);
    }
    ports
}
