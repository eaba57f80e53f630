//! The pretty forms of StableHLO and CHLO, and of the ops that go with them.

use tandem_ir::{Attribute, Attributes, ElementType, Result, TensorType, Terminator, Type, TypeKind};

use super::{Parser, ops::Draft};
use crate::forms::{Clause, Form, Types, Written, form};
use crate::properties::{integer, integers, member};

impl<'a> Parser<'a> {
    pub(super) fn stablehlo(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let types = match draft.name {
            "stablehlo.constant" | "chlo.constant" | "arith.constant" => return self.constant(draft),
            "stablehlo.while" => return self.while_loop(draft),
            "stablehlo.reduce" => return self.reduce(draft),
            "stablehlo.optimization_barrier" => {
                draft.attributes = self.optional_dictionary()?;
                if self.eat(b'(') {
                    return self.expect(b')');
                }
                draft.operands = self.operands()?;
                return self.short_types(draft, Types::Pairwise);
            }
            name if name.starts_with("check.") => return self.check(draft),
            _ => self.operands_and_clauses(draft)?,
        };
        draft.attributes = self.optional_dictionary()?;
        self.short_types(draft, types)
    }

    /// All that comes before the attributes.
    fn operands_and_clauses(&mut self, draft: &mut Draft) -> Result<Types> {
        match draft.name {
            "func.call" => {
                draft.set("callee", Attribute::Symbol(self.symbol()?));
                draft.operands = self.bracketed_operands()?;
            }
            "stablehlo.custom_call" => {
                draft.set("call_target_name", Attribute::string(&self.symbol()?));
                draft.operands = self.bracketed_operands()?;
            }
            "stablehlo.composite" => {
                draft.set("name", Attribute::String(self.string()?.into()));
                draft.operands = self.operands()?;
            }
            "stablehlo.compare" => {
                draft.set("comparison_direction", member("comparison_direction", self.word()));
                self.expect(b',')?;
                draft.operands = self.operands()?;
                if self.peek().is_ascii_alphabetic() {
                    draft.set("compare_type", member("comparison_type", self.word()));
                }
            }
            "stablehlo.get_tuple_element" => {
                draft.operands.push(self.operand()?);
                self.expect(b'[')?;
                draft.set("index", integer(self.integer()?));
                self.expect(b']')?;
            }
            "stablehlo.reduce_precision" => {
                draft.operands = self.operands()?;
                self.expect_key("format")?;
                for (letter, property) in [(b'e', "exponent_bits"), (b'm', "mantissa_bits")] {
                    self.expect(letter)?;
                    draft.set(property, integer(self.integer()?));
                }
                return Ok(Types::Same);
            }
            "chlo.top_k" => {
                self.expect(b'(')?;
                draft.operands = self.operands()?;
                self.clauses(
                    draft,
                    &[Clause("k", "k", Written::Plain), Clause("is_stable", "is_stable", Written::Plain)],
                )?;
                self.expect(b')')?;
                return Ok(Types::Arrow);
            }
            "stablehlo.slice" => self.slice(draft)?,
            "stablehlo.dot" | "stablehlo.dot_general" => self.dot(draft)?,
            "stablehlo.convolution" => self.convolution(draft)?,
            name => {
                let Form { clauses, types } = form(name).ok_or_else(|| self.unknown_form(draft))?;
                draft.operands = self.operands()?;
                self.clauses(draft, clauses)?;
                return Ok(types);
            }
        }
        Ok(Types::Functional)
    }

    /// A clause that is left out is reported when its property is decoded, unless that has a default.
    fn clauses(&mut self, draft: &mut Draft, clauses: &[Clause]) -> Result<()> {
        for Clause(keyword, property, written) in clauses {
            if !self.peek().is_ascii_alphabetic() {
                break;
            }
            self.expect_key(keyword)?;
            let value = match (written, self.peek()) {
                (Written::Member(enumeration), _) => member(enumeration, self.word()),
                (Written::List, b'[') => integers(&self.integers()?),
                (_, b'-' | b'0'..=b'9') => integer(self.integer()?),
                _ => self.attribute()?,
            };
            draft.set(property, value);
            self.eat(b',');
        }
        Ok(())
    }

