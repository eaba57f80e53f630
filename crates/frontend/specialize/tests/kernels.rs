//! Each op against TensorFlow's kernel, however much of its operands is known beforehand.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value as Json;
use tandem_ir::{DYNAMIC, ElementType, ErrorKind, Literal, Module, OpKind, Result, Tensor, Type};
use tandem_tensorflow::optimizers::Optimizer;

use crate::answers::{self, OPS, PROGRAMS};
use crate::running;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Known {
    /// Every operand is a constant.
    Everything,
    /// Integers are constants, as axes and shapes are in real programs.
    Integers,
    Shapes,
    Ranks,
}

#[derive(Clone)]
struct Case {
    op: String,
    attributes: String,
    operands: Vec<Tensor>,
    /// The first operands are this many variables, whose final values follow the op's results.
    variables: usize,
    elements: Vec<ElementType>,
    expected: Option<Vec<Tensor>>,
    /// Results that the kernel leaves as it found the memory.
    unwritten: Vec<usize>,
}

impl Case {
    fn all() -> Vec<Self> {
        let read = |record: &Json| {
            let expected = record["results"].is_array().then(|| answers::tensors(&record["results"]));
            let declared = record["declared"].as_array().into_iter().flatten();
            let declared = declared.map(|name| ElementType::from_name(name.as_str().unwrap()).unwrap());
            Self {
                op: record["op"].as_str().unwrap().into(),
                attributes: record["attributes"].as_str().unwrap().into(),
                operands: answers::tensors(&record["operands"]),
                variables: record["variables"].as_u64().unwrap() as usize,
                elements: expected.iter().flatten().map(Tensor::element).chain(declared).collect(),
                expected,
                unwritten: serde_json::from_value(record["unwritten"].clone()).unwrap_or_default(),
            }
        };
        answers::records(OPS).iter().map(read).collect()
    }

