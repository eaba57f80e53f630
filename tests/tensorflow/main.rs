//! Programs that TensorFlow exported, split and run against TensorFlow's own answers. record.py writes the cases.

use std::path::{Path, PathBuf};

use tandem::{Backend, ErrorKind, Host, Inputs, Options, Outcome, Program, ReadOptions, Result, Runtime, Tensor};

const X: [f32; 4] = [0.5, -1.25, 2.0, -0.75];

fn file(case: &str, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/tensorflow/cases").join(case).join(name)
}

fn graph(feeds: &[&str], fetches: &[&str]) -> ReadOptions {
    let mut read = ReadOptions::default();
    read.feeds = feeds.iter().map(|&name| name.into()).collect();
    read.fetches = fetches.iter().map(|&name| name.into()).collect();
    read
}

fn entry(name: &str) -> ReadOptions {
    let mut read = ReadOptions::default();
    read.entry = Some(name.into());
    read
}

fn open(case: &str, read: &ReadOptions) -> Result<Program> {
    Program::open_with(file(case, "program.mlir"), read)
}

fn options() -> Options {
    let mut options = Options::default();
    options.backend = Backend::Cpu;
    options
}

/// The program as `tandem split` saves it.
fn saved(program: Program) -> Program {
    let folder = tempfile::tempdir().unwrap();
    program.split(&options()).unwrap().save(folder.path()).unwrap();
    Program::open(folder.path()).unwrap()
}

fn run(program: Program, arguments: Vec<Tensor>, mut host: Host) -> Result<Outcome> {
    Runtime::embedded().load(program, &options())?.run(arguments, &mut host)
}

fn assert_close(found: &Tensor, expected: &Tensor, what: &str) {
    assert_eq!((found.element(), found.shape()), (expected.element(), expected.shape()), "{what}");
    let is_close = |at| (found.number(at) - expected.number(at)).abs() <= 1e-5 + 1e-4 * expected.number(at).abs();
    assert!((0..found.len()).all(is_close), "{what}: expected {expected}, found {found}");
}

/// Runs a case whole, split in both ways, and from a saved split. `traffic` is the messages and round trips of the last.
fn check(case: &str, read: &ReadOptions, traffic: (u64, u64)) {
    let program = open(case, read).unwrap();
    let (mut whole, mut plain) = (options(), options());
    (whole.whole, plain.optimize) = (!program.is_split(), false);
    let expected = tandem_files::read_tensors(&file(case, "expected.npz")).unwrap();
    let text = std::fs::read_to_string(file(case, "stdout.txt")).unwrap_or_default();
    let ways = [(program.clone(), whole), (program.clone(), plain), (program.clone(), options())];
    let sent = ways.into_iter().chain([(saved(program), options())]).map(|(program, options)| {
        let executable = Runtime::embedded().load(program, &options).unwrap();
        let (mut inputs, mut printed) = (Inputs::new(executable.parameters()), Vec::new());
        inputs.add_file(file(case, "inputs.npz")).unwrap();
        let outcome = executable.run(inputs.finish().unwrap(), &mut Host::new().print_to(&mut printed)).unwrap();
        assert_eq!((outcome.results.len(), String::from_utf8(printed).unwrap()), (expected.len(), text.clone()));
        for (at, found) in outcome.results.iter().enumerate() {
            let wanted = expected.iter().find(|entry| entry.name == format!("result{at}")).unwrap();
            assert_close(found, &wanted.tensor, &wanted.name);
        }
        (outcome.traffic.messages, outcome.traffic.round_trips)
    });
    assert_eq!(sent.collect::<Vec<_>>()[2..], [traffic; 2]);
}

/// A test for each case, with its messages and round trips.
macro_rules! cases {
    ($($case:ident: $traffic:expr,)*) => {$(
        #[test]
        fn $case() {
            check(stringify!($case), &ReadOptions::default(), $traffic);
        }
    )*};
}

cases! {
    function: (6, 3),
    executor: (6, 3),
    regions: (6, 3),
    newer_marks: (6, 3),
    bridge: (19, 3),
    jit_compiled: (3, 0),
    interleaved_clusters: (4, 2),
    launches_in_host_loop: (0, 0),
    replicas: (4, 2),
    mirrored_variables: (4, 2),
    loop_in_case: (8, 4),
    dynamic_in_later_loop: (7, 3),
    dynamic_reply: (6, 3),
    optimizers: (0, 0),
    sparse_updates: (0, 0),
    marked_variables: (6, 3),
    variable_in_condition: (8, 4),
    string_state: (4, 1),
    list_on_host: (4, 1),
    stack: (0, 0),
    assertion: (0, 0),
}

#[test]
fn a_graph_runs_only_what_its_fetches_need() {
    check("graph_def", &graph(&["input0"], &["output0:0"]), (6, 3));
}

