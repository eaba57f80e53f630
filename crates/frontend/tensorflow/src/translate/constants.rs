//! One op for each distinct constant, at the start of the function.
//!
//! Every exported function repeats the few constants that it needs, which makes up about a quarter of a program.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_ir::{Attribute, Literal, OpId, OpKind, Result, Tensor, ValueId};

use super::Translator;
use crate::dialect::{self, types};

/// Larger constants are not compared by their contents.
const SMALL_BYTES: usize = 256;

#[derive(Default)]
pub struct Constants {
    pub ops: Vec<OpId>,
    /// By the address of a literal of the source.
    by_address: FxHashMap<usize, ValueId>,
    by_contents: FxHashMap<Arc<Literal>, ValueId>,
}

impl Translator<'_> {
    pub(super) fn constant(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        match (dialect::attribute(op, "value"), &op.results[..]) {
            (Some(Attribute::Dense(literal)), &[result]) if types::compatible(&literal.ty, self.source.ty(result)) => {
                let address = Arc::as_ptr(literal).addr();
                let value = self.constants.by_address.get(&address).copied().unwrap_or_else(|| {
                    let value = self.literal(id, literal);
                    *self.constants.by_address.entry(address).or_insert(value)
                });
                self.bind(&[result], &[value]);
                Ok(())
            }
            // A serialised tensor, which can be split but not run.
            (Some(Attribute::Opaque(_)), [_]) => self.plain(id),
            _ => Err(self.invalid(id, "needs a `value` of its one result's type")),
        }
    }

    /// The status of a compilation that succeeded is an empty message.
    pub(super) fn compilation_result(&mut self, id: OpId) -> Result<()> {
        let status = self.literal(id, &Arc::new(Literal::new(Tensor::from_strings(&[], vec![Vec::new()]))));
        self.require_fit(id, "results", &[status], &self.source[id].results, true)?;
        self.bind(&self.source[id].results, &[status]);
        Ok(())
    }

    fn literal(&mut self, like: OpId, literal: &Arc<Literal>) -> ValueId {
        let mut add = || {
            let kind = OpKind::Constant(literal.clone());
            let op = self.module.new_op(kind, &[], [literal.ty.clone()], &[], self.source[like].location);
            self.constants.ops.push(op);
            self.module[op].results[0]
        };
        if literal.data.bytes().len() > SMALL_BYTES || literal.data.strings().len() > 1 {
            return add();
        }
        *self.constants.by_contents.entry(literal.clone()).or_insert_with(add)
    }
}
