//! The table `accepts` of a chip's file: the only ops and element types that the chip runs.

mod limits;
mod shapes;

use std::collections::BTreeMap;
use std::fmt::Write;

use tandem_ir::{Diagnostic, ElementType, Exactness, Module, OpId, OpKind, Result, Scalar, Type, ValueId};
use toml::{Table, Value};

use self::limits::{Limit, rank_without_batch};
pub use self::shapes::Form;
use self::shapes::Shapes;

/// What a chip runs, if that is not everything that a TPU does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Accepts {
    types: Vec<ElementType>,
    /// Further types for what is known before the run, such as biases and shapes.
    constant_types: Vec<ElementType>,
    /// Whether integers must have a scale and a zero point.
    quantized: bool,
    max_rank: Option<usize>,
    ops: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    /// As in the file.
    written: Table,
    more_types: Vec<ElementType>,
    limits: Vec<Limit>,
}

impl Accepts {
    /// What the table gives replaces what was inherited, op by op. An op that is `false` is dropped.
    pub(super) fn read(&mut self, table: Table) -> Result<()> {
        for (name, value) in table {
            match (name.as_str(), value) {
                ("types", value) => self.types = element_types(&name, &value)?,
                ("constant_types", value) => self.constant_types = element_types(&name, &value)?,
                ("quantized", value) => self.quantized = switch(&name, &value)?,
                ("max_rank", value) => self.max_rank = Some(count(&name, &value)?),
                ("ops", Value::Table(ops)) => ops.into_iter().try_for_each(|(op, entry)| self.read_op(op, entry))?,
                ("ops", _) => return Err(expected("ops", "a table")),
                _ => {
                    return Err(Diagnostic::invalid(format!("a chip's table `accepts` has no entry {name:?}"))
                        .help("its entries are types, constant_types, quantized, max_rank and ops"));
                }
            }
        }
        if self.types.is_empty() {
            return Err(Diagnostic::invalid("the chip accepts no element type")
                .help("list them under [accepts], as in `types = [\"i8\"]`"));
        }
        Ok(())
    }

    fn read_op(&mut self, op: String, entry: Value) -> Result<()> {
        if !op.contains('.') {
            return Err(Diagnostic::invalid(format!("the chip accepts {op:?}, which is not the full name of an op"))
                .help("write the name with its dialect and in quotes, as in `\"tfl.add\" = {}`"));
        }
        let written = match entry {
            Value::Table(written) => written,
            Value::Boolean(true) => Table::new(),
            Value::Boolean(false) => {
                self.ops.remove(&op);
                return Ok(());
            }
            _ => return Err(expected(&format!("{op:?}"), "a table of limits, or false")),
        };
        let (mut more_types, mut limits) = (Vec::new(), Vec::new());
        for (name, value) in &written {
            let outcome = match name.as_str() {
                "more_types" => element_types(name, value).map(|types| more_types = types),
                _ => Limit::read(name, value).map(|read| limits.extend(read)),
            };
            outcome.map_err(|error| error.note(format!("in the entry for {op:?}")))?;
        }
        self.ops.insert(op, Entry { written, more_types, limits });
        Ok(())
    }

    pub(super) fn to_toml(&self) -> String {
        let list = |types: &[ElementType]| Value::from(types.iter().map(ToString::to_string).collect::<Vec<_>>());
        let (types, constant_types, quantized) = (list(&self.types), list(&self.constant_types), self.quantized);
        let mut text =
            format!("\n[accepts]\ntypes = {types}\nconstant_types = {constant_types}\nquantized = {quantized}\n");
        text.extend(self.max_rank.map(|rank| format!("max_rank = {rank}\n")));
        text.push_str("\n[accepts.ops]\n");
        for (op, entry) in &self.ops {
            let _ = writeln!(text, "{} = {}", Value::from(op.as_str()), Value::from(entry.written.clone()));
        }
        text
    }

    /// Whether the chip computes on values of this type at all.
    pub fn holds(&self, ty: &Type) -> bool {
        stored_as(ty).is_none_or(|element| self.types.contains(&element))
    }

    /// Why the chip cannot run an op, apart from what its regions and callees hold.
    pub fn refusal(&self, module: &Module, id: OpId, form: Form) -> Option<String> {
        let (op, shapes) = (&module[id], Shapes { module, types: &self.constant_types, form });
        if only_hands_on(module, id) || shapes.is_arithmetic(id, &|ty| self.holds(ty)) {
            return None;
        }
        let name = op.kind.name();
        let Some(entry) = self.ops.get(name) else {
            let short = ["tfl.", "stablehlo."].iter().find_map(|dialect| name.strip_prefix(dialect));
            return Some(format!("the chip has no {}", short.unwrap_or(name)));
        };
        let mut values = op.operands.iter().chain(&op.results).enumerate();
        let of_values = values.find_map(|(position, &value)| {
            let is_quantized = op.attributes.quantization(position).is_some() || module.ty(value).element().is_none();
            self.refusal_of_value(&shapes, entry, value, is_quantized)
        });
        of_values.or_else(|| entry.limits.iter().find_map(|limit| limit.breach(module, op)))
    }

    fn refusal_of_value(&self, shapes: &Shapes, entry: &Entry, value: ValueId, is_quantized: bool) -> Option<String> {
        let (ty, is_constant) = (shapes.module.ty(value), shapes.module.constant(value).is_some());
        let element = stored_as(ty)?;
        if (is_constant && self.constant_types.contains(&element)) || shapes.is_known(value) {
            return None;
        }
        if !self.types.contains(&element) && !entry.more_types.contains(&element) {
            return Some(match self.constant_types.contains(&element) {
                true => format!("the chip takes {element} only in constants"),
                false => format!("the chip has no {element}"),
            });
        }
        if self.quantized && element.is_integer() && !is_quantized {
            return Some(format!("the chip takes {element} only if it is quantized"));
        }
        let most = self.max_rank.filter(|&most| !is_constant && rank_without_batch(ty) > most)?;
        Some(format!("the chip takes at most {most} dimensions besides the batch"))
    }
}

/// Whether an op does no work of its own, so that no chip lacks it.
fn only_hands_on(module: &Module, op: OpId) -> bool {
    use OpKind as K;
    let kind = &module[op].kind;
    matches!(kind, K::Constant(_) | K::Send { .. } | K::Recv { .. })
        || kind.is_control_flow()
        || kind.callee().is_some()
        || module.traits(op).exactness == Exactness::Identity
}

/// The element type of a plain or a quantized tensor.
fn stored_as(ty: &Type) -> Option<ElementType> {
    match &ty.as_tensor()?.scalar {
        Scalar::Quantized(quantization) => Some(quantization.storage),
        _ => ty.element(),
    }
}

fn expected(name: &str, what: &str) -> Diagnostic {
    Diagnostic::invalid(format!("a chip's {name} must be {what}"))
}

fn element_types(name: &str, value: &Value) -> Result<Vec<ElementType>> {
    let types = value.as_array().and_then(|all| all.iter().map(|it| ElementType::from_name(it.as_str()?)).collect());
    types.ok_or_else(|| expected(name, "a list of element types, such as [\"i8\", \"ui8\", \"f16\"]"))
}

fn switch(name: &str, value: &Value) -> Result<bool> {
    value.as_bool().ok_or_else(|| expected(name, "true or false"))
}

fn count(name: &str, value: &Value) -> Result<usize> {
    let count = value.as_integer().and_then(|count| usize::try_from(count).ok());
    count.filter(|&count| count > 0).ok_or_else(|| expected(name, "a whole number above 0"))
}
