//! The functions that users call: one for each signature, and those by which a caller can keep the variables.

use std::collections::BTreeMap;

use tandem_bytecode::damaged;
use tandem_ir::{Attribute, Attributes, ElementType, Location, Result, ValueId, Values};
use tandem_tensorflow::unranked;

use super::state::Variable;
use super::{Writer, subgraph_name};
use crate::read::Signature;
use crate::signature::{INITIAL_VARIABLES, RESULT_NAME, VARIABLES, with_variables};

const INITIALIZE: &str = "tandem.initialize";

/// The variables that have a first value, and so can be handed from one call to the next.
type Kept = BTreeMap<Variable, ElementType>;

fn named(key: &str, name: &str) -> Attributes {
    Attributes::default().with(key, Attribute::string(name))
}

fn label(variable: &Variable) -> String {
    if variable.container.is_empty() {
        variable.name.clone()
    } else {
        format!("{}/{}", variable.container, variable.name)
    }
}

impl Writer<'_> {
    pub(super) fn entries(&mut self) -> Result<()> {
        self.location = Location::default();
        self.initializer()?;
        let kept = self.kept();
        if !kept.is_empty() {
            let body = self.region(Vec::new(), |this, _| {
                this.call(INITIALIZE, &[], Vec::new(), Attributes::default());
                Ok(this.read_all(&kept))
            })?;
            self.module.define(INITIAL_VARIABLES, false, body);
        }
        for signature in &self.model.signatures {
            self.entry(&signature.key, signature, &Kept::new())?;
            if !kept.is_empty() {
                self.entry(&with_variables(&signature.key), signature, &kept)?;
                let names = kept.keys().map(|variable| Attribute::string(&label(variable))).collect();
                let function = self.module.function_mut(&signature.key).expect("it has just been defined");
                function.attributes.set(VARIABLES, Attribute::Array(names));
            }
        }
        Ok(())
    }

    /// Does what the interpreter does before the first call.
    fn initializer(&mut self) -> Result<()> {
        let body = self.region(Vec::new(), |this, _| {
            for index in this.state.initializers.clone() {
                this.call_subgraph(index, &[], Attributes::default())?;
            }
            for (variable, first) in this.state.added.clone() {
                let (handle, first) = (this.handle(&variable), this.constant(first));
                this.assign(handle, first);
            }
            Ok(Values::new())
        })?;
        self.module.define(INITIALIZE, false, body);
        Ok(())
    }

    fn kept(&self) -> Kept {
        let module = &self.module;
        let mut reached = self.state.initializers.clone();
        let mut pending = Vec::from_iter(reached.clone());
        while let Some(index) = pending.pop() {
            let called = self.model.subgraphs[index].operators.iter().flat_map(|operator| &operator.subgraphs);
            pending.extend(called.filter(|&&callee| reached.insert(callee)));
        }
        let initializers = reached.into_iter().map(subgraph_name).chain([INITIALIZE.into()]);
        let bodies = initializers.filter_map(|name| Some(module.function(&name)?.body));
        let assignments = bodies.flat_map(|body| &module[body].ops).map(|&op| &module[op]);
        let assigned = |operands: &[ValueId]| {
            let &[handle, value] = operands else { return None };
            let variable = Variable::named_by(&module[module.producer(handle)?].attributes);
            Some((variable, module.ty(value).element()?)).filter(|(variable, _)| !variable.is_table())
        };
        assignments
            .filter(|op| op.kind.name() == "tf.AssignVariableOp")
            .filter_map(|op| assigned(&op.operands))
            .collect()
    }

    /// An assignment may change a variable's shape, so none is stated.
    fn read_all(&mut self, kept: &Kept) -> Values {
        let mut read = |(variable, &element): (&Variable, &ElementType)| {
            let handle = self.handle(variable);
            self.read_variable(handle, unranked(element))
        };
        kept.iter().map(&mut read).collect()
    }

    /// With `kept` variables, it is private, so that it is never chosen unasked.
    fn entry(&mut self, name: &str, signature: &Signature, kept: &Kept) -> Result<()> {
        let subgraph = &self.model.subgraphs[signature.subgraph];
        if name.is_empty() || self.module.function(name).is_some() {
            return Err(damaged(subgraph.offset, format!("the name {name:?} of a signature is empty or taken")));
        }
        let names: usize = kept.keys().map(|variable| 1024 + 8 * label(variable).len()).sum();
        self.budget.spend(names, subgraph.offset)?;
        let mut types = self.types(signature.subgraph, &subgraph.inputs)?;
        types.extend(kept.values().copied().map(unranked));
        let body = self.region(types, |this, arguments| {
            let (inputs, values) = arguments.split_at(subgraph.inputs.len());
            this.call(INITIALIZE, &[], Vec::new(), Attributes::default());
            for (variable, &value) in kept.keys().zip(values) {
                let handle = this.handle(variable);
                this.assign(handle, value);
            }
            let as_cluster = Attributes::default().with("_XlaMustCompile", Attribute::Bool(true));
            let mut results = this.call_subgraph(signature.subgraph, inputs, as_cluster)?;
            results.extend(this.read_all(kept));
            Ok(results)
        })?;
        self.module.define(name, kept.is_empty(), body);

        let argument = |(name, &at): (&String, &usize)| {
            let (attributes, tensor) = (named(Attributes::NAME, name), &subgraph.tensors[at]);
            if tensor.stored_type == tensor.ty || tensor.stored_type.count().is_none() {
                return attributes;
            }
            attributes.with(Attributes::USUAL_TYPE, Attribute::Type(tensor.stored_type.clone()))
        };
        let variables = |key: &'static str| kept.keys().map(move |variable| named(key, &label(variable)));
        let function = self.module.function_mut(name).expect("it has just been defined");
        let arguments = signature.inputs.iter().zip(&subgraph.inputs).map(argument);
        function.argument_attributes = arguments.chain(variables(Attributes::NAME)).collect();
        let results = signature.outputs.iter().map(|name| named(RESULT_NAME, name));
        function.result_attributes = results.chain(variables(RESULT_NAME)).collect();
        Ok(())
    }
}