#[test]
fn any_tensor_of_a_graph_can_be_fed_and_a_node_without_outputs_can_be_fetched() {
    let (program, mut printed) = (open("graph_def", &graph(&["spare"], &["report"])).unwrap(), Vec::new());
    let outcome = run(saved(program), vec![Tensor::scalar(7f32)], Host::new().print_to(&mut printed)).unwrap();
    assert_eq!((outcome.results.len(), &printed[..]), (0, &b"7\n"[..]));

    let (program, x) = (open("graph_def", &graph(&["output0"], &["output0"])).unwrap(), Tensor::new(&[4], &X));
    assert_eq!(run(program, vec![x.clone()], Host::new()).unwrap().results, [x]);
}

#[test]
fn without_feeds_the_placeholders_are_the_arguments() {
    let executable = Runtime::embedded().load(open("graph_def", &ReadOptions::default()).unwrap(), &options()).unwrap();
    let mut types: Vec<_> = executable.parameters().iter().map(|parameter| parameter.ty.to_string()).collect();
    types.sort();
    assert_eq!(types, ["tensor<4xf32>", "tensor<f32>"]);
}

#[test]
fn wrong_names_and_old_loops_get_a_next_step() {
    let refusals = [
        ("graph_def", graph(&["input0"], &["outptu0"]), "no node named `outptu0`", "output0"),
        ("graph_def", graph(&["input0"], &["output0:1"]), "no output 1", "from 0"),
        (
            "graph_def",
            graph(&["spare"], &["output0"]),
            "`input0` is needed but not fed",
            "add input0 to `ReadOptions::feeds`",
        ),
        ("graph_def", graph(&["input0", "input0:0"], &[]), "fed twice", "once"),
        ("executor", graph(&[], &["while"]), "no node named `while`", "show_debug_info"),
        ("saved_model", ReadOptions::default(), "several public functions", "step"),
        ("saved_model", entry("train"), "no function named `train`", "total"),
        ("graph_def_v1_loop", ReadOptions::default(), "version 1 control flow", "enable_control_flow_v2"),
    ];
    for (case, read, message, help) in refusals {
        let error = open(case, &read).err().unwrap();
        assert!(error.message.contains(message) && error.help.as_ref().unwrap().contains(help), "{error}");
    }
}

#[test]
fn saved_models_start_from_their_saved_values() {
    check("saved_model", &entry("step"), (2, 1));
    check("saved_model_v1", &ReadOptions::default(), (2, 1));
    let total = run(open("saved_model", &entry("total")).unwrap(), Vec::new(), Host::new()).unwrap();
    assert_eq!(total.results, [Tensor::scalar(4.5f32)]);
}

#[test]
fn an_iterator_and_a_summary_writer_are_bound_like_callbacks() {
    let program = open("summary_and_iterator", &ReadOptions::default()).unwrap();
    for program in [program.clone(), saved(program)] {
        let mut lines = Vec::new();
        let host = Host::new().bind("iterator0", |_| Ok(vec![Tensor::new(&[4], &X)])).bind("summary", |call| {
            lines.push(serde_json::from_slice::<serde_json::Value>(&call.operands[0].strings()[0])?);
            Ok(Vec::new())
        });
        assert_eq!(run(program, vec![Tensor::scalar(1f32)], host).unwrap().results, [Tensor::scalar(4f32)]);
        let written: Vec<_> = lines.iter().map(|line| (line["step"].as_i64(), line["value"].as_f64())).collect();
        assert_eq!(written, [(Some(0), Some(2.0)), (Some(1), Some(3.0)), (Some(2), Some(4.0))]);
        assert!(lines.iter().all(|line| line["tag"] == "total"));
    }
}

#[test]
fn an_assertion_in_a_cluster_can_fail() {
    let program = open("assertion", &ReadOptions::default()).unwrap();
    let error = run(program, vec![Tensor::new(&[4], &X.map(|x| -x))], Host::new()).unwrap_err();
    assert!(error.kind == ErrorKind::Failed && error.to_string().contains("the sum is not positive"), "{error}");
}

#[test]
fn a_function_that_an_op_applies_survives_the_split() {
    let program = saved(open("applied_function", &ReadOptions::default()).unwrap());
    let (_, text) = program.split(&options()).unwrap().files().unwrap().remove(0);
    assert!(text.contains("tf.XlaVariadicSort") && text.contains("tf.Greater") && !text.contains("_tandem"), "{text}");
}

#[test]
fn strict_splitting_refuses_strings_without_a_mark() {
    let mut strict = options();
    strict.strict = true;
    let error = open("string_state", &ReadOptions::default()).unwrap().split(&strict).err().unwrap();
    assert!(error.kind == ErrorKind::Unsupported && !error.labels.is_empty(), "{error}");
}