    /// A function of all the operands. Where only ranks are known, they come back from a host function first.
    fn text(&self, known: Known) -> String {
        const RESOURCE: &str = "tensor<*x!tf_type.resource>";
        let (mut arguments, mut lines, mut names, mut types) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (at, operand) in self.operands.iter().enumerate() {
            let (mut name, mut ty) = (format!("%a{at}"), Type::of(operand).to_string());
            if at < self.variables {
                ty = RESOURCE.into();
            }
            arguments.push(format!("{name}: {ty}"));
            if known == Known::Ranks && at >= self.variables {
                let open = Type::tensor(operand.element(), &vec![DYNAMIC; operand.shape().len()]).to_string();
                lines.push(format!(
                    r#"%b{at} = "tandem.host_call"({name}) <{{name = "echo", has_effect = true}}> : ({ty}) -> {open}"#
                ));
                (name, ty) = (format!("%b{at}"), open);
            }
            names.push(name);
            types.push(ty);
        }
        let results: Vec<_> = (0..self.elements.len()).map(|at| format!("%r{at}")).collect();
        let declared: Vec<_> = self.elements.iter().map(|element| format!("tensor<*x{element}>")).collect();
        let own = results.len() - self.variables;
        let (defined, own_types) =
            (results[..own].join(", ") + if own > 0 { " =" } else { "" }, declared[..own].join(", "));
        let (op, attributes, names, types) = (&self.op, &self.attributes, names.join(", "), types.join(", "));
        lines.push(format!(r#"{defined} "tf.{op}"({names}) {{{attributes}}} : ({types}) -> ({own_types})"#));
        for (at, (result, ty)) in results.iter().zip(&declared).skip(own).enumerate() {
            lines.push(format!(r#"{result} = "tf.ReadVariableOp"(%a{at}) : ({RESOURCE}) -> {ty}"#));
        }
        let (arguments, lines, results, declared) =
            (arguments.join(", "), lines.join("\n"), results.join(", "), declared.join(", "));
        format!(
            "func.func @main({arguments}) -> ({declared}) {{\n{lines}\n\"func.return\"({results}) : ({declared}) -> ()\n}}"
        )
    }

    /// The lowered function, and the operands that are still its arguments.
    fn lower(&self, known: Known) -> Result<(Module, Vec<Tensor>)> {
        let mut module = running::parse(&self.text(known));
        let (body, mut kept, mut arguments) = (module.entry()?.body, Vec::new(), Vec::new());
        for (at, (value, operand)) in module[body].arguments.clone().into_iter().zip(&self.operands).enumerate() {
            if at >= self.variables
                && (known == Known::Everything || (known == Known::Integers && operand.element().is_integer()))
            {
                let constant = OpKind::Constant(Arc::new(Literal::new(operand.clone())));
                let op = module.new_op(constant, &[], [], &[], module[body].location);
                module.set_results(op, &[value]);
                module[body].ops.insert(0, op);
            } else {
                kept.push(value);
                arguments.push(operand.clone());
            }
        }
        module.set_arguments(body, kept);
        Ok((running::lower(module, &arguments)?, arguments))
    }

    fn check(&self, known: Known) -> Result<(), String> {
        const SIZED_BY_DATA: &[&str] = &["StringSplitV2", "Unique", "UniqueWithCounts", "Where", "Range"];
        let outcome = self.lower(known).and_then(|(module, arguments)| {
            let is_static = running::is_static(&module);
            Ok((running::run(module, &arguments, |_, operands| operands)?, is_static))
        });
        let must_be_static =
            known == Known::Everything || (known == Known::Integers && !SIZED_BY_DATA.contains(&&*self.op));
        match (outcome, &self.expected) {
            (Ok((_, false)), Some(_)) if must_be_static => Err("its shapes are not static".into()),
            (Ok((mut found, _)), Some(expected)) => {
                self.unwritten.iter().for_each(|&at| found[at].bytes_mut().fill(0));
                answers::compare(&found, expected, self.roundings())
            }
            (Ok((found, _)), None) => Err(format!("expected a refusal, found {found:?}")),
            (Err(error), None)
                if matches!(error.kind, ErrorKind::Invalid | ErrorKind::Failed) && error.labels.len() == 1 =>
            {
                Ok(())
            }
            (Err(error), _) => Err(format!("{error:?}")),
        }
    }

    fn roundings(&self) -> f64 {
        let is_exact = self.op.contains("Uniform") || ["Cast", "NextAfter", "StringToNumber"].contains(&&*self.op);
        let is_narrow = self.elements.iter().any(|element| element.is_float() && element.bits() < 32);
        match (is_exact, is_narrow) {
            (true, _) => 0.0,
            (_, true) => 1.0,
            _ => 16.0,
        }
    }
}

#[test]
fn every_op_matches_its_kernel() {
    let mut failures = Vec::new();
    for case in Case::all() {
        let modes = [Known::Everything, Known::Integers, Known::Shapes, Known::Ranks];
        let failure = modes.into_iter().find_map(|known| Some((known, case.check(known).err()?)));
        failures.extend(failure.map(|(known, why)| format!("{} {{{}}} {known:?}: {why}", case.op, case.attributes)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_common_optimizers_round_as_their_kernels_whether_lifted_or_not() {
    let is_common = |case: &Case| case.op.strip_prefix("ResourceApply").and_then(Optimizer::named).is_some();
    let cases: Vec<_> = Case::all().into_iter().filter(is_common).collect();
    assert_eq!(cases.iter().map(|case| &case.op).collect::<BTreeSet<_>>().len(), 10);
    for case in cases {
        let on_host = case.text(Known::Shapes);
        let on_device = on_host.replacen(" {\n", " attributes {tf._XlaMustCompile = true} {\n", 1);
        for (text, is_lifted) in [(on_host, false), (on_device, true)] {
            let module = running::import(&text);
            assert_eq!(is_lifted, !module.all_ops().iter().any(|&op| module[op].kind.name().ends_with(&case.op)));
            let module = running::lower(module, &case.operands).unwrap();
            let found = running::run(module, &case.operands, |_, operands| operands).unwrap();
            assert_eq!(Some(found), case.expected, "{} {{{}}}, lifted: {is_lifted}", case.op, case.attributes);
        }
    }
}

/// Lowering gives a module that verifies, or an error with a place.
#[test]
fn wrong_operands_and_attributes_are_refused_in_place() {
    let odd = [
        Tensor::scalar(-1i32),
        Tensor::scalar(i64::MAX),
        Tensor::scalar(0i32),
        Tensor::scalar(f32::NAN),
        Tensor::new(&[2], &[i64::MIN, i64::MAX]),
        Tensor::new(&[2], &[1i32 << 30, 1 << 30]),
        Tensor::new(&[4], &[0i32; 4]),
        Tensor::zeros(ElementType::I32, &[0]),
        Tensor::zeros(ElementType::F32, &[0, 0]),
        Tensor::zeros(ElementType::F32, &[1, 0, 2, 0]),
        Tensor::zeros(ElementType::Bool, &[1, 1, 1, 1, 1, 1]),
        Tensor::zeros(ElementType::String, &[2]),
    ];
    let (mut seen, mut failures) = (BTreeSet::new(), Vec::new());
    for case in Case::all().into_iter().filter(|case| seen.insert(case.op.clone())) {
        let replaced = (0..case.operands.len()).flat_map(|at| odd.iter().map(move |tensor| (at, tensor)));
        let with_operand = |(at, tensor): (usize, &Tensor)| {
            let mut case = case.clone();
            case.operands[at] = tensor.clone();
            case
        };
        let numbers = [" 0 : i64", " -9 : i64", " 9223372036854775807 : i64", " \"x\""];
        let attributes = numbers.map(|number| case.attributes.replace(" 1 : i64", number).replace(" 2 : i64", number));
        let with_attributes =
            attributes.into_iter().chain([String::new()]).map(|attributes| Case { attributes, ..case.clone() });
        let shorter = Case { operands: case.operands[..case.variables].to_vec(), ..case.clone() };
        for wrong in replaced
            .map(with_operand)
            .chain(with_attributes.filter(|each| each.attributes != case.attributes))
            .chain([shorter])
        {
            let fault = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| wrong.lower(Known::Everything)))
            {
                Ok(Err(error)) if error.labels.is_empty() || error.kind == ErrorKind::Internal => error.to_string(),
                Err(_) => "a panic".into(),
                _ => continue,
            };
            failures.push(format!("{} {{{}}} {:?}: {fault}", wrong.op, wrong.attributes, wrong.operands));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_supported_op_is_tested() {
    // These have no CPU kernel or no results to record, so they are checked against what they are defined to do.
    let by_definition = [include_str!("halves.rs"), include_str!("host.rs")].concat();
    let recorded: BTreeSet<_> = Case::all().into_iter().map(|case| case.op).collect();
    let mut untested: Vec<_> = tandem_specialize::supported_ops().into_iter().flat_map(|family| family.1).collect();
    untested.retain(|&op| !recorded.contains(op) && !PROGRAMS.contains(&format!("\"tf.{op}\\\"")));
    untested.retain(|op| !by_definition.contains(&format!("\"tf.{op}\"")));
    assert_eq!(untested, [""; 0]);
}

fn documented_ops(page: &'static str) -> Vec<(&'static str, Vec<&'static str>)> {
    let (_, list) = page.split_once("\n## The ops\n").unwrap();
    let family = |section: &'static str| {
        let (heading, ops) = section.split_once('\n').unwrap();
        (heading, ops.split('`').skip(1).step_by(2).collect())
    };
    list.split("\n### ").skip(1).map(family).collect()
}

#[test]
fn the_manual_lists_exactly_the_supported_ops() {
    assert_eq!(documented_ops(include_str!("../../../../docs/tensorflow-ops.md")), tandem_specialize::supported_ops());
    assert_eq!(documented_ops(include_str!("../../../../docs/tflite.md")), tandem_specialize::supported_tflite_ops());
}
