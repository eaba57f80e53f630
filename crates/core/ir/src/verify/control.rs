//! Control flow, calls and tuples.

use super::site::*;
use crate::op::{Composite, CustomCall};
use crate::{DYNAMIC, Diagnostic, ElementType, Function, OpKind, Result, Type, TypeKind, limits};

/// The type of a value that has either of these.
fn either(a: &Type, b: &Type) -> Type {
    let (Some(tensor), true) = (a.as_tensor(), a != b) else { return a.clone() };
    let mut tensor = tensor.clone();
    let sizes = a.dims().zip(b.dims()).map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| if a == b { a } else { DYNAMIC }));
    tensor.shape = sizes.map(Iterator::collect);
    Type::new(TypeKind::Tensor(tensor))
}

fn future(ty: &Type) -> Type {
    Type::new(TypeKind::Opaque(format!("!stablehlo.future<{ty}>").into()))
}

impl<'m> Site<'m> {
    fn operand_types(&self) -> Vec<Type> {
        self.module.types(&self.op.operands)
    }

    fn region_results(&self, index: usize) -> Vec<Type> {
        self.module.types(&self.module[self.op.regions[index]].results)
    }

    pub fn while_loop(&self) -> Result<Inferred> {
        self.takes(self.op.operands.len(), 2)?;
        let state = self.operand_types();
        self.region_has_type("C1", 0, &state, &[Type::tensor(ElementType::Bool, &[])])?;
        self.region_has_type("C2", 1, &state, &state)?;
        let types = state.iter().zip(self.region_results(1)).map(|(first, next)| either(first, &next)).collect();
        Ok(Inferred { constraint: "C3", types })
    }

    /// In TensorFlow, state that is declared with an open shape may start with one known shape and go on with another.
    pub fn loop_of_declared_state(&self) -> Result<()> {
        self.takes(self.op.operands.len(), 2)?;
        let state = self.module.types(&self.module[self.op.regions[1]].arguments);
        self.have_types("", "operands", &self.op.operands, &state)?;
        self.have_types("C3", "results", &self.op.results, &state)?;
        self.region_has_type("C1", 0, &state, &[Type::tensor(ElementType::Bool, &[])])?;
        self.region_has_type("C2", 1, &state, &state)
    }

    /// The selector's type, the number of branches, and the constraints on their arguments, agreement and results.
    fn branch_form(&self) -> (ElementType, usize, [&'static str; 3]) {
        match self.op.kind {
            OpKind::If => (ElementType::Bool, 2, ["C1", "C2", "C3"]),
            _ => (ElementType::I32, self.op.regions.len().max(1), ["C2", "C3", "C4"]),
        }
    }

    /// In TensorFlow, branches may differ even in rank if the result leaves that open.
    pub fn branch_of_declared_results(&self) -> Result<()> {
        let (selector, branches, [on_arguments, _, constraint]) = self.branch_form();
        self.takes(1, branches)?;
        self.have_types("", "operands", &self.op.operands, &[Type::tensor(selector, &[])])?;
        let declared = self.module.types(&self.op.results);
        self.op.regions.iter().try_for_each(|&region| {
            self.have_types(on_arguments, "region arguments", &self.module[region].arguments, &[])?;
            self.have_types(constraint, "region results", &self.module[region].results, &declared)
        })
    }

    pub fn branch(&self) -> Result<Inferred> {
        self.branch_of_declared_results()?;
        let (.., [_, on_branches, constraint]) = self.branch_form();
        let mut types = self.region_results(0);
        for &region in &self.op.regions {
            for (ty, &result) in types.iter_mut().zip(&self.module[region].results) {
                let other = self.module.ty(result);
                let same_rank = ty.dims().zip(other.dims()).is_none_or(|(a, b)| a.len() == b.len());
                self.require(on_branches, same_rank, "the same type from each branch", &[&*ty, other])?;
                *ty = either(ty, other);
            }
        }
        Ok(Inferred { constraint, types })
    }

    fn function(&self, name: &str) -> Result<&'m Function> {
        self.module.function(name).ok_or_else(|| self.violates("", format!("@{} is not defined", name.escape_debug())))
    }

    pub fn call(&self, callee: &str) -> Result<Inferred> {
        self.no_regions()?;
        let [on_inputs, constraint] = if matches!(self.op.kind, OpKind::Composite(_)) { ["C3", "C4"] } else { [""; 2] };
        let function = self.function(callee)?;
        self.have_types(
            on_inputs,
            "operands",
            &self.op.operands,
            &self.module.types(&self.module[function.body].arguments),
        )
        .map_err(|error| error.label(self.module.source.place(function.location), "the callee"))?;
        Ok(Inferred { constraint, types: function.result_types.clone() })
    }

