//! Hash tables, as Keras's lookup layers use them. A table is a tensor of strings: a row of a key and its value for each
//! entry, with a number as its bytes.

use rustc_hash::FxHashMap;
use tandem_ir::ElementType::{self, I64};
use tandem_ir::{Diagnostic, Result, Tensor, Type};

use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule, one};

pub(super) const RULES: &[Rule] =
    &[one("tfl.hashtable_find", find), one("tfl.hashtable_import", import), one("tfl.hashtable_size", size)];

fn item(tensor: &Tensor, at: usize) -> &[u8] {
    match tensor.element() {
        ElementType::String => &tensor.strings()[at],
        element => &tensor.bytes()[at * element.size()..][..element.size()],
    }
}

/// The interpreter gives a vector of one, though the converter may declare a scalar.
fn size(op: Call) -> Outcome<Val> {
    let size = op.out.sizes(I64, &[op.arg()?.size(0)]);
    Ok(if op.results.first().and_then(Type::dims) == Some(&[]) { size.reshape(&[]) } else { size })
}

fn import(op: Call) -> Outcome<Val> {
    let [keys, values] = op.args()?;
    let dims = [values.shaped(&keys.dims())?.count(), 2];
    let rows = move |inputs: &[Tensor]| {
        let items = (0..dims[0]).flat_map(|at| [item(&inputs[0], at).to_vec(), item(&inputs[1], at).to_vec()]);
        Ok(vec![Tensor::from_strings(&dims, items.collect())])
    };
    Ok(op.out.kernel("tfl.hashtable_import", op.operands, vec![Type::tensor(ElementType::String, &dims)], rows)[0])
}

fn find(op: Call) -> Outcome<Val> {
    let [table, keys, missing] = op.args()?;
    table.text()?.shaped(&[table.size(0), 2])?;
    let types = vec![Type::tensor(missing.element(), &keys.dims())];
    let operands = [table, keys, missing.flatten().narrow(0, 0, 1)];
    Ok(op.out.kernel("tfl.hashtable_find", &operands, types, |inputs| Ok(vec![look_up(inputs)?]))[0])
}

/// Of equal keys, the first counts.
fn look_up(inputs: &[Tensor]) -> Result<Tensor> {
    let (rows, keys, missing) = (inputs[0].strings().as_chunks().0, &inputs[1], &inputs[2]);
    let table: FxHashMap<&[u8], &[u8]> = rows.iter().rev().map(|[key, value]| (&key[..], &value[..])).collect();
    let found: Vec<_> =
        (0..keys.len()).map(|at| table.get(item(keys, at)).copied().unwrap_or(item(missing, 0))).collect();
    match missing.element() {
        ElementType::String => Ok(Tensor::from_strings(keys.shape(), found.into_iter().map(Vec::from).collect())),
        element if found.iter().all(|value| value.len() == element.size()) && element != ElementType::Bool => {
            Ok(Tensor::from_raw(element, keys.shape(), &found.concat()))
        }
        element => Err(Diagnostic::failed(format!("the table does not hold values of type {element}"))),
    }
}
