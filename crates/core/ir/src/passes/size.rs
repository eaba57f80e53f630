//! How large a program is once its calls are inlined, and the limits on that.
//!
//! Each function is read once, so forty functions that each call the next twice are refused at once.

use rustc_hash::FxHashMap;

use crate::{Diagnostic, Location, Module, Op, OpId, RegionId, Result, limits};

impl Module {
    /// The number of ops in a region, with those of nested regions, and those of a callee once for each call.
    ///
    /// It is at most [`limits::INLINED_OPS`]: a larger, deeper or recursive program is an error.
    pub fn inlined_size(&self, region: RegionId) -> Result<usize> {
        InlinedSizes::default().of(self, region)
    }
}

/// The operands and results of a binary op.
const NARROW: usize = 3;

/// Like [`Module::inlined_size`], remembering each function from one question to the next.
pub struct InlinedSizes {
    callees: fn(&Op) -> Vec<&str>,
    most_levels: usize,
    /// `None` while the region is being measured.
    known: FxHashMap<RegionId, Option<Size>>,
}

#[derive(Clone, Copy)]
struct Size {
    ops: usize,
    /// Of each op, the operands and results beyond [`NARROW`].
    extra_values: usize,
    /// A region that holds no other and calls nothing has one.
    levels: usize,
}

impl Size {
    fn include(&mut self, inner: Self) {
        self.ops = self.ops.saturating_add(inner.ops);
        self.extra_values = self.extra_values.saturating_add(inner.extra_values);
        self.levels = self.levels.max(inner.levels + 1);
    }
}

impl Default for InlinedSizes {
    fn default() -> Self {
        Self { most_levels: limits::NESTING + limits::ADDED_NESTING, ..Self::of_input() }
    }
}

impl InlinedSizes {
    /// For a program as it was written, to which no pass has added a level.
    pub fn of_input() -> Self {
        Self {
            callees: |op| op.kind.functions().map(|name| &**name).collect(),
            most_levels: limits::NESTING,
            known: FxHashMap::default(),
        }
    }

    /// For a dialect whose ops name their functions in attributes.
    pub fn with_callees(self, callees: fn(&Op) -> Vec<&str>) -> Self {
        Self { callees, ..self }
    }

    pub fn of(&mut self, module: &Module, region: RegionId) -> Result<usize> {
        Ok(self.remembered(module, region, 1)?.ops)
    }

    /// Like [`InlinedSizes::of`], but an op counts once more for each operand or result that a binary op would not have.
    pub fn weight_of(&mut self, module: &Module, region: RegionId) -> Result<usize> {
        self.remembered(module, region, 1).map(|size| size.ops.saturating_add(size.extra_values))
    }

    fn remembered(&mut self, module: &Module, region: RegionId, level: usize) -> Result<Size> {
        if let Some(&Some(size)) = self.known.get(&region) {
            return Ok(size);
        }
        self.known.insert(region, None);
        let size = self.measure(module, region, level)?;
        self.known.insert(region, Some(size));
        Ok(size)
    }

    fn measure(&mut self, module: &Module, region: RegionId, level: usize) -> Result<Size> {
        if level > self.most_levels {
            return Err(too_deep(module, module[region].location));
        }
        let mut size = Size { ops: 0, extra_values: 0, levels: 1 };
        for &op in &module[region].ops {
            size.ops += 1;
            size.extra_values += (module[op].operands.len() + module[op].results.len()).saturating_sub(NARROW);
            for &inner in &module[op].regions {
                size.include(self.measure(module, inner, level + 1)?);
            }
            for name in (self.callees)(&module[op]) {
                size.include(self.call(module, op, name, level + 1)?);
            }
            // A function that was measured before may be called from a deeper place now.
            if level + size.levels - 1 > self.most_levels {
                return Err(too_deep(module, module[op].location));
            }
            if size.ops > limits::INLINED_OPS {
                let message = format!("the program has more than {} ops with its calls inlined", limits::INLINED_OPS);
                return Err(Diagnostic::limit(message).at(module.place(op)).help("write repeated calls as a loop"));
            }
        }
        Ok(size)
    }

    fn call(&mut self, module: &Module, op: OpId, name: &str, level: usize) -> Result<Size> {
        let Some(callee) = module.function(name) else {
            return Err(Diagnostic::invalid(format!("the module has no function `@{}`", name.escape_debug()))
                .at(module.place(op))
                .help("export the program with its function library"));
        };
        if matches!(self.known.get(&callee.body), Some(None)) {
            return Err(Diagnostic::unsupported(format!("@{} calls itself", name.escape_debug()))
                .at(module.place(op))
                .help("write the recursion as a while loop"));
        }
        self.remembered(module, callee.body, level)
    }
}

fn too_deep(module: &Module, location: Location) -> Diagnostic {
    Diagnostic::limit(format!("regions and calls are nested more than {} deep", limits::NESTING))
        .at(module.source.place(location))
        .help("flatten the program's nested functions")
}
