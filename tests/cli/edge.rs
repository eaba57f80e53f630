//! TFLite models on the chip `edge`. TensorFlow's converter wrote those in `tests/programs/edge`:
//!
//! | Model | Is |
//! |---|---|
//! | `float_island` | `relu(sin(relu(x @ w)) @ w)` in int8, with `x` of 2 by 16. The sine stays in floats |
//! | `loop` | 12 trips of `x = tanh(x @ w) + sin(x)`, likewise |
//! | `f16`, `hybrid` | A small classifier, with weights in float16 and in int8 |
//! | `open_batch` | In int8: a convolution, two reshapes, a transposed convolution, up-sampling and a classifier |

use serde_json::Value;

use crate::{assert_refused, tandem};

const MODELS: &str = "tests/programs/edge";

/// What a command prints, and its report.
fn reported(command: &str, model: &str, flags: &str) -> (String, Value) {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("report.json");
    let (status, printed, message) =
        tandem(&format!("{command} {MODELS}/{model}.tflite {flags} --report {}", file.display()), b"");
    assert_eq!(status, 0, "{message}");
    (printed, serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap())
}

/// A line for each stretch and each crossing.
fn stretches(model: &str, flags: &str) -> Vec<String> {
    let words =
        |list: &Value| list.as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(" ");
    let line = |step: &Value| {
        let text = match step["kind"].as_str().unwrap() {
            "stretch" => format!("{} {}: {}", step["side"], step["type"], words(&step["ops"])),
            kind => format!("{kind} to {}, {} bytes: {}", step["to"], step["bytes"], words(&step["types"])),
        };
        format!("{} x {}", step["runs"].as_f64().unwrap(), text.replace('"', "")).trim().to_owned()
    };
    reported("explain", model, flags).1["stretches"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_float_island_costs_one_round_trip_of_int8_values() {
    let expected = [
        "1 x host float: quantize",
        "1 x launch to device, 32 bytes: i8[2,16]",
        "1 x device int8: fully_connected",
        "1 x message to host, 32 bytes: i8[2,16]",
        "1 x host float: dequantize sin quantize",
        "1 x message to device, 32 bytes: i8[2,16]",
        "1 x device int8: fully_connected",
        "1 x join to host, 32 bytes: i8[2,16]",
        "1 x host float: dequantize",
    ];
    assert_eq!(stretches("float_island", "--chip edge"), expected);
    let traffic = &reported("run", "float_island", "--chip edge --inputs random").1["traffic"];
    assert_eq!(*traffic, serde_json::json!({"messages": 2, "bytes": 64, "round_trips": 1}));
}

#[test]
fn the_rows_add_up_to_the_step_if_nothing_overlaps() {
    let (text, report) = reported("explain", "float_island", "--chip edge --assume transfer_us=7");
    let steps = report["stretches"].as_array().unwrap();
    let sum: f64 = steps.iter().map(|step| step["seconds"].as_f64().unwrap()).sum();
    assert!((sum / report["tpu"]["step_seconds"].as_f64().unwrap() - 1.0).abs() < 1e-6, "{text}");
    assert_eq!(steps[4]["reasons"][0], "the chip has no sin");

    let row = |label| text.lines().find(|line| line.trim_start().starts_with(label)).unwrap();
    assert!(row("given").contains("transfer_us=7") && row("assumed").contains("launch_us=100"), "{text}");
    assert!(!text.contains("Python") && !text.contains(".tflite:"), "{text}");
}

#[test]
fn the_host_steers_a_loop_whose_layer_stays_on_the_chip() {
    let found = stretches("loop", "--chip edge");
    let expected = [
        "12 x host float: quantize add sin quantize less",
        "12 x message to device, 780 bytes: i8[2,16] i8[2,16] i1[]",
        "12 x device int8: fully_connected tanh add",
        "12 x message to host, 384 bytes: i8[2,16]",
        "12 x host float: dequantize",
    ];
    assert_eq!(found[2..7], expected, "{found:#?}");
    assert_eq!([&found[1], &found[7]], ["1 x launch to device, 0 bytes:", "1 x join to host, 0 bytes:"]);
}

#[test]
fn a_model_in_floats_leaves_the_chip_unused_and_is_told_so() {
    for model in ["f16", "hybrid"] {
        let (_, report) = reported("explain", model, "--chip edge");
        let stretch = &report["stretches"][1];
        assert!(stretch["side"] == "host" && stretch["type"] == model, "{report:#}");
        assert!(report["warnings"][0].as_str().unwrap().contains("Convert it to int8"));
        assert!(stretches(model, "")[1].starts_with(&format!("1 x device {model}:")));
    }
}

#[test]
fn an_open_batch_is_taken_as_stored_and_its_shapes_cost_no_round_trip() {
    let (text, _) = reported("explain", "open_batch", "--chip edge");
    assert!(text.contains("those stored in it: f32[1,8,8,3]"), "{text}");
    // Only the up-sampling goes to the host.
    assert_eq!(reported("run", "open_batch", "--chip edge --inputs random").1["traffic"]["round_trips"], 1);
}

#[test]
fn split_saved_and_whole_runs_agree() {
    for model in ["float_island", "loop", "open_batch"] {
        let (scratch, file) = (tempfile::tempdir().unwrap(), format!("{MODELS}/{model}.tflite"));
        let folder = scratch.path().display();
        assert_eq!(tandem(&format!("split {file} --chip edge -o {folder}"), b"").0, 0);
        let run = |what: &str| {
            let (status, printed, message) = tandem(&format!("run {what} --chip edge --inputs random"), b"");
            assert_eq!(status, 0, "{message}");
            printed
        };
        let whole = run(&format!("{file} --whole --backend cpu"));
        assert_eq!([run(&file), run(&folder.to_string())], [whole.clone(), whole], "{model}");
    }
}

#[test]
fn strict_makes_an_op_on_the_host_an_error() {
    let line = format!("run {MODELS}/float_island.tflite --chip edge --strict --inputs random");
    assert_refused(&line, b"", &["cannot run tfl.quantize: the chip has no f32", "leave out `--strict`"]);
}

#[test]
fn weights_that_do_not_fit_are_streamed_and_activations_are_refused() {
    let with_bytes = |bytes: f64| format!("--chip edge --assume hbm_gib={}", bytes / f64::from(1 << 30));
    let seconds = |report: &Value| report["tpu"]["seconds"].as_f64().unwrap();
    let (roomy, kept) = reported("explain", "float_island", "--chip edge");
    let (tight, streamed) = reported("explain", "float_island", &with_bytes(200.0));
    assert!(roomy.contains("all kept on the chip") && tight.contains("the host streams"), "{roomy}{tight}");
    // Each layer's 256 bytes of weights cross at 0.4 GB/s, which hides its 0.1 µs of arithmetic.
    assert!(seconds(&streamed) - seconds(&kept) > 2.0 * (256.0 / 0.4e9 - 0.1e-6));

    let line = format!("run {MODELS}/float_island.tflite --inputs random {}", with_bytes(40.0));
    assert_refused(&line, b"", &["out of memory", "a smaller batch"]);
}
