//! The ops of a subgraph, as the body of a function.

use rustc_hash::FxHashMap;
use tandem_bytecode::damaged;
use tandem_ir::{
    Attribute, Attributes, ElementType, Literal, RegionId, Result, Scalar, Type, TypeKind, ValueId, Values,
};

use super::Writer;
use crate::read::{Code, Operator, TensorInfo, unsupported};

/// A larger constant gets a function of its own, so that the text holds it once however many subgraphs read it.
const INLINE_BYTES: usize = 64;
/// Of text, for one scale and its zero point, counted twice as the budget counts reading.
const PARAMETER_BYTES: usize = 64;

/// An op of the file with the values that it reads.
pub(super) struct Step<'a> {
    pub operator: &'a Operator,
    pub subgraph: usize,
    /// The tensors that are its operands, and then those that are its results.
    pub tensors: Vec<&'a TensorInfo<'a>>,
    pub operands: Values,
    pub types: Vec<Type>,
}

impl<'a> Writer<'a> {
    pub(super) fn subgraph(&mut self, index: usize) -> Result<RegionId> {
        let subgraph = &self.model.subgraphs[index];
        self.region(self.types(index, &subgraph.inputs)?, |this, arguments| {
            let mut values: FxHashMap<_, _> = subgraph.inputs.iter().copied().zip(arguments.iter().copied()).collect();
            for operator in &subgraph.operators {
                let inputs: Vec<usize> = operator.inputs.iter().flatten().copied().collect();
                let operands = this.read(index, &inputs, &mut values)?;
                let tensors: Vec<_> = inputs.iter().chain(&operator.outputs).map(|&at| &subgraph.tensors[at]).collect();
                let name = tensors.get(inputs.len()).map_or("", |first_result| &first_result.name);
                this.budget.spend(name.len(), operator.offset)?;
                this.locate(name);
                let types = this.types(index, &operator.outputs)?;
                let results = this.step(Step { operator, subgraph: index, tensors, operands, types })?;
                if results.len() != operator.outputs.len() {
                    let message = format!("an op has {} outputs, and not {}", operator.outputs.len(), results.len());
                    return Err(damaged(operator.offset, message));
                }
                values.extend(operator.outputs.iter().copied().zip(results));
            }
            this.read(index, &subgraph.outputs, &mut values)
        })
    }

    /// The present values of some tensors.
    fn read(&mut self, subgraph: usize, tensors: &[usize], values: &mut FxHashMap<usize, ValueId>) -> Result<Values> {
        self.charge_types(subgraph, tensors)?;
        let mut read = |at: usize| match (values.get(&at), &self.model.subgraphs[subgraph].tensors[at]) {
            (Some(&value), _) => Ok(value),
            (None, tensor) if tensor.is_variable => self.read_hidden_state(subgraph, at),
            (None, tensor) if !tensor.data.is_empty() || tensor.ty.count() == Some(0) => {
                let value = self.stored(tensor)?;
                Ok(*values.entry(at).or_insert(value))
            }
            (None, tensor) => Err(damaged(tensor.offset, format!("{:?} is read before it has a value", tensor.name))),
        };
        tensors.iter().map(|&at| read(at)).collect()
    }

    fn stored(&mut self, tensor: &TensorInfo) -> Result<ValueId> {
        self.locate(&tensor.name);
        if tensor.data.len() <= INLINE_BYTES {
            return Ok(self.constant(Literal::new(tensor.elements(self.budget)?)));
        }
        let key = tensor.identity();
        if !self.weights.contains_key(&key) {
            let (name, elements) = (format!("tandem.weights{}", self.weights.len()), tensor.elements(self.budget)?);
            let body = self.region(Vec::new(), |this, _| Ok([this.constant(Literal::new(elements))][..].into()))?;
            self.module.define(&name, false, body);
            self.weights.insert(key.clone(), name.into());
        }
        Ok(self.call(&self.weights[&key].clone(), &[], vec![tensor.stored_type.clone()], Attributes::default())[0])
    }

    fn step(&mut self, step: Step<'a>) -> Result<Values> {
        let operator = step.operator;
        match &operator.code {
            Code::Builtin("while" | "stablehlo.while") => self.repeat(step),
            Code::Builtin("if") => self.branch(step, "tf.IfRegion"),
            Code::Builtin("stablehlo.case") => self.branch(step, "tf.CaseRegion"),
            Code::Builtin("call" | "stablehlo.composite") => {
                self.call_subgraph(operator.subgraphs[0], &step.operands, Attributes::default())
            }
            // The constant is dense already.
            Code::Builtin("densify") => Ok(step.operands),
            Code::Builtin("stablehlo.custom_call") if operator.subgraphs.is_empty() => {
                let name = operator.options.get("call_target_name").and_then(Attribute::as_str);
                self.custom(name.unwrap_or_default(), step)
            }
            Code::Builtin(name) if name.starts_with("stablehlo.") => self.stablehlo(name, step),
            Code::Builtin(name) => self.stateful_or_builtin(name, step),
            Code::Flex(name) => Ok(self.flex(name, step)),
            Code::Custom(name) => self.custom(name, step),
        }
    }

    /// `added` are operands and results that follow the file's.
    pub(super) fn builtin(&mut self, name: &str, mut step: Step, added: (&[ValueId], Vec<Type>)) -> Result<Values> {
        let mut attributes = step.operator.options.clone();
        let omitted = step.operator.inputs.iter().zip(0..).filter(|(input, _)| input.is_none());
        let omitted: Vec<_> = omitted.map(|(_, at)| Attribute::integer(at, ElementType::I64)).collect();
        if !omitted.is_empty() {
            attributes.set("omitted", Attribute::Array(omitted.into()));
        }
        let quantizations = step.tensors.iter().map(|tensor| &tensor.quantization);
        let scales: usize = quantizations.clone().flatten().map(|quantization| quantization.scales.len()).sum();
        self.budget.spend(PARAMETER_BYTES * scales, step.operator.offset)?;
        if scales > 0 {
            let as_type = |quantization| Attribute::Type(Type::new(TypeKind::Scalar(Scalar::Quantized(quantization))));
            let mut each: Vec<_> = quantizations.map(|it| it.clone().map_or(Attribute::Unit, as_type)).collect();
            each.splice(step.operands.len()..step.operands.len(), added.0.iter().map(|_| Attribute::Unit));
            attributes.set(Attributes::QUANTIZATION, Attribute::Array(each.into()));
        }
        step.operands.extend_from_slice(added.0);
        step.types.extend(added.1);
        Ok(self.op(&format!("tfl.{name}"), &step.operands, step.types, attributes))
    }

    /// A host function gets only tensors, so each further set of options has a function of its own: `Name.1`, and so on.
    fn custom(&mut self, name: &'a str, step: Step<'a>) -> Result<Values> {
        let (seen, options) = (self.configurations.entry(name).or_default(), &step.operator.options);
        let next = seen.len();
        let function = match *seen.entry(options).or_insert(next) {
            0 => name.into(),
            number => format!("{name}.{number}"),
        };
        if function.is_empty() || function.contains(char::is_control) {
            return Err(unsupported(step.operator.offset, format!("a custom op named {function:?}")));
        }
        let attributes = options.clone().with("function", Attribute::string(&function));
        Ok(self.op("tfl.custom", &step.operands, step.types, attributes))
    }
}
