//! Finds the converter's way of setting one item of a list, which every recurrent layer does on every step:
//!
//! ```text
//! concatenation(list[:i], item[None], list[i + 1:])
//! ```
//!
//! Those slices have shapes that depend on `i`, and copy the whole list. A scatter has fixed shapes, and works in place.

use std::sync::Arc;

use tandem_ir::op::Opaque;
use tandem_ir::{
    Attribute, Attributes, Builder, ElementType, Module, Op, OpId, OpKind, RegionId, Traits, Type, ValueId,
};

pub(super) fn region(module: &mut Module, id: RegionId) {
    let mut ops = Vec::new();
    for op in std::mem::take(&mut module[id].ops) {
        module[op].regions.clone().into_iter().for_each(|inner| region(module, inner));
        if let Some([list, index, item]) = update(module, op) {
            let location = module[op].location;
            let mut builder = Builder::new(module, location);
            let indices = builder.value(OpKind::Reshape, &[index], Type::tensor(ElementType::I32, &[1, 1]));
            ops.append(&mut builder.ops);
            // Like the slices, it fails on an index that is out of range.
            let traits = Traits { can_fail: true, ..Traits::PURE };
            let scatter = Opaque { name: "tf.TensorScatterUpdate".into(), properties: Attributes::default(), traits };
            let op = &mut module[op];
            (op.kind, op.attributes) = (OpKind::Opaque(Arc::new(scatter)), Attributes::default());
            op.operands = [list, indices, item][..].into();
        }
        ops.push(op);
    }
    module[id].ops = ops;
}

/// The list, the index and the item, if this op is such a concatenation.
fn update(module: &Module, op: OpId) -> Option<[ValueId; 3]> {
    let (&[joined], &[before, item, after]) = (&module[op].results[..], &module[op].operands[..]) else { return None };
    let concatenation = along_first_axis(module, joined)?;
    let ([list, first_start, first_size], [same_list, second_start, second_size]) =
        (operands(module, before, "tfl.slice")?, operands(module, after, "tfl.slice")?);
    let (index, next) = (leading(module, first_size, -1)?, leading(module, second_start, 0)?);
    let [counter, step] = operands(module, next, "tfl.add")?;
    let is_split_around_index = list == same_list
        && is_all(module, first_start, 0)
        && is_all(module, second_size, -1)
        && counter == index
        && is_all(module, step, 1);
    let quantization = concatenation.attributes.quantization(0);
    let keeps_scale = (1..4).all(|at| concatenation.attributes.quantization(at) == quantization);
    let is_one_item = module.ty(item).dims()?.first() == Some(&1);
    let is_scalar = *module.ty(index) == Type::tensor(ElementType::I32, &[]);
    (is_split_around_index && keeps_scale && is_one_item && is_scalar).then_some([list, index, item])
}

/// The op of this name that makes a value, unless it also applies an activation.
fn maker<'m>(module: &'m Module, value: ValueId, name: &str) -> Option<&'m Op> {
    let op = &module[module.producer(value)?];
    let activation = op.attributes.get("fused_activation_function").and_then(Attribute::as_str);
    (op.kind.name() == name && matches!(activation, None | Some("NONE"))).then_some(op)
}

fn operands<const N: usize>(module: &Module, value: ValueId, name: &str) -> Option<[ValueId; N]> {
    maker(module, value, name)?.operands[..].try_into().ok()
}

fn along_first_axis(module: &Module, value: ValueId) -> Option<&Op> {
    let op = maker(module, value, "tfl.concatenation")?;
    (op.attributes.get("axis")?.as_integer()? == 0).then_some(op)
}

fn is_all(module: &Module, value: ValueId, number: i128) -> bool {
    let integers = module.constant(value).map(|literal| &literal.data).filter(|data| data.element().is_integer());
    integers.is_some_and(|data| (0..data.len()).all(|at| data.integer(at) == number))
}

/// The scalar that a vector starts with, if all its other elements are this constant.
fn leading(module: &Module, vector: ValueId, others: i128) -> Option<ValueId> {
    let first = match along_first_axis(module, vector).map(|op| &op.operands[..]) {
        Some(&[first, rest]) if is_all(module, rest, others) => first,
        Some(_) => return None,
        None => vector,
    };
    ["tfl.reshape", "tfl.expand_dims"].iter().find_map(|name| maker(module, first, name)?.operands.first().copied())
}
