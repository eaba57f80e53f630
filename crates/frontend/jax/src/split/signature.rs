//! The `@main` of each half.

use rustc_hash::FxHashMap;
use tandem_ir::{Attribute, Attributes, Definition, Diagnostic, Function, Module, OpId, OpKind, Result, ValueId};

use super::form::MAIN;
use crate::attributes::{ALIAS, DONOR, MEMORY_KIND};

/// Makes a function the public `@main`, and the first. One that had that name gets another.
pub fn make_main(module: &mut Module, name: &str) -> Result<()> {
    let missing = || Diagnostic::invalid(format!("the split has no function @{name}"));
    let main = Function { name: MAIN.into(), public: true, ..module.function(name).ok_or_else(missing)?.clone() };
    let mut others: Vec<Function> = module.functions().iter().filter(|it| *it.name != *name).cloned().collect();
    if let Some(displaced) = others.iter_mut().find(|function| *function.name == *MAIN) {
        let names = (1..).map(|number| format!("{MAIN}_{number}"));
        displaced.name = names.into_iter().find(|name| module.function(name).is_none()).unwrap_or_default().into();
        for op in module.all_ops() {
            if let OpKind::Call { callee } = &mut module[op].kind
                && **callee == *MAIN
            {
                *callee = displaced.name.clone();
            }
        }
    }
    module.retain_functions(|_| false);
    [main].into_iter().chain(others).for_each(|function| module.add_function(function));
    Ok(())
}

/// Gives the device's arguments and results the shardings, names and donations of the program's, where they are the
/// same values.
pub fn inherit(host: &Module, launch: OpId, device: &mut Module) {
    let Some(program) = host.function(MAIN) else { return };
    let (ops, returned) = (host.all_ops(), &host[program.body].results);
    let joined = ops.iter().find(|&&op| host[op].kind == OpKind::Join).map_or(&[][..], |&join| &host[join].results);
    let mut reads = FxHashMap::<ValueId, usize>::default();
    let regions = ops.iter().flat_map(|&op| &host[op].regions).chain([&program.body]);
    for &value in ops.iter().flat_map(|&op| &host[op].operands).chain(regions.flat_map(|&region| &host[region].results))
    {
        *reads.entry(value).or_default() += 1;
    }

    let argument = |&operand: &ValueId| {
        let Definition::Argument(_, index) = host[operand].definition else { return Attributes::default() };
        let mut attributes = program.argument_attributes.get(index as usize).cloned().unwrap_or_default();
        // The results are numbered anew, so XLA chooses which one a donated buffer becomes.
        let donated = attributes.remove(ALIAS).or(attributes.remove(DONOR)).is_some();
        if donated && reads[&operand] == 1 {
            attributes.set(DONOR, Attribute::Bool(true));
        }
        attributes
    };
    let positions: FxHashMap<ValueId, usize> = returned.iter().copied().zip(0..).collect();
    let result =
        |value| positions.get(value).and_then(|&at| program.result_attributes.get(at)).cloned().unwrap_or_default();
    if let Some(main) = device.function_mut(MAIN) {
        main.argument_attributes = host[launch].operands.iter().map(argument).collect();
        main.result_attributes = joined.iter().map(result).collect();
    }

    for mut function in device.functions().to_vec() {
        for attributes in function.argument_attributes.iter_mut().chain(&mut function.result_attributes) {
            attributes.remove(MEMORY_KIND);
        }
        device.add_function(function);
    }
}
