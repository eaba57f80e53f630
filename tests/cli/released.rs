//! What the first release stored still opens. `tests/released/README.md` says how it made each file.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tandem::Tensor;

use crate::tandem;

const RECORDED_CALL: &str = "--inputs tests/released/inputs.npz --replay tests/released/callbacks.npz";

fn from_root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn tensors(path: &Path) -> Vec<Tensor> {
    tandem_files::read_tensors(path).unwrap().into_iter().map(|entry| entry.tensor).collect()
}

fn results(line: &str) -> Vec<Tensor> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let (status, _, message) = tandem(&format!("run {line} --backend cpu --output {}", output.path().display()), b"");
    assert_eq!(status, 0, "{message}");
    tensors(output.path())
}

#[test]
fn its_stablehlo_split_and_its_recording_run() {
    // Three times 2x + 1 makes [[15, 23], [31, 3207]] of [[1, 2], [3, 400]].
    let square = [Tensor::new(&[2, 2], &[938f32, 74_106., 99_882., 10_285_562.])];
    assert_eq!(results(&format!("tests/released/stablehlo {RECORDED_CALL}")), square);
    assert_eq!(results(&format!("tests/released/program.mlir {RECORDED_CALL}")), square);
}

#[test]
fn its_tensorflow_split_runs() {
    let found = results("tests/released/tensorflow --inputs tests/tensorflow/cases/regions/inputs.npz");
    let expected = tensors(&from_root("tests/tensorflow/cases/regions/expected.npz"));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        assert!(tandem::Difference::between(found, expected).relative < 1e-4, "{found} is not {expected}");
    }
}

/// Only users' scripts read reports, so for them today's must have all that the old one had.
#[test]
fn a_report_of_the_same_run_says_what_its_report_said() {
    let read = |path: &Path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    let report = tempfile::NamedTempFile::new().unwrap();
    let flags = format!("{RECORDED_CALL} --repeat 2 --verify --report {}", report.path().display());
    let (status, _, message) = tandem(&format!("run tests/released/stablehlo {flags}"), b"");
    assert_eq!(status, 0, "{message}");
    assert_says_as_much(&read(report.path()), &read(&from_root("tests/released/report.json")), "");
}

fn assert_says_as_much(new: &Value, old: &Value, field: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().for_each(|(name, old)| assert_says_as_much(&new[name], old, &format!("{field}.{name}")));
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_says_as_much(new, old, field));
        }
        _ => match field {
            ".compile_seconds" | ".run_seconds" => {
                assert!(new.as_f64().is_some_and(|time| time > 0.0), "{field}: {new}")
            }
            // The model of the chip may get better, but not change its units.
            ".tpu.seconds" | ".tpu.waiting_seconds" | ".tpu.peak_bytes" => {
                let ratio = new.as_f64().unwrap_or(0.0) / old.as_f64().unwrap();
                assert!((0.25..4.0).contains(&ratio), "{field} is {new}, and was {old}");
            }
            // The old run was started in another folder.
            ".verify.losses.place" => assert!(new.as_str().unwrap().ends_with(old.as_str().unwrap()), "{new}"),
            _ => assert_eq!(new, old, "{field}"),
        },
    }
}
