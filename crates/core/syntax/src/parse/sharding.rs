//! Shardy's ops and attributes: meshes, shardings, rules and manual computations.

use std::sync::Arc;

use smallvec::SmallVec;
use tandem_ir::op::{AxisRef, DimensionSharding, Factor, FactorRole, Mesh, Sharding, ShardingRule, SubAxis};
use tandem_ir::{Attribute, Diagnostic, Result, Symbol};

use super::{Parser, ops::Draft};
use crate::forms::Types;
use crate::print::sharding::{ROLES, factor_name};
use crate::properties::integer;

/// A barrier's `allowed_direction`, by its number.
const DIRECTIONS: [&str; 4] = ["NONE", "FORWARD", "BACKWARD", "BOTH"];

impl<'a> Parser<'a> {
    pub(super) fn shardy(&mut self, draft: &mut Draft<'a>) -> Result<()> {
        match draft.name {
            "sdy.mesh" => {
                draft.set("sym_name", Attribute::string(&self.symbol()?));
                self.expect(b'=')?;
                draft.set("mesh", self.with_prefix("#sdy.mesh", b'<', "")?);
                draft.attributes = self.optional_dictionary()?;
                Ok(())
            }
            "sdy.manual_computation" => {
                draft.operands = self.bracketed_operands()?;
                for property in ["in_shardings", "out_shardings"] {
                    self.expect_key(property)?;
                    draft.set(property, self.shardings()?);
                }
                self.expect_key("manual_axes")?;
                draft.set("manual_axes", self.with_prefix("#sdy<manual_axes", b'{', ">")?);
                let arguments = self.list(b'(', b')', &mut Self::argument)?;
                draft.regions.push(self.region(arguments)?);
                self.attributes_and_function_type(draft)
            }
            "sdy.sharding_constraint" | "sdy.reshard" => {
                draft.operands.push(self.operand()?);
                draft.set("sharding", Attribute::Sharding(Arc::new(self.sharding()?)));
                self.attributes_and_type(draft)
            }
            "sdy.propagation_barrier" => {
                draft.operands.push(self.operand()?);
                self.expect_key("allowed_direction")?;
                let direction = DIRECTIONS.iter().position(|direction| self.eat_token(direction));
                let direction = direction.ok_or_else(|| self.expected("`NONE`, `FORWARD` or `BACKWARD`"))?;
                draft.set("allowed_direction", integer(direction as i64));
                self.attributes_and_type(draft)
            }
            "sdy.sharding_group" => {
                draft.operands.push(self.operand()?);
                self.expect_key("group_id")?;
                draft.set("group_id", integer(self.integer()?));
                self.attributes_and_type(draft)?;
                draft.results.clear();
                Ok(())
            }
            _ => Err(self.unknown_form(draft)),
        }
    }

    fn attributes_and_type(&mut self, draft: &mut Draft) -> Result<()> {
        draft.attributes = self.optional_dictionary()?;
        self.short_types(draft, Types::Same)
    }

    /// Gives an attribute back the name that a pretty form leaves out.
    fn with_prefix(&mut self, prefix: &str, open: u8, suffix: &str) -> Result<Attribute> {
        Ok(Attribute::Opaque(format!("{prefix}{}{suffix}", self.bracketed(open)?).into()))
    }

    /// The rest of an attribute with this name, if it is one that has a typed form.
    pub(super) fn shardy_attribute(&mut self, name: &str) -> Result<Option<Attribute>> {
        Ok(Some(match name {
            "#sdy.sharding" => Attribute::Sharding(Arc::new(self.sharding()?)),
            "#sdy.op_sharding_rule" => Attribute::ShardingRule(Arc::new(self.rule()?)),
            "#sdy.sharding_per_value" => {
                self.expect(b'<')?;
                let shardings = self.shardings()?;
                self.expect(b'>')?;
                shardings
            }
            _ => return Ok(None),
        }))
    }

    /// `#sdy.mesh<["x"=2], device_ids=[1, 0]>`
    pub fn mesh(&mut self, name: Symbol) -> Result<Mesh> {
        self.expect_token("#sdy.mesh")?;
        self.grid(name)
    }

    fn grid(&mut self, name: Symbol) -> Result<Mesh> {
        self.expect(b'<')?;
        let axes = self.list(b'[', b']', &mut |parser| {
            let axis = parser.name("the name of an axis")?;
            parser.expect(b'=')?;
            Ok((axis, parser.size()?))
        })?;
        let mut device_ids = Vec::new();
        if self.eat(b',') {
            self.expect_key("device_ids")?;
            device_ids = self.integers()?;
        }
        self.expect(b'>')?;
        Ok(Mesh { name, axes, device_ids })
    }

    /// `@mesh`, or a mesh that is written out. That one is named by its text, and the module gets it as a global.
    fn mesh_name(&mut self) -> Result<Symbol> {
        let start = self.start();
        if !self.eat_token("mesh") {
            return self.symbol();
        }
        let mut mesh = self.grid(Symbol::default())?;
        mesh.name = self.text[start..self.at].into();
        Ok(self.inline_meshes.entry(mesh.name.clone()).or_insert(mesh).name.clone())
    }

