//! TFLite models, against the answers that `make.py` recorded from the interpreter.

mod damaged;

use std::path::{Path, PathBuf};

use tandem::{Backend, Chip, Engine, Host, Inputs, Options, Outcome, Program, Runtime};

fn file(name: &str, ending: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/tflite/models/{name}.{ending}"))
}

fn model(name: &str) -> Program {
    Program::open(file(name, "tflite")).unwrap()
}

fn options(chip: &str) -> Options {
    let mut options = Options::default();
    (options.backend, options.chip) = (Backend::Cpu, Chip::named(chip).unwrap());
    options
}

/// Runs a program that is the model of this name, and requires the recorded answers.
#[track_caller]
fn agrees(name: &str, program: Program, options: &Options) -> Outcome {
    let parameters = program.parameters().unwrap();
    let mut inputs = Inputs::new(&parameters);
    inputs.add_file(file(name, "inputs.npz")).unwrap();
    let executable = Runtime::embedded().load(program, options).unwrap();
    let outcome = executable.run(inputs.finish().unwrap(), &mut Host::new()).unwrap();
    let (found, expected) =
        (&outcome.results[0], &tandem_files::read_tensors(&file(name, "results.npz")).unwrap()[0].tensor);
    assert_eq!((found.element(), found.shape()), (expected.element(), expected.shape()), "{name}");
    // Far less than a step of any quantized result.
    let is_close = |at| (found.number(at) - expected.number(at)).abs() < 1e-5;
    assert!((0..found.len()).all(is_close), "{name}: expected {expected}, found {found}");
    outcome
}

#[test]
fn models_give_the_interpreters_answers_whole_split_and_saved() {
    let layers = ["layers_f32", "layers_f16", "layers_hybrid", "layers_int8"];
    for name in layers.into_iter().chain(["sequence", "fused_lstm", "undone", "rescaled", "pruned"]) {
        let mut whole = options("v5e");
        (whole.whole, whole.engine) = (true, Engine::Evaluator);
        agrees(name, model(name), &whole);
        for options in ["v5e", "edge"].map(options) {
            let folder = tempfile::tempdir().unwrap();
            model(name).split(&options).unwrap().save(&folder).unwrap();
            let saved = agrees(name, Program::open(&folder).unwrap(), &options);
            assert_eq!(agrees(name, model(name), &options).traffic, saved.traffic, "{name}");
        }
    }
}

#[test]
fn a_quantize_goes_away_only_if_it_undoes_a_dequantize() {
    let text = |name| model(name).split(&options("v5e")).unwrap().files().unwrap().remove(0).1;
    assert!(!text("undone").contains("quantize\"("), "{}", text("undone"));
    assert_eq!(text("rescaled").matches("\"tfl.quantize\"(").count(), 3);
    // Only the host's predicates cross, a byte each.
    let traffic = agrees("undone", model("undone"), &options("edge")).traffic;
    assert!(traffic.bytes < 16, "{traffic:?}");
}

#[test]
fn a_recurrent_layer_is_compiled_though_the_converter_slices_its_list() {
    assert_eq!(agrees("sequence", model("sequence"), &options("v5e")).evaluated_ops_in_loops, 0);
}

#[test]
fn arguments_have_their_signatures_names() {
    let names = model("variables").parameters().unwrap().into_iter().filter_map(|parameter| parameter.name);
    assert_eq!(names.collect::<std::collections::BTreeSet<_>>(), ["answers".into(), "features".into()].into());
}
