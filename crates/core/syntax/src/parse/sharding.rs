//! Shardy's ops and attributes: meshes, shardings and manual computations.

use tandem_ir::op::{Mesh, Sharding};
use tandem_ir::{Attribute, Result, Symbol};

use super::{Parser, ops::Draft};
use crate::forms::Types;
use crate::properties::integer;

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
                    draft.set(property, self.with_prefix("#sdy.sharding_per_value<", b'[', ">")?);
                }
                self.expect_key("manual_axes")?;
                draft.set("manual_axes", self.with_prefix("#sdy<manual_axes", b'{', ">")?);
                let arguments = self.list(b'(', b')', &mut Self::argument)?;
                draft.regions.push(self.region(arguments)?);
                self.attributes_and_function_type(draft)
            }
            "sdy.sharding_constraint" | "sdy.reshard" => {
                draft.operands.push(self.operand()?);
                draft.set("sharding", self.with_prefix("#sdy.sharding", b'<', "")?);
                draft.attributes = self.optional_dictionary()?;
                self.short_types(draft, Types::Same)
            }
            "sdy.sharding_group" => {
                draft.operands.push(self.operand()?);
                self.expect_key("group_id")?;
                draft.set("group_id", integer(self.integer()?));
                draft.attributes = self.optional_dictionary()?;
                self.short_types(draft, Types::Same)?;
                draft.results.clear();
                Ok(())
            }
            _ => Err(self.unknown_form(draft)),
        }
    }

    /// Gives an attribute back the name that a pretty form leaves out.
    fn with_prefix(&mut self, prefix: &str, open: u8, suffix: &str) -> Result<Attribute> {
        Ok(Attribute::Opaque(format!("{prefix}{}{suffix}", self.bracketed(open)?).into()))
    }

    /// `#sdy.mesh<["x"=2], device_ids=[1, 0]>`
    pub fn mesh(&mut self, name: Symbol) -> Result<Mesh> {
        self.expect_token("#sdy.mesh<")?;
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

    /// `#sdy<manual_axes{"x"}>`
    pub fn manual_axes(&mut self) -> Result<Vec<Symbol>> {
        self.expect_token("#sdy<manual_axes")?;
        self.list(b'{', b'}', &mut |parser| parser.name("the name of an axis"))
    }

    /// `#sdy.sharding_per_value<[<@mesh, [{"x"}, {}]>]>`
    pub fn shardings(&mut self) -> Result<Vec<Sharding>> {
        self.expect_token("#sdy.sharding_per_value<")?;
        self.list(b'[', b']', &mut Self::sharding)
    }

    /// `#sdy.sharding<@mesh, [{"x"}, {}]>`
    pub fn named_sharding(&mut self) -> Result<Sharding> {
        self.expect_token("#sdy.sharding")?;
        self.sharding()
    }

    fn sharding(&mut self) -> Result<Sharding> {
        let start = self.start();
        let text = self.bracketed(b'<')?;
        self.at = start + 1;
        let mesh = self.symbol()?;
        self.expect(b',')?;
        let dimensions = self.list(b'[', b']', &mut |parser| {
            let axes = parser.list(b'{', b'}', &mut Self::sharding_axis)?;
            let _priority = parser.word();
            Ok(axes.into_iter().flatten().collect())
        })?;
        let mut unreduced = Vec::new();
        while self.eat(b',') {
            if self.eat_token("replicated") {
                // It only keeps propagation from using these axes.
                self.expect(b'=')?;
                self.bracketed(b'{')?;
            } else {
                self.expect_key("unreduced")?;
                unreduced = self.list(b'{', b'}', &mut |parser| Ok(parser.axis()?.0))?;
            }
        }
        self.expect(b'>')?;
        Ok(Sharding { mesh, dimensions, unreduced, text: text.into() })
    }

    /// An axis, or nothing for `?` and for a part of an axis, which is never a manual one.
    fn sharding_axis(&mut self) -> Result<Option<Symbol>> {
        if self.eat(b'?') {
            return Ok(None);
        }
        let (axis, is_whole) = self.axis()?;
        Ok(is_whole.then_some(axis))
    }

    /// `"x"` or its part `"x":(1)2`: the name, and whether it is the whole axis.
    fn axis(&mut self) -> Result<(Symbol, bool)> {
        let axis = self.name("the name of an axis")?;
        if !self.eat(b':') {
            return Ok((axis, true));
        }
        self.bracketed(b'(')?;
        self.size()?;
        Ok((axis, false))
    }
}
