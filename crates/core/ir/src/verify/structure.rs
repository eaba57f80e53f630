//! What spans ops: the scope of values, functions' results, and the graph of calls.

use rustc_hash::FxHashMap;

use super::{site::compatible, verify_op};
use crate::{Diagnostic, EntityRef, Function, Location, Module, OpId, OpKind, RegionId, Result, ValueId, limits};

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Undefined,
    Visible,
    Ended,
}

/// Of a region, with its calls inlined.
#[derive(Clone, Copy, Default)]
struct Size {
    ops: usize,
    depth: usize,
}

struct Verifier<'m> {
    module: &'m Module,
    scopes: Vec<Scope>,
    /// `None` while the function is being measured.
    sizes: FxHashMap<RegionId, Option<Size>>,
    has_calls: bool,
}

pub fn verify(module: &Module) -> Result<()> {
    let scopes = vec![Scope::Undefined; module.value_count()];
    let mut verifier = Verifier { module, scopes, sizes: FxHashMap::default(), has_calls: false };
    for &global in &module.globals {
        let op = &module[global];
        if !matches!(op.kind, OpKind::Mesh(_) | OpKind::Opaque(_)) {
            return Err(
                Diagnostic::invalid(format!("{} must be inside a function", op.kind.name())).at(module.place(global))
            );
        }
        verifier.op(global, 0)?;
        verifier.mark(&op.results, Scope::Ended);
    }
    module.functions().iter().try_for_each(|function| verifier.function(function))?;
    if verifier.has_calls {
        module.functions().iter().try_for_each(|function| verifier.measure_function(function, 0).map(drop))?;
    }
    Ok(())
}

impl Verifier<'_> {
    fn error(&self, location: Location, message: String) -> Diagnostic {
        Diagnostic::invalid(message).at(self.module.source.place(location))
    }

    fn too_deep(&self, location: Location) -> Diagnostic {
        Diagnostic::limit(format!("regions and calls are nested more than {} deep", limits::NESTING))
            .at(self.module.source.place(location))
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        self.region(function.body, 1)?;
        let (body, declared) = (&self.module[function.body], &function.result_types);
        let mut pairs = body.results.iter().zip(declared);
        if body.results.len() == declared.len() && pairs.all(|(&value, ty)| compatible(self.module.ty(value), ty)) {
            return Ok(());
        }
        let (name, found) = (function.name.escape_debug(), self.module.types(&body.results));
        Err(self.error(body.location, format!("expected @{name} to return {declared:?}, found {found:?}")))
    }

    fn mark(&mut self, values: &[ValueId], scope: Scope) {
        values.iter().for_each(|value| self.scopes[value.index()] = scope);
    }

    fn expect(&self, values: &[ValueId], scope: Scope, location: Location) -> Result<()> {
        let Some(index) = values.iter().position(|value| self.scopes[value.index()] != scope) else { return Ok(()) };
        let fault = if scope == Scope::Visible { "is not defined before its use here" } else { "is defined twice" };
        Err(self.error(location, format!("value {index}, a {}, {fault}", self.module.ty(values[index]))))
    }

    fn region(&mut self, id: RegionId, depth: usize) -> Result<()> {
        let module = self.module;
        let region = &module[id];
        if depth > limits::NESTING {
            return Err(self.too_deep(region.location));
        }
        self.expect(&region.arguments, Scope::Undefined, region.location)?;
        self.mark(&region.arguments, Scope::Visible);
        region.ops.iter().try_for_each(|&op| self.op(op, depth))?;
        self.expect(&region.results, Scope::Visible, region.location)?;
        self.mark(&region.arguments, Scope::Ended);
        region.ops.iter().for_each(|&op| self.mark(&module[op].results, Scope::Ended));
        Ok(())
    }

    fn op(&mut self, id: OpId, depth: usize) -> Result<()> {
        let op = &self.module[id];
        self.expect(&op.operands, Scope::Visible, op.location)?;
        op.regions.iter().try_for_each(|&region| self.region(region, depth + 1))?;
        self.expect(&op.results, Scope::Undefined, op.location)?;
        self.mark(&op.results, Scope::Visible);
        if depth > 0 && matches!(op.kind, OpKind::Mesh(_)) {
            return Err(self.error(op.location, "a mesh must be outside every function".into()));
        }
        self.has_calls |= op.kind.callee().is_some() || matches!(op.kind, OpKind::CustomCall(_));
        verify_op(self.module, id)
    }

    fn measure_function(&mut self, function: &Function, depth: usize) -> Result<Size> {
        match self.sizes.insert(function.body, None) {
            Some(None) => Err(Diagnostic::unsupported(format!("@{} calls itself", function.name.escape_debug()))
                .at(self.module.source.place(function.location))
                .help("write the recursion as a while loop")),
            known => {
                let size = known.flatten().map_or_else(|| self.measure(function.body, depth + 1), Ok)?;
                self.sizes.insert(function.body, Some(size));
                if depth + size.depth > limits::NESTING {
                    return Err(self.too_deep(function.location));
                }
                if size.ops > limits::INLINED_OPS {
                    let (name, limit) = (function.name.escape_debug(), limits::INLINED_OPS);
                    return Err(Diagnostic::limit(format!("@{name} has more than {limit} ops with its calls inlined"))
                        .at(self.module.source.place(function.location))
                        .help("write repeated calls as a loop"));
                }
                Ok(size)
            }
        }
    }

    fn measure(&mut self, region: RegionId, depth: usize) -> Result<Size> {
        let module = self.module;
        if depth > limits::NESTING {
            return Err(self.too_deep(module[region].location));
        }
        let mut total = Size { ops: module[region].ops.len(), depth: 1 };
        let mut add =
            |inner: Size| total = Size { ops: total.ops + inner.ops, depth: total.depth.max(inner.depth + 1) };
        for op in module[region].ops.iter().map(|&op| &module[op]) {
            for &inner in &op.regions {
                add(self.measure(inner, depth + 1)?);
            }
            let called = if let OpKind::CustomCall(call) = &op.kind { &call.called_computations[..] } else { &[] };
            for function in called.iter().chain(op.kind.callee()).filter_map(|name| module.function(name)) {
                add(self.measure_function(function, depth)?);
            }
        }
        Ok(total)
    }
}
