//! Runs a StableHLO module of several replicas as `pmap` does: arguments and results gain a leading axis.

use tandem_ir::op::Slice;
use tandem_ir::{Attribute, Builder, Diagnostic, Module, OpKind, Result, Shape, Type, ValueId, limits};

const REPLICAS: &str = "mhlo.num_replicas";

/// How many replicas the module asks for, if more than one.
pub(crate) fn count(host: &Module) -> Result<Option<usize>> {
    match host.attributes.get(REPLICAS).and_then(Attribute::as_integer).filter(|&count| count > 1) {
        Some(count) if count as usize > limits::REPLICAS => {
            Err(Diagnostic::limit(format!("`{REPLICAS}` is {count}, and the limit is {}", limits::REPLICAS)))
        }
        count => Ok(count.map(|count| count as usize)),
    }
}

/// The type that holds one value of `ty` for each replica.
pub(crate) fn stacked(host: &Module, ty: &Type, replicas: usize) -> Result<Type> {
    match (ty.element(), ty.static_dims()) {
        (Some(element), Some(dims)) => Ok(Type::tensor(element, &[&[replicas], dims].concat())),
        _ => Err(Diagnostic::unsupported(format!("a program with {replicas} replicas cannot take or return {ty}"))
            .at(host.source.place(host.entry()?.location))
            .help("give its arguments and results static shapes")),
    }
}

/// Makes the entry function run its body once for each replica.
pub(crate) fn replicate(host: &mut Module) -> Result<()> {
    let Some(replicas) = count(host)? else { return Ok(()) };
    let mut entry = host.entry()?.clone();
    let all_stacked = |values: &[ValueId]| -> Result<Vec<_>> {
        values.iter().map(|&value| stacked(host, host.ty(value), replicas)).collect()
    };
    let own = entry.body;
    let (argument_types, result_types) = (all_stacked(&host[own].arguments)?, all_stacked(&host[own].results)?);
    let each_result = host[own].results.iter().flat_map(|&value| vec![host.ty(value).clone(); replicas]).collect();

    entry.body = Builder::new(host, entry.location).region(argument_types, |builder, arguments| {
        let pairs = arguments.iter().flat_map(|&argument| (0..replicas).map(move |replica| (argument, replica)));
        let operands: Vec<_> = pairs.map(|(argument, replica)| row(builder, argument, replica)).collect();
        let results = builder.op(OpKind::Replicate { replicas }, &operands, each_result, &[own]);
        results.chunks(replicas).map(|rows| stack(builder, rows)).collect()
    });
    entry.result_types = result_types;
    host.add_function(entry);
    host.attributes.remove(REPLICAS);
    Ok(())
}

fn row(builder: &mut Builder, whole: ValueId, index: usize) -> ValueId {
    let dims = builder.dims(whole);
    let (mut start_indices, mut limit_indices) = (Shape::from_elem(0, dims.len()), dims.clone());
    (start_indices[0], limit_indices[0]) = (index, index + 1);
    let row = builder.slice(whole, Slice { start_indices, limit_indices, strides: Shape::from_elem(1, dims.len()) });
    builder.reshape(row, &dims[1..])
}

fn stack(builder: &mut Builder, rows: &[ValueId]) -> ValueId {
    let dims = [&[1], &builder.dims(rows[0])[..]].concat();
    let rows: Vec<_> = rows.iter().map(|&row| builder.reshape(row, &dims)).collect();
    builder.concatenate(&rows, 0)
}