    pub(super) fn short_types(&mut self, draft: &mut Draft, types: Types) -> Result<()> {
        self.expect(b':')?;
        if self.peek() == b'(' || types == Types::Functional {
            return self.op_type(draft);
        }
        let (start, written) = (self.start(), self.type_list()?);
        let inputs;
        (inputs, draft.results) = match (types, &written[..]) {
            (Types::Arrow, _) => {
                self.expect_token("->")?;
                (written, self.result_types()?)
            }
            (Types::Pairwise, _) => (written.clone(), written),
            (Types::Same, [ty]) => (vec![ty.clone(); draft.operands.len()], written),
            (Types::Select, [pred, ty]) => (vec![pred.clone(), ty.clone(), ty.clone()], vec![ty.clone()]),
            (Types::Result, [_]) => (self.module.types(&draft.operands), written),
            _ => return Err(self.expected_at(start, "`(operand types) -> result type`")),
        };
        self.check_types(&draft.operands, &inputs, draft.start)
    }

    fn constant(&mut self, draft: &mut Draft) -> Result<()> {
        if self.peek() == b'(' {
            self.bracketed_operands()?;
            draft.properties = self.generic_properties()?;
            return self.attributes_and_function_type(draft);
        }
        draft.attributes = self.optional_dictionary()?;
        let (start, value) = (self.start(), self.attribute()?);
        let Attribute::Dense(literal) = &value else { return Err(self.expected_at(start, "`dense<...>`")) };
        draft.results = vec![literal.ty.clone()];
        draft.set("value", value);
        Ok(())
    }

