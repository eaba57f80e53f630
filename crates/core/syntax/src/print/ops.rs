//! One op: in its pretty form where that helps a reader, and otherwise in the generic one.

use tandem_ir::op::{CompareType, Dot, ManualComputation, Mesh, Slice};
use tandem_ir::{Attribute, EntityRef, Op, OpKind};

use super::Printer;
use super::attributes::{attribute, dense, dictionary, elements, number, separated, string, symbol};
use crate::forms::{Clause, Form, Types, form};
use crate::properties::{self, MARK, encode};

/// The op that ends a region of this one.
fn terminator(owner: &str) -> &'static str {
    match owner {
        "tf_executor.graph" => "tf_executor.fetch",
        _ if owner.starts_with("tf.") => "tf.Yield",
        _ if owner.starts_with("tf_device.") => "tf_device.return",
        _ if owner.starts_with("tf_executor.") => "tf_executor.yield",
        _ if owner.starts_with("sdy.") => "sdy.return",
        _ => "stablehlo.return",
    }
}

impl<'m> Printer<'m> {
    pub(super) fn op(&mut self, op: &'m Op) {
        let module = self.module;
        match &op.kind {
            OpKind::Opaque(_) => return self.generic(op),
            OpKind::Constant(literal) if *module.ty(op.results[0]) == literal.ty => {
                self.text("stablehlo.constant");
                self.attributes(" ", op);
                self.text(" ");
                return dense(&mut self.out, literal);
            }
            OpKind::While if self.keeps_types(op) => return self.while_loop(op),
            OpKind::Mesh(mesh) => return self.mesh(op, mesh),
            OpKind::CustomCall(call) => {
                self.call("stablehlo.custom_call ", &call.target, op);
                let own = encode(&op.kind).into_iter().map(|(name, value)| (name.into(), value)).collect();
                self.temporary_attributes(" ", properties::merged(&own, &op.attributes), op);
                return self.function_type(&op.operands, &op.results);
            }
            OpKind::Call { callee } => self.call("func.call ", callee, op),
            OpKind::Compare(direction, compare_type) => {
                self.out.extend(["stablehlo.compare ", direction.name(), ", "]);
                self.values(&op.operands);
                if *compare_type != CompareType::Unstated {
                    self.out.extend([", ", compare_type.name()]);
                }
            }
            OpKind::Slice(slice) => self.slice(op, slice),
            OpKind::DotGeneral(dot) => self.dot(op, dot),
            OpKind::ManualComputation(manual) => self.manual_computation(op, manual),
            kind => return if let Some(form) = form(kind.name()) { self.pretty(op, form) } else { self.generic(op) },
        }
        self.attributes(" ", op);
        self.function_type(&op.operands, &op.results);
    }

    fn attributes(&mut self, before: &str, op: &'m Op) {
        match op.mark {
            None => self.dictionary(before, &op.attributes),
            Some(_) => self.temporary_attributes(before, op.attributes.clone(), op),
        }
    }

    /// For a dictionary that the module does not hold, and whose address therefore means nothing.
    fn temporary_attributes(&mut self, before: &str, mut attributes: tandem_ir::Attributes, op: &Op) {
        if let Some(side) = op.mark {
            attributes.set(MARK, Attribute::string(&side.to_string()));
        }
        if !attributes.is_empty() {
            self.text(before);
            dictionary(&mut self.out, attributes.entries());
        }
    }

    fn generic(&mut self, op: &'m Op) {
        self.text("\"");
        self.text(op.kind.name());
        self.text("\"");
        self.bracketed_values(&op.operands);
        match &op.kind {
            OpKind::Opaque(opaque) if opaque.properties.is_empty() => {}
            // Remembering the text of properties that no other op has would only fill the cache.
            OpKind::Opaque(opaque) if std::sync::Arc::strong_count(opaque) == 1 => {
                self.text(" <");
                dictionary(&mut self.out, opaque.properties.entries());
                self.text(">");
            }
            OpKind::Opaque(opaque) => {
                self.dictionary(" <", &opaque.properties);
                self.text(">");
            }
            kind => {
                let mut properties = encode(kind);
                properties.sort_by_key(|(name, _)| *name);
                if !properties.is_empty() {
                    self.text(" <");
                    dictionary(&mut self.out, &properties);
                    self.text(">");
                }
            }
        }
        for (index, &region) in op.regions.iter().enumerate() {
            self.text(if index == 0 { " ({" } else { ", {" });
            if !self.module[region].arguments.is_empty() {
                self.line();
                self.text("^bb0");
                self.arguments(region, &[]);
                self.text(":");
            }
            self.block(region, terminator(op.kind.name()));
        }
        if !op.regions.is_empty() {
            self.text(")");
        }
        self.attributes(" ", op);
        self.function_type(&op.operands, &op.results);
    }

