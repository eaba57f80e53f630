//! The program that advice is about, with its calls inlined so that a change can see all that it touches.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Aliases, Inlining, Module, OpId, OpKind, RegionId, Side, Symbol, ValueId};
use tandem_pipeline::Program;
use tandem_pipeline::internals::{inlined_ops, is_tensorflow, module_of, whole_module_mut};

use crate::units::line;

/// All trials of one report together model at most about so many ops.
pub(super) const MOST_OPS: usize = 200_000;

/// A copy of the program as it was written. Splitting uses the program up, before anyone knows if a change may help.
pub(crate) struct Original {
    program: Program,
    ops: usize,
}

impl Original {
    /// `None` if the program is too large to model twice more, with a change and without.
    pub(crate) fn of(program: &Program) -> Option<Self> {
        let ops = inlined_ops(program).ok().filter(|&ops| ops <= MOST_OPS / 2)?;
        Some(Self { program: program.clone(), ops })
    }
}

pub(super) struct Subject {
    pub(super) program: Program,
    /// With every call inlined.
    pub(super) ops: usize,
}

impl Subject {
    pub(super) fn of(original: Original) -> Option<Self> {
        let Original { mut program, ops } = original;
        if let Some(module) = whole_module_mut(&mut program) {
            inline_calls(module)?;
        }
        Some(Self { program, ops })
    }

    /// `None` if the program was read as halves, which no advice rewrites.
    pub(super) fn module(&self) -> Option<&Module> {
        (!self.program.is_split()).then(|| module_of(&self.program))
    }

    pub(super) fn is_tensorflow(&self) -> bool {
        is_tensorflow(&self.program)
    }
}

/// A call that is marked for the host stays, as the one op where the mark was written.
fn inline_calls(module: &mut Module) -> Option<()> {
    let (body, mut inlined) = (module.entry().ok()?.body, FxHashSet::<Symbol>::default());
    let choose = |module: &Module, op: OpId, _| {
        Ok(match &module[op].kind {
            _ if module[op].mark == Some(Side::Host) => Inlining::Keep,
            OpKind::Call { callee } if let Some(function) = module.function(callee) => {
                inlined.insert(callee.clone());
                Inlining::Copy(function.body)
            }
            kind if kind.is_control_flow() => Inlining::Enter,
            _ => Inlining::Keep,
        })
    };
    module.inline(body, &mut Aliases::default(), choose).ok()?;

    let kept = module.functions().iter().filter(|function| !inlined.contains(&function.name));
    let mut pending: Vec<_> = kept.map(|function| function.body).collect();
    while let Some(body) = pending.pop() {
        module.walk(body, &mut |op| {
            let still_called = module[op].kind.functions().filter(|&name| inlined.remove(name));
            pending.extend(still_called.filter_map(|name| Some(module.function(name)?.body)));
        });
    }
    module.retain_functions(|function| !inlined.contains(&function.name));
    Some(())
}

/// The line of an op, as the report names it.
pub(super) fn line_of(module: &Module, op: OpId) -> String {
    line(&module.place(op))
}

/// The region that holds all the work of a JAX program.
pub(super) fn cluster(module: &Module) -> Option<RegionId> {
    let &[op] = &module[module.entry().ok()?.body].ops[..] else { return None };
    matches!(module[op].kind, OpKind::Cluster { .. }).then(|| module[op].regions[0])
}

/// The ops that read each value, in order, with the operand's index.
pub(super) struct Readers(FxHashMap<ValueId, Vec<(OpId, usize)>>);

impl Readers {
    pub(super) fn within(module: &Module, region: RegionId) -> Self {
        let mut readers = FxHashMap::<_, Vec<_>>::default();
        module.walk(region, &mut |op| {
            for (index, &operand) in module[op].operands.iter().enumerate() {
                readers.entry(operand).or_default().push((op, index));
            }
        });
        Self(readers)
    }

    pub(super) fn of(&self, value: ValueId) -> &[(OpId, usize)] {
        self.0.get(&value).map_or(&[], Vec::as_slice)
    }
}
