//! The files beside this one pass, on both engines, and the runner objects to ones that should not.

use std::path::{Path, PathBuf};

use tandem_conformance::{Tolerances, run_files, run_text};
use tandem_ir::ErrorKind;

#[test]
fn every_file_passes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let files: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let (mut reported, mut failures) = (Vec::new(), Vec::new());
    run_files(&files, Tolerances::STRICT, &mut |path, outcome| {
        reported.push(path.to_owned());
        failures.extend(outcome.err().map(|error| error.to_string()));
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(!files.is_empty() && reported == files);
}

fn comparison(check: &str, found: &str, expected: &str) -> String {
    format!(
        "func.func @first() {{ return }}
// -----
func.func @main() {{
  %found = stablehlo.constant dense<{found}> : tensor<f32>
  %expected = stablehlo.constant dense<{expected}> : tensor<f32>
  stablehlo.custom_call @check.{check}(%found, %expected) : (tensor<f32>, tensor<f32>) -> ()
  return
}}"
    )
}

#[test]
fn checks_hold_exactly_up_to_their_tolerance() {
    let cases = [
        ("expect_eq", "0x3F800000", "0x3F800001", [false, false]),
        ("expect_close", "0x3F800000", "0x3F800001", [true, true]),
        ("expect_close", "0x80000001", "0x00000001", [false, true]),
        ("expect_close", "0x3F800000", "0x3F800004", [false, false]),
        ("expect_close", "0x7F7FFFFF", "0x7F800000", [false, false]),
        ("expect_close", "0x7FC00000", "0xFFC00001", [true, true]),
        ("expect_almost_eq", "1.0", "1.00009", [true, true]),
        ("expect_almost_eq", "1.0", "1.0002", [false, true]),
        ("expect_almost_eq", "1.0", "0x7FC00000", [false, false]),
        ("eq", "1.0", "1.0002", [false, false]),
    ];
    for (check, found, expected, verdicts) in cases {
        let passes = |tolerances| run_text("test", &comparison(check, found, expected), tolerances).is_ok();
        assert_eq!([Tolerances::STRICT, Tolerances::UPSTREAM].map(passes), verdicts, "{check} {found} {expected}");
    }
}

#[test]
fn a_failure_names_its_line_in_the_whole_file() {
    let error = run_text("test", &comparison("expect_eq", "1.0", "2.0"), Tolerances::STRICT).unwrap_err();
    assert!(error.message.ends_with("expected 2.0, found 1.0"), "{error}");
    assert_eq!(error.labels[0].place.line, 6);
}

#[test]
fn a_receive_without_a_send_is_a_deadlock() {
    let text = r#"func.func @main() {
      %token = stablehlo.after_all : !stablehlo.token
      %0:2 = "stablehlo.recv"(%token) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 3>, is_host_transfer = true}
        : (!stablehlo.token) -> (tensor<i32>, !stablehlo.token)
      return
    }"#;
    assert_eq!(run_text("test", text, Tolerances::STRICT).unwrap_err().kind, ErrorKind::Deadlock);
}
