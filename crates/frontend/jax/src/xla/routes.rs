//! Where each value comes from when arguments and results stay on the device.
//!
//! The host half has the program's signature, so it holds every argument that it launches the device with, and every
//! result that it joins. Here it loses those that it only passes on.

use rustc_hash::FxHashSet;
use tandem_ir::{Definition, Diagnostic, Module, OpId, OpKind, Result, ValueId};

use crate::attributes::layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An argument of the program.
    Argument(usize),
    /// An operand of the host's launch, or for a result, a result of the host half.
    Host(usize),
    /// A result of the device half.
    Device(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routes {
    /// The program's arguments that the host half takes.
    pub host_arguments: Vec<usize>,
    pub device_arguments: Vec<Origin>,
    /// The device's results that the host half joins.
    pub joined: Vec<usize>,
    pub results: Vec<Origin>,
    /// The layout that the program states for each result, in XLA's notation. One may have to be copied to get it.
    pub result_layouts: Vec<Option<String>>,
}

pub(super) fn shorten(host: &mut Module, launch: OpId) -> Result<Routes> {
    let mut main = host.entry()?.clone();
    let body = main.body;
    let joins: Vec<_> = host[body].ops.iter().copied().filter(|&op| host[op].kind == OpKind::Join).collect();
    let (&[join], true) = (&joins[..], host[body].ops.contains(&launch)) else {
        return Err(Diagnostic::unsupported("with backend=\"xla\", @main itself must launch and join the device")
            .at(host.place(launch))
            .help("move the launch and the join out of any loop, branch or call"));
    };

    let route = |values: &[ValueId]| {
        let mut own = Vec::new();
        let origin = |&value: &ValueId| match host[value].definition {
            Definition::Argument(_, at) => Origin::Argument(at as usize),
            Definition::Result(op, at) if op == join => Origin::Device(at as usize),
            Definition::Result(..) => {
                own.push(value);
                Origin::Host(own.len() - 1)
            }
        };
        let origins: Vec<_> = values.iter().map(origin).collect();
        (origins, own)
    };
    let (device_arguments, launched) = route(&host[launch].operands);
    let (results, returned) = route(&host[body].results);
    let stated = |at: usize| layout(main.result_attributes.get(at)?).map(String::from);
    let result_layouts = (0..results.len()).map(stated).collect();
    host[launch].operands = launched.into();
    (main.result_types, main.result_attributes) = (host.types(&returned), Vec::new());
    host[body].results = returned;

    let mut read = FxHashSet::<ValueId>::default();
    for op in host.all_ops() {
        read.extend(host[op].operands.iter().chain(host[op].regions.iter().flat_map(|&region| &host[region].results)));
    }
    let those_read = |values: &[ValueId]| -> (Vec<usize>, Vec<ValueId>) {
        values.iter().copied().enumerate().filter(|(_, value)| read.contains(value)).unzip()
    };
    let (host_arguments, arguments) = those_read(&host[body].arguments);
    let (joined, joined_values) = those_read(&host[join].results);
    host.set_arguments(body, arguments);
    host.set_results(join, &joined_values);
    main.argument_attributes =
        host_arguments.iter().filter_map(|&at| main.argument_attributes.get(at).cloned()).collect();
    host.add_function(main);
    Ok(Routes { host_arguments, device_arguments, joined, results, result_layouts })
}