    fn slice(&mut self, draft: &mut Draft) -> Result<()> {
        draft.operands.push(self.operand()?);
        let ranges = self.list(b'[', b']', &mut |parser| {
            let start = parser.integer()?;
            parser.expect(b':')?;
            Ok([start, parser.integer()?, if parser.eat(b':') { parser.integer()? } else { 1 }])
        })?;
        for (index, property) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
            draft.set(property, integers(&ranges.iter().map(|range| range[index]).collect::<Vec<_>>()));
        }
        Ok(())
    }

    fn dot(&mut self, draft: &mut Draft) -> Result<()> {
        draft.operands = self.operands()?;
        let mut numbers = Attributes::default();
        while self.peek().is_ascii_alphabetic() {
            let (start, keyword) = (self.start(), self.word());
            self.expect(b'=')?;
            match keyword {
                "batching_dims" | "contracting_dims" => {
                    let role = keyword.trim_end_matches("_dims");
                    numbers.set(&format!("lhs_{role}_dimensions"), integers(&self.integers()?));
                    self.expect(b'x')?;
                    numbers.set(&format!("rhs_{role}_dimensions"), integers(&self.integers()?));
                }
                "precision" => {
                    let members = self.list(b'[', b']', &mut |parser| Ok(member("precision", parser.word())))?;
                    draft.set("precision_config", Attribute::Array(members.into()));
                }
                "algorithm" => {
                    let text = format!("#stablehlo.dot_algorithm{}", self.bracketed(b'<')?);
                    draft.set("algorithm", Attribute::Opaque(text.into()));
                }
                _ => {
                    return Err(
                        self.expected_at(start, "`batching_dims`, `contracting_dims`, `precision` or `algorithm`")
                    );
                }
            }
            self.eat(b',');
        }
        if draft.name == "stablehlo.dot_general" {
            draft.set("dot_dimension_numbers", Attribute::Dictionary(numbers));
        }
        Ok(())
    }

    fn convolution(&mut self, draft: &mut Draft) -> Result<()> {
        draft.operands = self.bracketed_operands()?;
        self.expect_key("dim_numbers")?;
        draft.set("dimension_numbers", Attribute::Dictionary(self.convolution_dimensions()?));
        self.expect(b',')?;
        self.expect_key("window")?;
        self.list(b'{', b'}', &mut |parser| {
            let start = parser.start();
            let property = match parser.word() {
                "stride" => "window_strides",
                "pad" => "padding",
                "lhs_dilate" => "lhs_dilation",
                "rhs_dilate" => "rhs_dilation",
                "reverse" => "window_reversal",
                _ => return Err(parser.expected_at(start, "`stride`, `pad`, `lhs_dilate`, `rhs_dilate` or `reverse`")),
            };
            parser.expect(b'=')?;
            draft.set(property, parser.attribute()?);
            Ok(())
        })?;
        Ok(())
    }

    /// `[b, 0, f]x[0, i, o]->[b, 0, f]`, as the fields that it stands for.
    pub(super) fn convolution_dimensions(&mut self) -> Result<Attributes> {
        let images = [("b", "batch"), ("f", "feature")];
        let kernels = [("i", "input_feature"), ("o", "output_feature")];
        let mut fields = Attributes::default();
        for (before, tensor, letters) in [("", "input", images), ("x", "kernel", kernels), ("->", "output", images)] {
            self.expect_token(before)?;
            let start = self.start();
            let labels = self.list(b'[', b']', &mut |parser| Ok(parser.word()))?;
            let find = |label: &str| {
                let position = labels.iter().take(tandem_ir::limits::RANK).position(|&found| found == label);
                position
                    .map(|at| at as i64)
                    .ok_or_else(|| self.error(start, format!("these dimensions lack `{label}`")))
            };
            for (letter, role) in letters {
                fields.set(&format!("{tensor}_{role}_dimension"), integer(find(letter)?));
            }
            let spatial: Vec<_> = (0..labels.len() - 2).map(|axis| find(&axis.to_string())).collect::<Result<_>>()?;
            fields.set(&format!("{tensor}_spatial_dimensions"), integers(&spatial));
        }
        Ok(fields)
    }

    fn while_loop(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let names = self.list(b'(', b')', &mut |parser| {
            let name = parser.value_name()?;
            parser.skip_location()?;
            parser.expect(b'=')?;
            draft.operands.push(parser.operand()?);
            Ok(name)
        })?;
        if !names.is_empty() {
            self.short_types(draft, Types::Pairwise)?;
        }
        draft.attributes = self.keyword_dictionary()?;
        for keyword in ["cond", "do"] {
            self.expect_token(keyword)?;
            let arguments = names.iter().copied().zip(draft.results.iter().cloned()).collect();
            draft.regions.push(self.region(arguments)?);
        }
        Ok(())
    }

    fn reduce(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        let mut inits = Vec::new();
        while inits.is_empty() || self.eat(b',') {
            self.expect(b'(')?;
            draft.operands.push(self.operand()?);
            self.expect_token("init")?;
            self.expect(b':')?;
            inits.push(self.operand()?);
            self.expect(b')')?;
        }
        draft.operands.extend_from_slice(&inits);
        let applies = self.eat_token("applies").then(|| (self.start(), self.word()));
        self.expect_token("across")?;
        self.expect_key("dimensions")?;
        draft.set("dimensions", integers(&self.integers()?));
        self.attributes_and_function_type(draft)?;
        let Some((start, name)) = applies else {
            self.expect_token("reducer")?;
            let (mut accumulators, mut elements) = (Vec::new(), Vec::new());
            while self.eat(b'(') {
                accumulators.push(self.argument()?);
                self.expect(b',')?;
                elements.push(self.argument()?);
                self.expect(b')')?;
            }
            accumulators.append(&mut elements);
            draft.regions.push(self.region(accumulators)?);
            return Ok(());
        };
        let combine = tandem_ir::op::Binary::from_name(name).ok_or_else(|| self.expected_at(start, "a binary op"))?;
        let scalar = match self.module.ty(draft.operands[0]).as_tensor() {
            Some(TensorType { scalar, .. }) => Type::new(TypeKind::Tensor(TensorType {
                shape: Some(Default::default()),
                scalar: scalar.clone(),
                encoding: None,
            })),
            None => return Err(self.error(draft.start, "stablehlo.reduce takes tensors")),
        };
        let (end, location) = (self.at, self.location(draft.start)?);
        self.at = end;
        let body = self.module.new_region([scalar.clone(), scalar.clone()]);
        let pair = self.module[body].arguments.clone();
        let op = self.module.new_op(tandem_ir::OpKind::Binary(combine), &pair, [scalar], &[], location);
        let results = self.module[op].results.to_vec();
        let region = &mut self.module[body];
        (region.ops, region.results, region.terminator, region.location) =
            (vec![op], results, Terminator::Usual, location);
        draft.regions.push(body);
        Ok(())
    }

    /// The assertions of the StableHLO suite.
    fn check(&mut self, draft: &mut Draft) -> Result<()> {
        draft.operands = self.operands()?;
        if self.peek() == b'd' {
            draft.set("value", self.attribute()?);
            self.eat(b',');
        }
        while let Some(name) =
            ["tolerance", "min_ulp_difference", "max_ulp_difference"].into_iter().find(|name| self.eat_token(name))
        {
            self.expect(b'=')?;
            let is_tolerance = name == "tolerance";
            let value = if is_tolerance {
                Attribute::Float(self.float(ElementType::F64)?, ElementType::F64)
            } else {
                integer(self.integer()?)
            };
            draft.set(name, value);
            self.eat(b',');
        }
        draft.attributes = self.optional_dictionary()?;
        if self.eat(b':') {
            self.type_list()?;
        }
        Ok(())
    }
}
