//! A split for a device half that XLA runs, and that reaches a live host half through jaxlib's host callbacks.
//!
//! | Module | Job |
//! |---|---|
//! | `routes` | Takes what only the device touches out of the host half, so that it can stay on the device |
//! | `exchanges` | Turns the device's sends and receives into what jaxlib calls back for |

mod exchanges;
mod routes;

pub use exchanges::{Exchange, TICKET_STEP};
pub use routes::{Origin, Routes};
use tandem_ir::op::Annotation;
use tandem_ir::{Attribute, Diagnostic, Module, OpId, OpKind, Result, Split, Type};

use crate::attributes::{DONOR, LAYOUT, layout};
use crate::split::export::{remove_own_attributes, with_mains};
use crate::split::form::MAIN;

/// The custom calls that XLA has for a TPU alone.
const TPU_CALLS: [&str; 2] = ["LuDecomposition", "tpu_custom_call"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Cpu,
    Gpu,
    Tpu,
}

/// What the device half is written for.
pub struct Target {
    pub platform: Platform,
    /// Whether XLA may take the memory of the arguments that the program donates.
    pub donates: bool,
    /// The names of the caller's host functions, none of which the device half may call.
    pub bound: Vec<String>,
}

/// The device half for XLA. Its `@main` takes the run's ticket after the `parameters`.
pub struct Device {
    pub module: Module,
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
    /// The parameters whose memory XLA may take.
    pub donors: Vec<usize>,
    /// In the order of jaxlib's list of host callbacks.
    pub exchanges: Vec<Exchange>,
}

/// Gives the halves that tandem runs, of which the device's is empty, and all that XLA runs in its place.
pub fn hand_over(split: Split, target: &Target) -> Result<(Split, Routes, Device)> {
    let (Split { mut host, device: mut module }, launch) = with_mains(split)?;
    let routes = routes::shorten(&mut host, launch)?;
    host[launch].kind = OpKind::Launch { function: MAIN.into() };
    let mut device = module.empty_like();
    let nothing = device.new_region([]);
    device.define(MAIN, true, nothing);

    module.all_ops().into_iter().try_for_each(|op| adapt(&mut module, op, target))?;
    remove_own_attributes(&mut module);
    let donors = adapt_signature(&mut module, target);
    let body = &module[module.entry()?.body];
    let (parameters, results) = (module.types(&body.arguments), module.types(&body.results));
    let exchanges = exchanges::rewrite(&mut module, target.platform)?;
    module.name.get_or_insert_with(|| "device_half".into());
    Ok((Split { host, device }, routes, Device { module, parameters, results, donors, exchanges }))
}

/// Makes an op fit for the target, or refuses it.
fn adapt(module: &mut Module, op: OpId, target: &Target) -> Result<()> {
    let is_tpu = target.platform == Platform::Tpu;
    let refusal = |message: String, help: &str| Err(Diagnostic::unsupported(message).at(module.place(op)).help(help));
    match &module[op].kind {
        OpKind::Infeed { .. } | OpKind::Outfeed { .. } => {
            return refusal("with backend=\"xla\", nothing serves an infeed or an outfeed".into(), "use a callback");
        }
        OpKind::CustomCall(call) if target.bound.iter().any(|name| **name == *call.target) => {
            let message = format!("@{} is in the device half, where XLA cannot call a host function", call.target);
            return refusal(message, "mark the call as host work");
        }
        OpKind::CustomCall(call) if !is_tpu && TPU_CALLS.contains(&&*call.target) => {
            let message = format!("only a TPU has the custom call @{}, and JAX's backend is not one", call.target);
            return refusal(message, "export the program for that backend, or run it with backend=\"tpu\"");
        }
        // XLA would follow the address in it, which is one of the process that wrote the program.
        OpKind::CustomCall(call) if &*call.target == "CustomSPMDPartitioning" => {
            return refusal("a `custom_partitioning` cannot be loaded from text".into(), "use `tandem.jit`");
        }
        OpKind::CustomCall(call) if !is_tpu && &*call.target == "ApproxTopK" => {
            let attributes = &mut module[op].attributes;
            let config = attributes.get("mhlo.backend_config").and_then(Attribute::as_dictionary).cloned();
            let config = config.unwrap_or_default().with("is_fallback", Attribute::Bool(true));
            attributes.set("mhlo.backend_config", Attribute::Dictionary(config));
        }
        // XLA would turn some back into ops that only a TPU has.
        OpKind::Composite(composite) if !is_tpu => {
            module[op].kind = OpKind::Call { callee: composite.decomposition.clone() };
            module[op].attributes = Default::default();
        }
        // tandem has answered it, and its key would mean nothing to XLA.
        kind if kind.annotation() == Some(Annotation::Inspection) => {
            (module[op].kind, module[op].attributes) = (OpKind::Convert, Default::default());
        }
        _ => {}
    }
    Ok(())
}

/// Keeps the layouts that the program states, and gives the donors that remain.
fn adapt_signature(module: &mut Module, target: &Target) -> Vec<usize> {
    let main = module.function_mut(MAIN).expect("the half has been given one");
    for port in main.argument_attributes.iter_mut().chain(&mut main.result_attributes) {
        // The caller cannot ask which layout XLA has chosen, so the choice is the default.
        if layout(port).is_none() {
            port.remove(LAYOUT);
        }
        if !target.donates {
            port.remove(DONOR);
        }
    }
    let parameters = main.argument_attributes.iter().enumerate();
    parameters.filter_map(|(at, port)| port.get(DONOR).map(|_| at)).collect()
}