    /// `#sdy<manual_axes{"x"}>`
    pub fn manual_axes(&mut self) -> Result<Vec<Symbol>> {
        self.expect_token("#sdy<manual_axes")?;
        self.list(b'{', b'}', &mut |parser| parser.name("the name of an axis"))
    }

    /// `[<@mesh, [{"x"}, {}]>, <@mesh, []>]`
    fn shardings(&mut self) -> Result<Attribute> {
        Ok(Attribute::Shardings(self.list(b'[', b']', &mut Self::sharding)?.into()))
    }

    /// `<@mesh, [{"x"}, {?}], replicated={"y"}, unreduced={"z"}>`
    fn sharding(&mut self) -> Result<Sharding> {
        self.expect(b'<')?;
        let mut sharding = Sharding::of_scalar(&self.mesh_name()?);
        self.expect(b',')?;
        sharding.dimensions = self.list(b'[', b']', &mut Self::dimension_sharding)?;
        while self.eat(b',') {
            let axes = if self.eat_token("replicated") {
                self.expect(b'=')?;
                &mut sharding.replicated
            } else {
                self.expect_key("unreduced")?;
                self.require_sum()?;
                &mut sharding.unreduced
            };
            axes.extend(self.list(b'{', b'}', &mut Self::axis)?);
        }
        self.expect(b'>')?;
        Ok(sharding)
    }

    fn require_sum(&mut self) -> Result<()> {
        let start = self.start();
        match self.word() {
            "" | "sum" => Ok(()),
            other => Err(Diagnostic::unsupported(format!("an unreduced value must await a sum, and not `{other}`"))
                .at(self.place(start))
                .help("reduce the value inside the `shard_map`")),
        }
    }

    /// `{"x", ?}p1`
    fn dimension_sharding(&mut self) -> Result<DimensionSharding> {
        let mut dimension = DimensionSharding::default();
        self.list(b'{', b'}', &mut |parser| {
            if dimension.is_open {
                return Err(parser.expected("`}` after `?`"));
            }
            dimension.is_open = parser.eat(b'?');
            if !dimension.is_open {
                dimension.axes.push(parser.axis()?);
            }
            Ok(())
        })?;
        if self.eat(b'p') {
            dimension.priority = Some(self.size()?);
        }
        Ok(dimension)
    }

    /// `"x"`, or its part `"x":(1)2`
    fn axis(&mut self) -> Result<AxisRef> {
        let name = self.name("the name of an axis")?;
        Ok(AxisRef { name, part: if self.eat(b':') { Some(self.sub_axis()?) } else { None } })
    }

    /// `(1)2`
    pub(super) fn sub_axis(&mut self) -> Result<SubAxis> {
        self.expect(b'(')?;
        let pre_size = self.size()?;
        self.expect(b')')?;
        Ok(SubAxis { pre_size, size: self.size()? })
    }

    /// `<([i, j])->([i]) {i=8, j=4} reduction={j}, custom>`
    fn rule(&mut self) -> Result<ShardingRule> {
        let start = self.start();
        self.expect(b'<')?;
        let mut tensor = |parser: &mut Self| parser.list(b'[', b']', &mut Self::factors);
        let mut tensors = self.list(b'(', b')', &mut tensor)?;
        let operand_count = tensors.len();
        self.expect_token("->")?;
        tensors.extend(self.list(b'(', b')', &mut tensor)?);

        let mut factors = Vec::new();
        if self.peek() == b'{' {
            self.list(b'{', b'}', &mut |parser| {
                parser.expect_key(&factor_name(factors.len()))?;
                factors.push(Factor { size: parser.size()?, role: FactorRole::PassThrough, is_blocked: false });
                Ok(())
            })?;
        }
        let unsized_factor = |parser: &Self| parser.error(start, "this rule names a factor that it gives no size");
        for (keyword, role) in ROLES {
            if self.eat_token(keyword) {
                self.expect(b'=')?;
                for index in self.list(b'{', b'}', &mut Self::factors)?.into_iter().flatten() {
                    let factor = factors.get_mut(index).ok_or_else(|| unsized_factor(self))?;
                    match role {
                        Some(role) => factor.role = role,
                        None => factor.is_blocked = true,
                    }
                }
            }
        }
        if tensors.iter().flatten().flatten().any(|&index| index >= factors.len()) {
            return Err(unsized_factor(self));
        }
        let is_custom = self.eat(b',');
        if is_custom {
            self.expect_token("custom")?;
        }
        self.expect(b'>')?;
        Ok(ShardingRule { factors, tensors, operand_count, is_custom })
    }

    /// The factors of one dimension, such as `ij`. After `z` come `z_1`, `z_2` and so on.
    fn factors(&mut self) -> Result<SmallVec<[usize; 2]>> {
        let mut factors = SmallVec::new();
        while let letter @ b'i'..=b'z' = self.peek() {
            self.at += 1;
            let beyond = if letter == b'z' && self.eat(b'_') { self.size()? } else { 0 };
            factors.push(usize::from(letter - b'i') + beyond);
        }
        if factors.is_empty() { Err(self.expected("a factor, from `i` to `z`")) } else { Ok(factors) }
    }
}
