//! The pretty forms of TensorFlow's `tf_executor` and `tf_device` dialects, read as their generic forms would be.

use std::sync::Arc;

use tandem_ir::{Attribute, Attributes, ElementType, RegionId, Result, Tensor, Terminator, Type, TypeKind, limits};

use super::{
    Nesting, Parser,
    ops::{Draft, Statement},
};
use crate::properties::integer;

const CONTROL: &str = "!tf_executor.control";
const TOKEN: &str = "!tf_executor.token";

impl<'a> Parser<'a> {
    pub(super) fn tensorflow(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        match draft.name {
            "tf_device.replicate" => return self.replicate(draft),
            "tf_executor.graph" => {
                let body = self.region_ending_in("tf_executor.fetch", Vec::new())?;
                let control = self.executor_type(CONTROL);
                draft.regions.push(body);
                draft.results = self.module.types(&self.module[body].results);
                draft.results.retain(|ty| *ty != control);
                draft.attributes = self.optional_dictionary()?;
                return Ok(());
            }
            "tf_executor.island" => self.island(draft)?,
            "tf_executor.ControlTrigger" => {
                // With no operands, a `%` on the next line starts the next op.
                self.take_while(|byte| byte == b' ');
                if self.byte() == b'%' {
                    draft.operands = self.operands()?;
                }
                draft.attributes = self.optional_dictionary()?;
            }
            _ => return self.dataflow(draft),
        }
        draft.results.push(self.executor_type(CONTROL));
        Ok(())
    }

    fn executor_type(&mut self, name: &'static str) -> Type {
        self.types.entry(name).or_insert_with(|| Type::new(TypeKind::Opaque(name.into()))).clone()
    }

    /// A region whose terminator may be left out if it has no operands.
    fn region_ending_in(&mut self, terminator: &'static str, arguments: Vec<(&'a str, Type)>) -> Result<RegionId> {
        let region = self.region(arguments)?;
        if self.module[region].terminator == Terminator::Absent {
            self.module[region].terminator = Terminator::Named(self.intern(terminator), Attributes::default());
        }
        Ok(region)
    }

    fn island(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        const YIELD: &str = "tf_executor.yield";
        if self.peek() == b'(' {
            draft.operands = self.bracketed_operands()?;
        }
        let body = if self.eat_token("wraps") {
            let start = draft.start;
            let Statement::Op(op) = self.nested(Nesting::Regions, |parser| parser.operation(start))? else {
                return Err(self.error(start, "an island cannot wrap the end of a region"));
            };
            let (body, terminator) =
                (self.module.new_region([]), Terminator::Named(self.intern(YIELD), Default::default()));
            let (results, location) = (self.module[op].results.to_vec(), self.module[op].location);
            let region = &mut self.module[body];
            (region.ops, region.results, region.terminator, region.location) =
                (vec![op], results, terminator, location);
            body
        } else {
            self.region_ending_in(YIELD, Vec::new())?
        };
        draft.regions.push(body);
        draft.results = self.module.types(&self.module[body].results);
        draft.attributes = self.optional_dictionary()?;
        Ok(())
    }

    /// The ops of TensorFlow 1's control flow: `operands clauses : type {attributes}`.
    fn dataflow(&mut self, draft: &mut Draft) -> Result<()> {
        let name = draft.name.strip_prefix("tf_executor.").unwrap_or_default();
        let mut copies = match name {
            "Switch" => 2,
            "_SwitchN" | "Merge" | "Enter" | "Exit" | "LoopCond" | "NextIteration.Source" => 1,
            "NextIteration.Sink" => 0,
            _ => return Err(self.unknown_form(draft)),
        };
        if self.peek() == b'[' {
            draft.operands = self.list(b'[', b']', &mut Self::operand)?.into();
        }
        draft.operands.extend(self.operands()?);
        if name == "_SwitchN" {
            self.expect_token("of")?;
            copies = self.size()?;
            self.require_room(copies, draft.start)?;
            draft.set("num_outs", integer(copies as i64));
            if self.peek() == b'(' {
                draft.operands.extend(self.bracketed_operands()?);
            }
        } else if name == "Enter" {
            self.expect_token("frame")?;
            draft.set("frame_name", Attribute::String(self.string()?.into()));
            let parallel = if self.eat_token("parallel_iterations") { self.integer()? } else { 10 };
            draft.set("parallel_iterations", integer(parallel));
            draft.set("is_constant", Attribute::Bool(self.eat_token("constant")));
        }
        self.expect(b':')?;
        if self.peek() == b'(' {
            draft.results = self.function_type()?.1;
        } else {
            draft.results = vec![self.ty()?; copies];
            match name {
                "Merge" => draft.results.push(Type::tensor(ElementType::I32, &[])),
                "NextIteration.Source" => draft.results.push(self.executor_type(TOKEN)),
                _ => {}
            }
            if name != "NextIteration.Sink" {
                draft.results.push(self.executor_type(CONTROL));
            }
        }
        draft.attributes = self.optional_dictionary()?;
        Ok(())
    }

    /// A few bytes of these forms can declare many results, which must not take memory out of all proportion.
    fn require_room(&self, results: usize, start: usize) -> Result<()> {
        let most = self.text.len().max(limits::INLINED_OPS);
        if self.module.value_count().saturating_add(results) <= most {
            return Ok(());
        }
        Err(self.past_limit(start, format!("the program has more than {most} values")))
    }

    /// `([%a, %b] as %replicated: type, %c as %packed: type) {n = 2} { ... }`
    fn replicate(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let mut inputs = Vec::new();
        if self.peek() == b'(' {
            inputs = self.list(b'(', b')', &mut |parser| {
                let is_packed = parser.peek() != b'[';
                let values =
                    if is_packed { vec![parser.operand()?] } else { parser.list(b'[', b']', &mut Self::operand)? };
                parser.expect_token("as")?;
                Ok((is_packed, values, parser.argument()?))
            })?;
        }
        inputs.sort_by_key(|(is_packed, ..)| *is_packed);
        draft.attributes = self.dictionary()?;
        for property in ["n", "devices"] {
            if let Some(value) = draft.attributes.remove(property) {
                draft.set(property, value);
            }
        }
        let replicas = draft.properties.get("n").and_then(Attribute::as_integer).unwrap_or(0);
        if replicas > limits::REPLICAS as i64 {
            return Err(self.past_limit(draft.start, format!("there are more than {} replicas", limits::REPLICAS)));
        }
        if replicas < 1 || inputs.iter().any(|(is_packed, values, _)| !is_packed && values.len() != replicas as usize) {
            return Err(self.error(draft.start, "expected a positive `n`, and that many values in each list"));
        }
        let (mut segments, mut arguments) = ([0i32; 2], Vec::new());
        for (is_packed, values, argument) in inputs {
            segments[usize::from(is_packed)] += values.len() as i32;
            draft.operands.extend(values);
            arguments.push(argument);
        }
        draft.attributes.remove("operandSegmentSizes");
        draft.set("operandSegmentSizes", Attribute::DenseArray(Arc::new(Tensor::new(&[2], &segments))));
        let body = self.region_ending_in("tf_device.return", arguments)?;
        draft.regions.push(body);
        let types = self.module.types(&self.module[body].results);
        self.require_room(types.len() * replicas as usize, draft.start)?;
        draft.results = types.into_iter().flat_map(|ty| std::iter::repeat_n(ty, replicas as usize)).collect();
        Ok(())
    }
}