    pub fn composite(&self, Composite { name, decomposition }: &Composite) -> Result<Inferred> {
        let is_namespaced = name.contains('.') && !name.split('.').any(str::is_empty);
        self.require("C1", is_namespaced, "a name such as `library.op`", name)?;
        self.call(decomposition)
    }

    pub fn custom_call(&self, call: &CustomCall) -> Result<Inferred> {
        self.no_regions()?;
        call.called_computations.iter().try_for_each(|name| self.function(name).map(drop))?;
        Ok(self.as_declared())
    }

    pub fn optimization_barrier(&self) -> Result<Inferred> {
        self.no_regions()?;
        Ok(Inferred { constraint: "C1", types: self.operand_types() })
    }

    pub fn async_start(&self) -> Result<Inferred> {
        self.takes(self.op.operands.len(), 1)?;
        let body = &self.module[self.op.regions[0]];
        self.equal("C1", "the number of ops in the body", 1, body.ops.len())?;
        let inner = &self.module[body.ops[0]].kind;
        use OpKind::{Collective, DynamicSlice, DynamicUpdateSlice, Slice};
        let is_allowed = matches!(inner, Collective(_) | Slice(_) | DynamicSlice { .. } | DynamicUpdateSlice);
        self.require("C2", is_allowed, "a collective or a slice", &inner.name())?;
        self.have_types("C3", "region arguments", &body.arguments, &self.operand_types())?;
        Ok(Inferred { constraint: "C4", types: self.region_results(0).iter().map(future).collect() })
    }

    pub fn async_done(&self) -> Result<Inferred> {
        self.takes(1, 0)?;
        let result = self.result(0)?.ty;
        self.have_types("C1", "operands", &self.op.operands, &[future(result)])?;
        Ok(Inferred::one("C1", result.clone()))
    }

    pub fn tuple(&self) -> Result<Inferred> {
        self.no_regions()?;
        Ok(Inferred::one("C1", Type::new(TypeKind::Tuple(self.operand_types()))))
    }

    pub fn get_tuple_element(&self, index: usize) -> Result<Inferred> {
        self.takes(1, 0)?;
        let operand = self.module.ty(self.op.operands[0]);
        let TypeKind::Tuple(members) = operand.kind() else {
            return Err(self.violates("", format!("expected a tuple, found {operand}")));
        };
        self.below("C1", "index", &[index], members.len())?;
        Ok(Inferred::one("C2", members[index].clone()))
    }

    pub fn cluster(&self) -> Result<Inferred> {
        self.takes(0, 1)?;
        self.have_types("", "region arguments", &self.module[self.op.regions[0]].arguments, &[])?;
        Ok(Inferred { constraint: "", types: self.region_results(0) })
    }

    /// While it is being split, a cluster captures nothing: its operands are its region's arguments.
    pub fn cluster_with_operands(&self) -> Result<()> {
        self.takes(self.op.operands.len(), 1)?;
        self.have_types("", "region arguments", &self.module[self.op.regions[0]].arguments, &self.operand_types())?;
        self.have_types("", "results", &self.op.results, &self.region_results(0))
    }

    pub fn replicate(&self, replicas: usize) -> Result<Inferred> {
        self.takes(self.op.operands.len(), 1)?;
        self.require("", replicas > 0, "at least one replica", &replicas)?;
        self.within_replica_limit(replicas)?;
        let body = &self.module[self.op.regions[0]];
        self.takes(body.arguments.len() * replicas, 1)?;
        self.equal("", "the number of results", body.results.len() * replicas, self.op.results.len())?;
        let repeated =
            |types: Vec<Type>| types.into_iter().flat_map(|ty| std::iter::repeat_n(ty, replicas)).collect::<Vec<_>>();
        self.have_types("", "operands", &self.op.operands, &repeated(self.module.types(&body.arguments)))?;
        Ok(Inferred { constraint: "", types: repeated(self.region_results(0)) })
    }

    pub fn within_replica_limit(&self, count: usize) -> Result<()> {
        if count <= limits::REPLICAS {
            return Ok(());
        }
        let message = format!("this op needs {count} devices, and the limit is {}", limits::REPLICAS);
        Err(Diagnostic::limit(message).at(self.module.place(self.id)))
    }
}
