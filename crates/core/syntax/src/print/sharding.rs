//! Shardy's attributes as text.

use tandem_ir::op::{AxisRef, DimensionSharding, Factor, FactorRole, Sharding, ShardingRule, TensorFactors};

use super::attributes::{number, separated, string, symbol};

/// The lists of factors in a rule, in their order. The one without a role has those that are blocked.
pub const ROLES: [(&str, Option<FactorRole>); 4] = [
    ("reduction", Some(FactorRole::Reduction)),
    ("need_replication", Some(FactorRole::NeedReplication)),
    ("permutation", Some(FactorRole::Permutation)),
    ("blocked_propagation", None),
];

/// `i` to `z`, and then `z_1`, `z_2` and so on.
pub fn factor_name(index: usize) -> String {
    const LAST_LETTER: usize = (b'z' - b'i') as usize;
    match index {
        0..=LAST_LETTER => char::from(b'i' + index as u8).into(),
        _ => format!("z_{}", index - LAST_LETTER),
    }
}

pub fn shardings(out: &mut String, shardings: &[Sharding]) {
    out.push('[');
    separated(out, shardings, sharding);
    out.push(']');
}

pub fn sharding(out: &mut String, sharding: &Sharding) {
    out.push('<');
    symbol(out, &sharding.mesh);
    out.push_str(", [");
    separated(out, &sharding.dimensions, dimension);
    out.push(']');
    for (keyword, axes) in [("replicated", &sharding.replicated), ("unreduced", &sharding.unreduced)] {
        if !axes.is_empty() {
            out.extend([", ", keyword, "={"]);
            separated(out, axes, axis);
            out.push('}');
        }
    }
    out.push('>');
}

fn dimension(out: &mut String, dimension: &DimensionSharding) {
    out.push('{');
    separated(out, &dimension.axes, axis);
    if dimension.is_open {
        out.push_str(if dimension.axes.is_empty() { "?" } else { ", ?" });
    }
    out.push('}');
    if let Some(priority) = dimension.priority {
        out.push('p');
        number(out, priority);
    }
}

fn axis(out: &mut String, axis: &AxisRef) {
    string(out, axis.name.as_bytes());
    if let Some(part) = axis.part {
        out.push_str(&format!(":({}){}", part.pre_size, part.size));
    }
}

pub fn rule(out: &mut String, rule: &ShardingRule) {
    let (operands, results) = rule.tensors.split_at(rule.operand_count);
    for (opening, tensors) in [("<(", operands), ("->(", results)] {
        out.push_str(opening);
        separated(out, tensors, tensor_factors);
        out.push(')');
    }
    let factors = || rule.factors.iter().enumerate();
    if !rule.factors.is_empty() {
        out.push_str(" {");
        separated(out, factors(), |out, (index, it)| out.push_str(&format!("{}={}", factor_name(index), it.size)));
        out.push('}');
    }
    for (keyword, role) in ROLES {
        let is_listed = |factor: &Factor| role.map_or(factor.is_blocked, |role| factor.role == role);
        let names: Vec<_> = factors().filter(|(_, it)| is_listed(it)).map(|(index, _)| factor_name(index)).collect();
        if !names.is_empty() {
            out.extend([" ", keyword, "={", &names.join(", "), "}"]);
        }
    }
    out.push_str(if rule.is_custom { ", custom>" } else { ">" });
}

fn tensor_factors(out: &mut String, tensor: &TensorFactors) {
    out.push('[');
    separated(out, tensor, |out, factors| out.extend(factors.iter().map(|&index| factor_name(index))));
    out.push(']');
}
