//! One op of a subgraph, with its options as attributes.

use tandem_bytecode::damaged;
use tandem_bytecode::flatbuffer::{Field, Record};
use tandem_ir::{Attribute, Attributes, ElementType, Result};

use super::builtins::{self, Form, SECOND_UNION};
use super::{File, TABLE_BYTES, flex, index, unsupported};

/// How many fields past the known ones are looked at, to notice options that a later schema has added.
const LATER_FIELDS: usize = 8;

pub struct Operator {
    pub code: Code,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub options: Attributes,
    /// Those that its options name, in their order.
    pub subgraphs: Vec<usize>,
    pub offset: usize,
}

pub enum Code {
    /// Such as `conv_2d` or `stablehlo.add`.
    Builtin(&'static str),
    /// The name of a TensorFlow op.
    Flex(String),
    Custom(String),
}

pub(super) fn long(value: i64) -> Attribute {
    Attribute::integer(value, ElementType::I64)
}

pub(super) fn float(value: f32) -> Attribute {
    Attribute::Float(f64::from(value).to_bits(), ElementType::F32)
}

impl<'a> File<'a, '_> {
    pub(super) fn operator(&self, record: Record<'a>, tensors: usize) -> Result<Operator> {
        let offset = record.offset;
        let code = record.or_default::<u32>((0, "opcode_index"))?;
        let code = self.codes.get(index(code.into(), self.codes.count, "kinds of op", offset)?)?;
        // The older field is too narrow for the later codes, and the newer one is absent from older files.
        let number = i32::max(
            code.or_default::<i8>((0, "deprecated_builtin_code"))?.into(),
            code.or_default((3, "builtin_code"))?,
        );
        let name = builtins::name(number).ok_or_else(|| unsupported(code.offset, format!("builtin op {number}")))?;
        let input = |at: i64| (at != -1).then(|| index(at, tensors, "tensors", offset)).transpose();
        let mut operator = Operator {
            code: Code::Builtin(name),
            inputs: self.integers(record, (1, "inputs"))?.into_iter().map(input).collect::<Result<_>>()?,
            outputs: self.tensor_indices(record, (2, "outputs"), tensors)?,
            options: Attributes::default(),
            subgraphs: Vec::new(),
            offset,
        };
        match name {
            "custom" => self.custom(record, self.text(code, (1, "custom_code"))?, &mut operator)?,
            _ => self.options(record, name, &mut operator)?,
        }
        Ok(operator)
    }

    fn custom(&self, record: Record<'a>, name: String, operator: &mut Operator) -> Result<()> {
        let bytes = self.inside_or_after(record, record.or_default((5, "custom_options"))?, 9)?;
        self.budget.spend(TABLE_BYTES * bytes.len(), record.offset)?;
        match name.strip_prefix("Flex").filter(|name| flex::is_op_name(name)) {
            Some(name) => {
                operator.options = flex::attributes(bytes, record.offset)?;
                operator.code = Code::Flex(name.into());
            }
            None => {
                operator.options.set("custom_options", Attribute::String(bytes.into()));
                operator.code = Code::Custom(name);
            }
        }
        Ok(())
    }

    fn options(&self, record: Record<'a>, name: &str, operator: &mut Operator) -> Result<()> {
        let (member, fields) = builtins::options(name).unwrap_or_default();
        let (at, first_member) = if member < SECOND_UNION { (3, 0) } else { (11, SECOND_UNION) };
        let found = first_member + u16::from(record.or_default::<u8>((at, "builtin_options_type"))?);
        let table = record.optional::<Record>((at + 1, "builtin_options"))?.filter(|_| found != first_member);
        if table.is_some() && !fields.is_empty() && found != member {
            return Err(damaged(record.offset, format!("{} has the options of another op", name.to_uppercase())));
        }
        let table = table.unwrap_or_else(|| Record::root(EMPTY_TABLE).expect("a table without fields"));
        for (at, &(field, form)) in fields.iter().enumerate() {
            if let Some(value) = self.option(table, (at, field), form, &mut operator.subgraphs)? {
                operator.options.set(field, value);
            }
        }
        // A field is only stored if it differs from its default.
        for later in fields.len()..fields.len() + LATER_FIELDS {
            if table.optional::<u8>((later, "a later option"))?.is_some() {
                return Err(unsupported(table.offset, format!("option {later} of {}", name.to_uppercase())));
            }
        }
        Ok(())
    }

    fn option(&self, table: Record, field: Field, form: Form, subgraphs: &mut Vec<usize>) -> Result<Option<Attribute>> {
        let list = |items: Vec<Attribute>| {
            self.budget.spend(size_of_val(&items[..]), table.offset).map(|()| Attribute::Array(items.into()))
        };
        Ok(Some(match form {
            Form::Flag => Attribute::Bool(table.or_default(field)?),
            Form::FlagOn => Attribute::Bool(table.optional(field)?.unwrap_or(true)),
            Form::Int => long(table.or_default::<i32>(field)?.into()),
            Form::Factor => long(table.optional::<i32>(field)?.unwrap_or(1).into()),
            Form::Long => long(table.or_default(field)?),
            Form::Float => float(table.or_default(field)?),
            Form::Text => {
                let bytes: &[u8] = table.or_default(field)?;
                self.budget.spend(bytes.len(), table.offset)?;
                Attribute::String(bytes.into())
            }
            Form::Word(words) => {
                let at: u8 = table.or_default(field)?;
                let unknown = || unsupported(table.offset, format!("the value {at} of `{}`", field.1));
                Attribute::string(words.get(usize::from(at)).ok_or_else(unknown)?)
            }
            Form::Ints => list(table.numbers::<i32>(field)?.into_iter().map(|each| long(each.into())).collect())?,
            Form::Longs => list(table.numbers(field)?.into_iter().map(long).collect())?,
            Form::Floats => list(table.numbers(field)?.into_iter().map(float).collect())?,
            Form::Flags => list(table.numbers(field)?.into_iter().map(Attribute::Bool).collect())?,
            Form::Subgraph | Form::Subgraphs => {
                let indices = match form {
                    Form::Subgraph => vec![table.or_default::<i32>(field)?],
                    _ => table.numbers(field)?,
                };
                self.budget.spend(TABLE_BYTES * indices.len(), table.offset)?;
                for at in indices {
                    subgraphs.push(self.subgraph_index(at.into(), table.offset)?);
                }
                return Ok(None);
            }
            Form::Unread => return Ok(None),
        }))
    }
}

/// A whole flatbuffer: the offset of its root, a vtable without fields, and the root's offset back to that.
const EMPTY_TABLE: &[u8] = &[8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0];
