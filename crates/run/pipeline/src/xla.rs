//! A program made ready for a device half that XLA runs. Only its host half is compiled here.

use tandem_driver::external::Port;
use tandem_ir::{Diagnostic, Result, Side, Symbol, Tensor, Type};
use tandem_jax::xla::hand_over;
pub use tandem_jax::xla::{Exchange, Origin, Platform, Routes, TICKET_STEP, Target};
use tandem_machine::{ChannelId, Plan};

use crate::executable::prepare;
use crate::program::Dialect;
use crate::{Options, Parameter, Prepared, Program};

/// Shared by any number of runs, on any threads.
pub struct XlaSplit {
    /// Of the whole program.
    pub parameters: Vec<Parameter>,
    pub routes: Routes,
    pub host: Prepared,
    /// The module for XLA, which takes the run's ticket after the `device_parameters`.
    pub text: String,
    pub devices: usize,
    /// The axes of the mesh that has all the devices, if there is one.
    pub axes: Vec<(Symbol, usize)>,
    pub device_parameters: Vec<Type>,
    pub device_results: Vec<Type>,
    /// The device's parameters whose memory XLA may take.
    pub donors: Vec<usize>,
    pub exchanges: Vec<Exchange>,
    /// For each exchange, the keys that it sends and those that it receives.
    channels: Vec<[Vec<ChannelId>; 2]>,
}

fn refusal(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::unsupported(format!("backend=\"xla\" cannot run {what}")).help("use backend=\"cpu\" or \"tpu\"")
}

fn require_arrays<'t>(mut types: impl Iterator<Item = &'t Type>) -> Result<()> {
    match types.find(|ty| ty.element().is_none() || ty.static_dims().is_none()) {
        Some(ty) => Err(refusal(format!("a program that passes {ty}, which is not an array of a fixed shape"))),
        None => Ok(()),
    }
}

impl XlaSplit {
    pub fn new(program: Program, options: &Options, target: &Target) -> Result<Self> {
        if program.dialect == Dialect::TensorFlow {
            return Err(refusal("a TensorFlow program"));
        } else if crate::replicas::count(&program.halves.host)?.is_some() {
            return Err(refusal("a program with `mhlo.num_replicas` above 1"));
        }
        let parameters = program.parameters()?;
        require_arrays(parameters.iter().map(|parameter| &parameter.ty))?;
        let split = program.split(options)?;
        split.check()?;
        let (halves, routes, device) = hand_over(split.halves, target)?;
        let crossing = device.exchanges.iter().flat_map(|exchange| exchange.sent.iter().chain(&exchange.received));
        require_arrays(device.parameters.iter().chain(&device.results).chain(crossing))?;

        let host = prepare(halves, options, &[Side::Host])?;
        let ids = |keys: &[Symbol], to: Side| -> Result<Vec<_>> {
            let missing = |key| Diagnostic::failed(format!("the host half never uses the key `{key}`"));
            keys.iter().map(|key| host.plan.channel_id(key, to).ok_or_else(|| missing(key))).collect()
        };
        let both = |it: &Exchange| Ok([ids(&it.sent_keys, Side::Host)?, ids(&it.received_keys, Side::Device)?]);
        let channels = device.exchanges.iter().map(both).collect::<Result<_>>()?;
        let devices = tandem_jax::attributes::partitions(&device.module);
        if host.plan.devices() > devices {
            return Err(refusal("a mesh of more devices than `mhlo.num_partitions` states"));
        }
        let mesh = device.module.meshes().find(|mesh| !mesh.axes.is_empty() && mesh.devices() == devices);
        Ok(Self {
            parameters,
            routes,
            host,
            text: tandem_syntax::print(&device.module),
            devices,
            axes: mesh.map(|mesh| mesh.axes.clone()).unwrap_or_default(),
            device_parameters: device.parameters,
            device_results: device.results,
            donors: device.donors,
            exchanges: device.exchanges,
            channels,
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.host.plan
    }

    /// Serves one callback of a device: takes the tensors of [`Exchange::sent`], and gives those that it receives.
    pub fn exchange(&self, port: &Port, index: usize, device: u32, sent: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let ([sends, receives], replica) = (&self.channels[index], self.exchanges[index].is_sharded.then_some(device));
        let mut sent = sent.into_iter();
        for &channel in sends {
            let tensor = |ty: &Type| match ty.count() {
                Some(0) => Some(Tensor::zeros(ty.element()?, ty.dims()?)),
                _ => sent.next(),
            };
            port.send(channel, replica, self.plan().channels()[channel.0].types.iter().filter_map(tensor).collect())?;
        }
        let mut received = Vec::new();
        for &channel in receives {
            received.extend(port.receive(channel, replica)?.into_iter().filter(|tensor| !tensor.bytes().is_empty()));
        }
        Ok(received)
    }
}
