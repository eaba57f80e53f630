//! All that outlasts a call, as TensorFlow's variables: the model's own variables, its hash tables, the hidden state of
//! its recurrent ops, and how far each random op has drawn.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tandem_bytecode::damaged;
use tandem_ir::{
    Attribute, Attributes, ElementType, Literal, Result, Scalar, Shape, Tensor, TensorType, Type, TypeKind, ValueId,
    Values,
};
use tandem_tensorflow::unranked;

use super::Writer;
use super::subgraph::Step;

/// TensorFlow's ops that count what they have drawn.
const COUNTING: [&str; 4] = ["RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal"];
/// The container of hash tables, which never change once they are filled.
const TABLES: &str = "tandem.tables";

#[derive(Default)]
pub(super) struct State {
    /// The subgraphs that run before the first call.
    pub initializers: BTreeSet<usize>,
    /// The variables that tandem adds, with their first values.
    pub added: Vec<(Variable, Literal)>,
    /// The place in `added` of the tensors that are hidden state, by their subgraphs and indices.
    hidden: FxHashMap<(usize, usize), usize>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Variable {
    pub container: String,
    pub name: String,
}

impl Variable {
    /// From the options of a `VAR_HANDLE`, or the attributes of a `tf.VarHandleOp`.
    pub fn named_by(attributes: &Attributes) -> Self {
        let text = |key: &str| match attributes.get(key) {
            Some(Attribute::String(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
            _ => String::new(),
        };
        Self { container: text("container"), name: text("shared_name") }
    }

    pub fn is_table(&self) -> bool {
        self.container == TABLES
    }
}

impl<'a> Writer<'a> {
    pub(super) fn handle(&mut self, variable: &Variable) -> ValueId {
        // For TensorFlow, no two handles without a name are the same variable.
        let name = if variable.name.is_empty() { "unnamed" } else { &variable.name };
        let names = Attributes::default().with("container", Attribute::string(&variable.container));
        let scalar = Scalar::Opaque("!tf_type.resource".into());
        let ty = Type::new(TypeKind::Tensor(TensorType { shape: Some(Shape::new()), scalar, encoding: None }));
        self.op("tf.VarHandleOp", &[], vec![ty], names.with("shared_name", Attribute::string(name)))[0]
    }

    pub(super) fn read_variable(&mut self, handle: ValueId, ty: Type) -> ValueId {
        self.op("tf.ReadVariableOp", &[handle], vec![ty], Attributes::default())[0]
    }

    pub(super) fn assign(&mut self, handle: ValueId, value: ValueId) {
        self.op("tf.AssignVariableOp", &[handle, value], Vec::new(), Attributes::default());
    }

    fn add_variable(&mut self, purpose: &str, first: Literal) -> usize {
        let at = self.state.added.len();
        self.state.added.push((Variable { container: String::new(), name: format!("tandem.{purpose}{at}") }, first));
        at
    }

    /// The handle and the type of one of the variables that tandem adds.
    fn added(&mut self, at: usize) -> (ValueId, Type) {
        let (variable, first) = self.state.added[at].clone();
        (self.handle(&variable), first.ty)
    }

    /// It starts as zeros.
    fn hidden_state(&mut self, subgraph: usize, index: usize) -> Result<(ValueId, Type)> {
        if let Some(&at) = self.state.hidden.get(&(subgraph, index)) {
            return Ok(self.added(at));
        }
        let tensor = &self.model.subgraphs[subgraph].tensors[index];
        let ty = &tensor.stored_type;
        let (Some(element), Some(dims)) = (ty.element().filter(|element| element.size() > 0), ty.static_dims()) else {
            return Err(damaged(tensor.offset, format!("an op's state has the type {ty}")));
        };
        let zero = tensor.quantization.as_ref().map_or(0, |quantization| quantization.zero_points[0]);
        let at = self.add_variable("state", Literal::splat(Tensor::filled(element, &[], zero as f64), dims));
        self.state.hidden.insert((subgraph, index), at);
        Ok(self.added(at))
    }

    pub(super) fn read_hidden_state(&mut self, subgraph: usize, index: usize) -> Result<ValueId> {
        let (handle, ty) = self.hidden_state(subgraph, index)?;
        Ok(self.read_variable(handle, ty))
    }

    pub(super) fn stateful_or_builtin(&mut self, name: &str, step: Step<'a>) -> Result<Values> {
        let (operator, none) = (step.operator, Attributes::default());
        let one = |value: ValueId| Ok(Values::from_slice(&[value]));
        match (name, &step.operands[..]) {
            ("call_once", _) => {
                self.state.initializers.extend(&operator.subgraphs);
                Ok(Values::new())
            }
            ("var_handle", _) => one(self.handle(&Variable::named_by(&operator.options))),
            ("read_variable", _) => Ok(self.op("tf.ReadVariableOp", &step.operands, step.types, none)),
            ("assign_variable", _) => Ok(self.op("tf.AssignVariableOp", &step.operands, step.types, none)),
            // A table is a variable that holds its keys and values as one tensor.
            ("hashtable", _) => {
                let id = operator.options.get("table_id").and_then(Attribute::as_integer).unwrap_or_default();
                one(self.handle(&Variable { container: TABLES.into(), name: format!("table{id}") }))
            }
            ("hashtable_import", &[table, keys, values]) => {
                let entries =
                    self.op("tfl.hashtable_import", &[keys, values], vec![unranked(ElementType::String)], none);
                self.assign(table, entries[0]);
                Ok(Values::new())
            }
            ("hashtable_find" | "hashtable_size", &[table, ref others @ ..]) => {
                let operands = [&[self.read_variable(table, unranked(ElementType::String))], others].concat();
                Ok(self.op(&format!("tfl.{name}"), &operands, step.types, none))
            }
            ("random_uniform" | "random_standard_normal", _) => self.random(name, step),
            _ if name.ends_with("lstm") || name.ends_with("rnn") || name == "svdf" => self.recurrent(name, step),
            _ => self.builtin(name, step, (&[], Vec::new())),
        }
    }

    pub(super) fn flex(&mut self, name: &str, step: Step) -> Values {
        let mut attributes = step.operator.options.clone();
        if COUNTING.contains(&name) {
            let at = self.add_counter();
            attributes.set("_tandem_stream", Attribute::string(&self.state.added[at].0.name));
        }
        self.op(&format!("tf.{name}"), &step.operands, step.types, attributes)
    }

    fn add_counter(&mut self) -> usize {
        self.add_variable("drawn", Literal::new(Tensor::zeros(ElementType::U64, &[])))
    }

    /// The op gains two operands, its own number and how far it has drawn, and one result, how far that is now.
    fn random(&mut self, name: &str, step: Step) -> Result<Values> {
        let at = self.add_counter();
        let (handle, ty) = self.added(at);
        let operands = [self.scalar(ElementType::U64, at as f64), self.read_variable(handle, ty.clone())];
        let mut results = self.builtin(name, step, (&operands, vec![ty]))?;
        let drawn = results.pop().expect("the result that was added");
        self.assign(handle, drawn);
        Ok(results)
    }

    /// The op gains a result for each operand that is hidden state, which is its next value.
    fn recurrent(&mut self, name: &str, step: Step) -> Result<Values> {
        let (subgraph, outputs) = (step.subgraph, step.types.len());
        let tensors = &self.model.subgraphs[subgraph].tensors;
        let states = step.operator.inputs.iter().flatten().filter(|&&at| tensors[at].is_variable);
        let states = states.map(|&at| self.hidden_state(subgraph, at)).collect::<Result<Vec<_>>>()?;
        let (handles, types): (Vec<_>, _) = states.into_iter().unzip();
        let mut results = self.builtin(name, step, (&[], types))?;
        handles.into_iter().zip(results.drain(outputs..)).for_each(|(handle, next)| self.assign(handle, next));
        Ok(results)
    }
}
