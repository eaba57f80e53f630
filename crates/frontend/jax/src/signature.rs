//! What JAX expects of a compiled program's arguments and results: their shardings, memories, layouts and donation.

use std::sync::Arc;

use tandem_ir::op::{CustomCall, Mesh, Sharding, Span};
use tandem_ir::{Attribute, Attributes, Diagnostic, Module, Result, Shape, Type, ValueId};

use crate::attributes::{ALIAS, DONOR, MEMORY_KIND, layout};
use crate::tokens::{Gap, Gaps};

/// The entry function as JAX wrote it, with its tokens.
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Port>,
    pub results: Vec<Port>,
    pub inspections: Vec<Inspection>,
}

/// What propagation found. `None` says that every device has the whole.
pub struct Found<'a> {
    pub parameters: &'a [Option<Sharding>],
    pub results: &'a [Option<Sharding>],
    pub inspections: &'a [(Arc<CustomCall>, Option<Sharding>)],
}

/// A call that asks for the sharding of a value, with the answer.
pub struct Inspection {
    pub key: String,
    pub tiling: Option<Tiling>,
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
    unreduced: Vec<Span>,
}

impl Tiling {
    fn new(module: &Module, sharding: Option<&Sharding>) -> Result<Option<Self>> {
        let Some((sharding, mesh)) = sharding.and_then(|it| Some((it, module.mesh(&it.mesh)?))) else {
            return Ok(None);
        };
        let spans = |axes| mesh.spans(axes).map_err(Diagnostic::invalid);
        let dimensions = sharding.dimensions.iter().map(|it| spans(&it.axes)).collect::<Result<Vec<_>>>()?;
        let unreduced = spans(&sharding.unreduced)?;
        let is_shared_out = dimensions.iter().chain([&unreduced]).any(|spans| Span::shards(spans) > 1);
        Ok(is_shared_out.then(|| Self { mesh: mesh.clone(), dimensions, unreduced }))
    }

    /// How many terms add up to the array. It is 1 unless the array is unreduced.
    pub fn terms(&self) -> usize {
        Span::shards(&self.unreduced)
    }

    pub fn term_of(&self, device: usize) -> usize {
        Span::shard(&self.unreduced, self.mesh.place_of(device))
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

/// Reads a module that has been through [`import`](crate::import).
pub fn signature(module: &Module, found: &Found) -> Result<Signature> {
    let entry = module.entry()?;
    let body = &module[entry.body];
    let gaps = Gaps::take(&mut entry.attributes.clone()).unwrap_or_default();
    let at_entry = |error: Diagnostic| error.at(module.source.place(entry.location));
    let parameters = ports(module, &body.arguments, &entry.argument_attributes, found.parameters).map_err(at_entry)?;
    let results = ports(module, &body.results, &entry.result_attributes, found.results).map_err(at_entry)?;
    let inspection = |(call, sharding): &(Arc<CustomCall>, Option<Sharding>)| {
        let key = call.backend_config.as_ref().and_then(Attribute::as_str).unwrap_or_default();
        Ok(Inspection { key: key.into(), tiling: Tiling::new(module, sharding.as_ref())? })
    };
    Ok(Signature {
        name: module.name.as_deref().unwrap_or(&entry.name).into(),
        parameters: with_tokens(parameters, &gaps.inputs),
        results: with_tokens(results, &gaps.outputs),
        inspections: found.inspections.iter().map(inspection).collect::<Result<_>>()?,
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
    let donation = match attributes.get(ALIAS).and_then(Attribute::as_integer) {
        Some(result) => Some(Donation::To(result as usize)),
        None => attributes.get(DONOR).map(|_| Donation::ToAny),
    };
    Ok(Port {
        ty: ty.clone(),
        tiling: Tiling::new(module, sharding)?,
        memory_kind: text(MEMORY_KIND).map(String::from),
        layout: layout(attributes).map(String::from),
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
