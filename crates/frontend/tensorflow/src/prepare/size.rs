//! Refuses, before anything is inlined, a program that is recursive or would grow past the limits.

use rustc_hash::FxHashMap;
use tandem_ir::{Diagnostic, Function, Module, OpId, RegionId, Result, limits};

use crate::dialect;

#[derive(Clone, Copy, Default)]
struct Size {
    ops: usize,
    depth: usize,
}

struct Survey<'m> {
    module: &'m Module,
    /// By function body; `None` while it is being measured.
    sizes: FxHashMap<RegionId, Option<Size>>,
}

pub fn require_within_limits(module: &Module, entry: &Function) -> Result<()> {
    Survey { module, sizes: FxHashMap::from_iter([(entry.body, None)]) }.region(entry.body, 0).map(drop)
}

impl Survey<'_> {
    fn region(&mut self, region: RegionId, depth: usize) -> Result<Size> {
        let module = self.module;
        let mut size = Size::default();
        for &op in &module[region].ops {
            size.ops += 1;
            let mut include =
                |inner: Size| size = Size { ops: size.ops + inner.ops, depth: size.depth.max(inner.depth + 1) };
            for &inner in &module[op].regions {
                self.require_depth(op, depth + 1)?;
                include(self.region(inner, depth + 1)?);
            }
            for callee in dialect::callees(&module[op]) {
                include(self.call(op, callee, depth + 1)?);
            }
            self.require_depth(op, depth + size.depth)?;
            if size.ops > limits::INLINED_OPS {
                let message = format!("the program has over {} ops once its calls are inlined", limits::INLINED_OPS);
                return Err(Diagnostic::limit(message)
                    .at(module.place(op))
                    .help("use a loop in place of repeated calls"));
            }
        }
        Ok(size)
    }

    fn call(&mut self, op: OpId, name: &str, depth: usize) -> Result<Size> {
        let Some(callee) = self.module.function(name) else {
            return Err(Diagnostic::invalid(format!("the module has no function `@{name}`"))
                .at(self.module.place(op))
                .help("export the program with its function library"));
        };
        match self.sizes.get(&callee.body) {
            Some(&Some(size)) => Ok(size),
            Some(None) => {
                Err(Diagnostic::unsupported(format!("`@{name}` is recursive, which no device program can be"))
                    .at(self.module.place(op))
                    .help("write the recursion as a tf.while_loop"))
            }
            None => {
                self.require_depth(op, depth)?;
                self.sizes.insert(callee.body, None);
                let size = self.region(callee.body, depth)?;
                self.sizes.insert(callee.body, Some(size));
                Ok(size)
            }
        }
    }

    fn require_depth(&self, op: OpId, depth: usize) -> Result<()> {
        if depth < limits::NESTING {
            return Ok(());
        }
        Err(Diagnostic::limit(format!("calls and control flow are nested {} deep or more", limits::NESTING))
            .at(self.module.place(op))
            .help("flatten the program's nested functions"))
    }
}
