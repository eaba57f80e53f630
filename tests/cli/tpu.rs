//! The simulated chip, `explain` and `sim` on the command line.

use serde_json::Value;

use crate::{assert_refused, tandem};

const TRAIN: &str = "examples/train.mlir --inputs examples/train.npz";
const EXCHANGE: &str = "tests/programs/exchange.mlir --inputs random --arg steps=4 --mock";

#[test]
fn a_run_reports_the_chip_its_precision_and_a_trace() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, read) = (scratch.path().display(), |name| std::fs::read(scratch.path().join(name)).unwrap());
    std::fs::write(scratch.path().join("chip.toml"), tandem("chip --chip v4 --assume transfer_us=1e6", b"").1).unwrap();
    let flags =
        format!("--chip {folder}/chip.toml --verify --check-nan --report {folder}/report --trace {folder}/trace");
    let (status, printed, summary) = tandem(&format!("run {TRAIN} {flags}"), b"");
    assert_eq!((status, printed.lines().count()), (0, 5), "{summary}");
    assert!(summary.contains("estimated") && summary.contains("bf16 pass at examples/train.mlir:"), "{summary}");

    let [report, trace] = ["report", "trace"].map(|name| serde_json::from_slice::<Value>(&read(name)).unwrap());
    assert_eq!((&report["tpu"]["chip"], report["tpu"]["seconds"].as_f64().unwrap().round()), (&"v4".into(), 1000.0));
    assert!(report["verify"]["results"][0]["absolute"].as_f64().unwrap() > 0.0);
    assert!(trace["traceEvents"].as_array().unwrap().len() > 1000);
}

#[test]
fn what_does_not_fit_is_refused_and_still_explained() {
    assert_refused(&format!("run {TRAIN} --assume hbm_gib=1e-6"), b"", &["out of memory", "padded"]);
    assert_refused(&format!("run {TRAIN} --backend cpu --memory-limit 1K"), b"", &["out of memory", "1.00 KiB"]);
    let (status, text, error) = tandem("explain examples/train.mlir --assume hbm_gib=1e-6", b"");
    assert!(status == 1 && text.contains("examples/train.py:") && error.contains("out of memory"), "{text}{error}");
}

#[test]
fn sim_counts_its_faults() {
    let (status, summary, error) = tandem(&format!("sim {EXCHANGE} --seeds 9 --fault cancel@cb0:2"), b"");
    assert!(status == 0 && summary.contains("cancel fired 9 times"), "{summary}{error}");
}

#[test]
fn unknown_chips_figures_and_faults_are_wrong_command_lines() {
    for flag in ["--chip v9", "--assume speed=1", "--assume transfer_us=-1", "--fault quake", "--seeds 0"] {
        assert_eq!(tandem(&format!("sim {EXCHANGE} {flag}"), b"").0, 2, "{flag}");
    }
}
