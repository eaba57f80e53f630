//! Finds what to do for a TensorFlow op: apply its rule to tensors, or one of the special cases that need the walk.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tandem_ir::{Diagnostic, Module, OpId, OpKind, Result};

use super::value::{Tree, Value};
use super::{Walker, call_module, collectives, host, lists, resources};
use crate::tf::{self, Rule, Site, invalid};
use crate::tflite;

/// An op whose operands need not be tensors.
pub(super) struct Use<'u> {
    pub id: OpId,
    pub site: Site,
    pub operands: &'u [Value],
}

impl Use<'_> {
    pub fn operand(&self, index: usize) -> Result<&Value> {
        let found = self.operands.len();
        self.operands.get(index).map_or_else(|| invalid(format!("expected more than {found} operands")), Ok)
    }
}

type Handler = fn(&mut Walker, &Use) -> Result<Vec<Value>>;
pub(super) type Special = (&'static str, Handler);

const IDENTITIES: &[Special] = &[
    ("DeepCopy", identity),
    ("GuaranteeConst", identity),
    ("Identity", identity),
    ("IdentityN", identity),
    ("NoOp", |_, _| Ok(Vec::new())),
    ("PlaceholderWithDefault", identity),
    ("PreventGradient", identity),
    ("Snapshot", identity),
    ("StopGradient", identity),
    ("XlaOptimizationBarrier", identity),
    ("XlaSharding", identity),
];

/// What the bridge leaves for its later passes. Nothing reads these once a split has been imported.
const PLACEHOLDERS: &[&str] =
    &["TPUCompilationResult", "_TPUDeviceOrdinalPlaceholder", "_XlaCompileMlirPlaceholderProgramKey"];

const FAMILIES: &[(&str, &[Special])] = &[
    ("Identities", IDENTITIES),
    ("Variables and optionals", resources::OPS),
    ("Tensor lists", lists::OPS),
    ("Prints, asserts, summaries, iterators and callbacks", host::OPS),
    ("Collectives", collectives::OPS),
    ("StableHLO modules", call_module::OPS),
];

/// The TensorFlow ops that can be run, without their `tf.`, in sorted families under a heading each.
pub fn supported_ops() -> Vec<(&'static str, Vec<&'static str>)> {
    let rules =
        tf::FAMILIES.iter().map(|&(heading, rules)| (heading, rules.concat().iter().map(|rule| rule.name).collect()));
    let specials = FAMILIES.iter().map(|&(heading, ops)| (heading, ops.iter().map(|op| op.0).collect()));
    let mut families: Vec<(_, Vec<_>)> = rules.chain(specials).collect();
    families.iter_mut().for_each(|family| family.1.sort_unstable());
    families
}

/// Likewise TFLite's builtin ops, without their `tfl.`.
pub fn supported_tflite_ops() -> Vec<(&'static str, Vec<&'static str>)> {
    let names = |rules: &[&[Rule]]| {
        let mut names: Vec<_> = rules.concat().iter().map(|rule| &rule.name[tflite::PREFIX.len()..]).collect();
        names.sort_unstable();
        names
    };
    tflite::FAMILIES.iter().map(|&(heading, rules)| (heading, names(rules))).collect()
}

fn special(name: &str) -> Option<Handler> {
    static BY_NAME: LazyLock<FxHashMap<&str, Handler>> =
        LazyLock::new(|| FAMILIES.iter().flat_map(|family| family.1).copied().chain([host::CUSTOM]).collect());
    BY_NAME.get(name).copied()
}

pub(super) fn is_supported(name: &str) -> bool {
    tf::rule(name).is_some() || special(name).is_some() || PLACEHOLDERS.contains(&name)
}

/// Without the `tf.`, if it is a TensorFlow op, or whole if it is a TFLite op.
pub(super) fn name(kind: &OpKind) -> Option<&str> {
    let OpKind::Opaque(opaque) = kind else { return None };
    let is_kin = |name: &&str| name.starts_with("tf_") || name.starts_with(tflite::PREFIX);
    opaque.name.strip_prefix("tf.").or(Some(&*opaque.name).filter(is_kin))
}

pub(super) fn site(module: &Module, op: OpId) -> Site {
    let properties =
        if let OpKind::Opaque(opaque) = &module[op].kind { opaque.properties.clone() } else { Default::default() };
    Site { properties, attributes: module[op].attributes.clone(), results: module.types(&module[op].results) }
}

fn identity(_: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    Ok(op.operands.to_vec())
}

impl Walker<'_> {
    pub(super) fn tensorflow(&mut self, id: OpId, name: &str, operands: &[Value]) -> Result<Vec<Value>> {
        let op = Use { id, site: site(self.old, id), operands };
        if let Some(function) = tandem_tensorflow::kernel_of(&self.old[id]) {
            return host::kernel(self, &op, function);
        }
        match (name, operands, tf::rule(name), special(name)) {
            ("AddN", [Tree::List(_), ..], ..) => lists::add(self, &op),
            ("ZerosLike", [Tree::List(_)], ..) => lists::zeros_like(self, &op),
            (.., Some(rule), _) => self.apply(rule, op),
            (.., Some(handler)) => handler(self, &op),
            _ if PLACEHOLDERS.contains(&name) => {
                Ok(op.site.results.iter().map(|ty| self.out.zeros_of(ty).into()).collect())
            }
            _ => Err(Diagnostic::unsupported("this op cannot be run")),
        }
    }

    /// A variable stands for its value.
    fn apply(&mut self, rule: Rule, mut op: Use) -> Result<Vec<Value>> {
        let mut operands = op.operands.to_vec();
        if let Some(&counter) = self.survey.draws.get(&(self.side, op.id)) {
            operands.splice(0..0, [Tree::Variable(counter), self.random_key(&op)?.into()]);
        }
        let (mut tensors, mut written) = (Vec::new(), Vec::new());
        for (at, operand) in operands.iter().enumerate() {
            let tensor = if let Tree::Variable(index) = *operand { self.read(index)? } else { self.tensor(operand)? };
            if let (Tree::Variable(index), true) = (operand, at < rule.writes) {
                written.push(*index);
                op.site.results.push(tensor.ty());
            }
            tensors.push(tensor);
        }
        let mut results = rule.apply(self.out, &op.site, &tensors)?.into_iter().map(Value::from).collect();
        self.write_all(&written, &mut results);
        Ok(results)
    }
}