    fn pretty(&mut self, op: &'m Op, Form { clauses, types }: Form) {
        let module = self.module;
        self.text(op.kind.name());
        self.text(if op.operands.is_empty() && clauses.is_empty() { "" } else { " " });
        self.values(&op.operands);
        for (index, (Clause(keyword, ..), (_, value))) in clauses.iter().zip(encode(&op.kind)).enumerate() {
            self.comma(index + op.operands.len());
            self.out.extend([keyword, " = "]);
            match &value {
                Attribute::Integer(value, _) => number(&mut self.out, *value),
                Attribute::DenseArray(list) => {
                    self.text("[");
                    elements(&mut self.out, list);
                    self.text("]");
                }
                other => match properties::member_name(other) {
                    Some(member) => self.text(member),
                    None => attribute(&mut self.out, other),
                },
            }
        }
        self.attributes(" ", op);
        let like_result = |from: usize| op.operands[from..].iter().all(|&x| module.ty(x) == module.ty(op.results[0]));
        let (operands, between) = match types {
            Types::Same if like_result(0) => (&[][..], ""),
            Types::Result => (&[][..], ""),
            Types::Select if like_result(1) => (&op.operands[..1], ", "),
            Types::Arrow => (&op.operands[..], " -> "),
            _ => return self.function_type(&op.operands, &op.results),
        };
        self.text(" : ");
        self.types(operands);
        self.text(between);
        self.types(&op.results);
    }

    fn call(&mut self, name: &str, target: &str, op: &Op) {
        self.text(name);
        symbol(&mut self.out, target);
        self.bracketed_values(&op.operands);
    }

    fn slice(&mut self, op: &Op, slice: &Slice) {
        self.text("stablehlo.slice ");
        self.values(&op.operands);
        self.text(" [");
        let ranges = slice.start_indices.iter().zip(&slice.limit_indices).zip(&slice.strides);
        separated(&mut self.out, ranges, |out, ((start, limit), &stride)| {
            out.push_str(&if stride == 1 { format!("{start}:{limit}") } else { format!("{start}:{limit}:{stride}") });
        });
        self.text("]");
    }

    fn dot(&mut self, op: &Op, dot: &Dot) {
        self.text("stablehlo.dot_general ");
        self.values(&op.operands);
        if !dot.lhs_batching_dimensions.is_empty() {
            self.text(&format!(
                ", batching_dims = {:?} x {:?}",
                dot.lhs_batching_dimensions, dot.rhs_batching_dimensions
            ));
        }
        let (lhs, rhs) = (&dot.lhs_contracting_dimensions, &dot.rhs_contracting_dimensions);
        self.text(&format!(", contracting_dims = {lhs:?} x {rhs:?}"));
        if !dot.precision_config.is_empty() {
            self.text(", precision = [");
            separated(&mut self.out, &dot.precision_config, |out, precision| out.push_str(precision.name()));
            self.text("]");
        }
        if let Some(algorithm) = dot.algorithm {
            self.text(&format!(", algorithm = {algorithm}"));
        }
    }

    /// The pretty form of a loop states each type once.
    fn keeps_types(&self, op: &Op) -> bool {
        let types = self.module.types(&op.operands);
        let mut arguments = op.regions.iter().map(|&region| &self.module[region].arguments);
        self.module.types(&op.results) == types && arguments.all(|arguments| self.module.types(arguments) == types)
    }

    fn while_loop(&mut self, op: &'m Op) {
        let (cond, body) = (&self.module[op.regions[0]], &self.module[op.regions[1]]);
        self.text("stablehlo.while(");
        for (index, &operand) in op.operands.iter().enumerate() {
            self.comma(index);
            self.define_argument(cond.arguments[index]);
            self.names[body.arguments[index].index()] = self.names[cond.arguments[index].index()];
            self.text(" = ");
            self.value(operand);
        }
        self.text(if op.operands.is_empty() { ")" } else { ") : " });
        self.types(&op.operands);
        self.attributes(" attributes ", op);
        self.line();
        for (keyword, &region) in ["cond {", " do {"].into_iter().zip(&op.regions) {
            self.text(keyword);
            self.block(region, "stablehlo.return");
        }
    }

    fn mesh(&mut self, op: &'m Op, mesh: &Mesh) {
        self.text("sdy.mesh ");
        symbol(&mut self.out, &mesh.name);
        self.text(" = <[");
        separated(&mut self.out, &mesh.axes, |out, (axis, size)| {
            string(out, axis.as_bytes());
            out.push('=');
            number(out, *size);
        });
        self.text("]");
        if !mesh.device_ids.is_empty() {
            self.text(&format!(", device_ids={:?}", mesh.device_ids));
        }
        self.text(">");
        self.attributes(" ", op);
    }

    fn manual_computation(&mut self, op: &Op, manual: &ManualComputation) {
        self.text("sdy.manual_computation");
        self.bracketed_values(&op.operands);
        for (keyword, shardings) in
            [(" in_shardings=", &manual.in_shardings), (" out_shardings=", &manual.out_shardings)]
        {
            self.text(keyword);
            super::sharding::shardings(&mut self.out, shardings);
        }
        self.text(" manual_axes={");
        separated(&mut self.out, &manual.manual_axes, |out, axis| string(out, axis.as_bytes()));
        self.text("} ");
        self.arguments(op.regions[0], &[]);
        self.text(" {");
        self.block(op.regions[0], "sdy.return");
    }
}
