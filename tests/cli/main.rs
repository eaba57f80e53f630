//! The `tandem` command, as a user runs it.

mod edge;
mod released;
#[cfg(all(feature = "service", unix))]
mod service;
mod tpu;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

fn command(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tandem"));
    command.args(line.split_whitespace()).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit status, standard output and standard error.
fn tandem(line: &str, input: &[u8]) -> (i32, String, String) {
    let mut child = command(line).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[track_caller]
fn assert_refused(line: &str, input: &[u8], parts: &[&str]) {
    let (status, printed, message) = tandem(line, input);
    assert_eq!((status, &*printed), (1, ""), "{message}");
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in:\n{message}"));
}

#[test]
fn the_example_trains_split_saved_and_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().display();
    let (status, keys, _) = tandem(&format!("split examples/train.mlir -o {folder}/split"), b"");
    assert!(
        status == 0 && keys.contains("host_compute_channel_0_args") && keys.contains("examples/train.py:"),
        "{keys}"
    );
    assert_eq!(tandem(&format!("check {folder}/split"), b"").0, 0);

    for (program, round_trips) in
        [("examples/train.mlir", 500), (&format!("{folder}/split"), 500), ("examples/train.mlir --whole", 0)]
    {
        let files = format!("--inputs examples/train.npz --output {folder}/out.npz --report {folder}/report.json");
        let (status, printed, summary) = tandem(&format!("run {program} --backend cpu --repeat 2 {files}"), b"");
        assert_eq!((status, printed.lines().count()), (0, 10), "{summary}");
        let loss = tandem_files::read_tensors(&scratch.path().join("out.npz")).unwrap()[0].tensor.number(0);
        assert!((loss / JAX_LOSS - 1.0).abs() < 1e-3, "{loss}");
        let report: serde_json::Value =
            serde_json::from_slice(&std::fs::read(scratch.path().join("report.json")).unwrap()).unwrap();
        assert_eq!(report["traffic"]["round_trips"], round_trips);
        assert_eq!((&report["version"], report["run_seconds"].as_array().unwrap().len()), (&1.into(), 2));
    }
}

/// What `examples/train.py` prints.
const JAX_LOSS: f64 = 0.0030891625;

#[test]
fn text_on_standard_input_runs_on_random_inputs_and_scalars() {
    let text = "\u{feff}// No module.\r\nfunc.func @main(%x: tensor<3xf32>, %n: tensor<i32>) -> tensor<i32> {\r\n\
                %0 = stablehlo.add %n, %n : tensor<i32>\r\n return %0 : tensor<i32>\r\n}\r\n";
    let (status, _, summary) = tandem("run - --inputs random --arg arg1=21", text.as_bytes());
    assert!(status == 0 && summary.contains("result0: tensor<i32> = 42"), "{summary}");
}

#[test]
fn bad_programs_are_refused_with_their_place() {
    let main = |op: &str| {
        format!(
            "func.func @main(%x: tensor<f32>, %n: tensor<i32>) -> tensor<f32> {{\n  {op}\n  return %0 : tensor<f32>\n}}"
        )
    };
    let refused = |op, parts| assert_refused("run - --inputs random", main(op).as_bytes(), parts);
    refused("%0 = stablehlo.add %x, : tensor<f32>", &["<stdin>:2:", "expected"]);
    refused("%0 = stablehlo.add %x, %n : tensor<f32>", &["<stdin>:2:", "tensor<i32>", "tensor<f32>"]);
    refused("%0 = \"acme.blend\"(%x) : (tensor<f32>) -> tensor<f32>", &["<stdin>:2:", "acme.blend", "help:"]);
    assert_refused("run -", b"HloModule jit_f, entry_computation_layout={()->f32[]}\n", &["HLO", "as_text"]);
    assert_refused("run -", b"{ lambda ; a:f32[]. let b:f32[] = sin a in (b,) }", &["jaxpr", "as_text"]);
    assert_refused("run -", b"ML\xefR\x01", &["bytecode"]);
    assert_refused("run absent.mlir", b"", &["cannot read absent.mlir"]);
    assert_refused("run examples/train.mlir", b"", &["0 of 6", "--inputs random"]);
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    assert_eq!(tandem("run examples/train.mlir --repeat 0", b"").0, 2);
    assert!(tandem("completions bash", b"").1.contains("--replay"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_an_endless_loop() {
    let mut child = command("run tests/programs/endless.mlir --arg arg0=1").spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    // Until the handler is set, a signal is lost if this process was itself started with it ignored.
    while child.try_wait().unwrap().is_none() {
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    // The signal ends it either through the handler or, if that is not set yet, by itself.
    assert!(matches!(child.wait().unwrap().code(), Some(130) | None));
}

#[test]
fn run_has_a_flag_for_every_option_and_errors_advise_flags() {
    let usage = tandem("run --help", b"").1;
    for option in tandem_pipeline::OPTIONS {
        assert!(usage.contains(&format!("--{} ", option.flag())) || usage.contains(&format!("--{}\n", option.flag())));
    }
    assert_refused("run tests/programs/exchange.mlir --inputs random", b"", &["`--replay FILE` or `--mock`"]);
    assert_refused("run examples/train.mlir --memory-limit 1K", b"", &["raise `--memory-limit`"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_gives_one_error_and_no_panic() {
    let exchange = "tests/programs/exchange.mlir --inputs random --mock";
    // One file fails only when it is flushed, and the other while it is being written.
    let large = b"func.func @main(%x: tensor<9999xf32>) -> tensor<9999xf32> { return %x : tensor<9999xf32> }";
    for (program, input) in [(exchange, &b""[..]), ("- --inputs random", large)] {
        let (status, _, message) = tandem(&format!("run {program} --output /dev/full"), input);
        assert_eq!((status, message.lines().count()), (1, 1), "{message}");
        assert!(message.contains("cannot write /dev/full: No space left"), "{message}");
    }

    let full = || std::fs::File::create("/dev/full").unwrap();
    for (line, status) in [
        (&*format!("run {exchange} --verify"), 0),
        (&format!("sim {exchange} --seeds 1"), 0),
        (&format!("explain {exchange}"), 0),
        ("test absent.mlir", 1),
        ("run absent.mlir", 1),
        ("run --no-such-flag", 2),
    ] {
        assert_eq!(command(line).stderr(full()).output().unwrap().status.code(), Some(status), "{line}");
    }
    for line in ["chip", "check examples/train.mlir", "run tests/programs/endless.mlir --arg arg0=1"] {
        assert_eq!(command(line).stdout(full()).stderr(full()).status().unwrap().code(), Some(1), "{line}");
    }
}
