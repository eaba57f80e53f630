//! Compiling counts against the limits on memory, and so do the programs that a server keeps.

use tandem::{ElementType, ErrorKind};
use tandem_service::proto;

use crate::*;

const MEBIBYTE: u64 = 1 << 20;
const SINE: &str = "%y = stablehlo.sine %x : tensor<4xf32>";
const CALL: &str = "call @CALLEE(ARGUMENT) : (tensor<4xf32>) -> tensor<4xf32>";
const TF_SINE: &str = r#"%y = "tf.Sin"(%x) : (tensor<4xf32>) -> tensor<4xf32>"#;
const TF_CALL: &str = r#""tf.PartitionedCall"(ARGUMENT) {f = @CALLEE, config = "", config_proto = "", executor_type = ""}
    : (tensor<4xf32>) -> tensor<4xf32>"#;

/// A few kilobytes in which each function calls the one before twice, so that they inline to `2^levels` leaves.
fn doubling(leaf: &str, call: &str, levels: u32) -> String {
    let function = |name: &str, body: &str| {
        format!("func.func {name}(%x: tensor<4xf32>) -> tensor<4xf32> {{\n{body}\nreturn %y : tensor<4xf32>\n}}\n")
    };
    let mut text = function("private @f0", leaf);
    for level in 1..=levels {
        let call = |argument| call.replace("CALLEE", &format!("f{}", level - 1)).replace("ARGUMENT", argument);
        let name = if level == levels { "@main".into() } else { format!("private @f{level}") };
        text += &function(&name, &format!("%half = {}\n%y = {}", call("%x"), call("%half")));
    }
    text
}

fn wide_leaf() -> String {
    let (operands, types) = (["%x"; 200].join(", "), ["tensor<4xf32>"; 200].join(", "));
    format!(
        "%all = stablehlo.concatenate {operands}, dim = 0 : ({types}) -> tensor<800xf32>
         %y = stablehlo.slice %all [0:800:200] : (tensor<800xf32>) -> tensor<4xf32>"
    )
}

#[test]
fn a_short_text_that_would_take_much_memory_is_refused() {
    let server = serve(|options| options.limits.run_memory = 4 * MEBIBYTE);
    let raw = Raw::connect(server.url());
    let list = format!("%y = stablehlo.sine %x {{acme.list = [{}1]}} : tensor<4xf32>", "1,".repeat(100_000));
    let unreadable = [doubling(SINE, CALL, 19), doubling(TF_SINE, TF_CALL, 19), doubling(&list, CALL, 1)];
    for text in &unreadable {
        let request = tokio_stream::once(proto::CheckProgramRequest { program: raw::program(text) });
        assert_status(raw.call(raw.stub().check_program(request)), Code::ResourceExhausted, "limit for one run");
    }
    for text in unreadable.into_iter().chain([doubling(SINE, CALL, 10), doubling(&wide_leaf(), CALL, 4)]) {
        assert_status(raw.load(&text), Code::ResourceExhausted, "limit for one run");
    }
    eventually(&server, |usage| is_idle(usage) && usage.programs == 0);
    raw.load(&doubling(SINE, CALL, 4)).unwrap();
}

#[test]
fn compiling_for_the_shapes_of_a_run_counts_too() {
    let server = serve(|options| options.limits.run_memory = 4 * MEBIBYTE);
    let raw = Raw::connect(server.url());
    let run = |loaded| raw.execute(raw::open(loaded), vec![raw::floats(&[0.0; 4])]).unwrap().end();
    let [small, large] = [4, 10].map(|levels| raw.load(&doubling(TF_SINE, TF_CALL, levels)).unwrap());
    assert_status(run(&large), Code::ResourceExhausted, "limit for one run");

    let before = server.usage().program_bytes;
    assert_eq!(run(&small).unwrap(), [raw::floats(&[0.0; 4])]);
    let after = server.usage().program_bytes;
    run(&small).unwrap();
    assert!(before < after && after == server.usage().program_bytes);
    eventually(&server, is_idle);
}

#[test]
fn kept_programs_count_in_the_total_and_give_way_unless_they_are_running() {
    let server = serve(|options| options.limits.total_memory = 2 * MEBIBYTE);
    let (raw, runtime) = (Raw::connect(server.url()), connect(&server));
    let _running = occupy(&raw);
    for copy in 0..30 {
        raw.load(&format!("// {copy}\n{}", doubling(SINE, CALL, 2))).unwrap();
    }
    let full = server.usage();
    assert!((2..30).contains(&full.programs) && full.program_bytes <= 2 * MEBIBYTE, "{full:?}");

    let upload = |bytes: u64| runtime.upload(Tensor::zeros(ElementType::U8, &[bytes as usize]));
    assert_refused(upload(2 * MEBIBYTE - 1000), Code::ResourceExhausted, "too little left");
    assert_eq!(server.usage().programs, full.programs);
    let _buffer = upload(MEBIBYTE).unwrap();
    assert!(server.usage().programs < full.programs && raw.load(EXCHANGE).unwrap().cached);
}

#[test]
fn an_embedded_limit_counts_compiling_but_lets_a_small_program_through() {
    let mut options = Options::default();
    options.memory_limit = Some(64 << 10);
    let load = |text: String| try_load(&Runtime::embedded(), &text, &options);
    let zeros = || vec![Tensor::new(&[4], &[0f32; 4])];
    assert_eq!(load(doubling(SINE, CALL, 5)).unwrap().run(zeros(), &mut Host::new()).unwrap().results, zeros());
    for levels in [13, 19] {
        let error = load(doubling(SINE, CALL, levels)).err().unwrap();
        assert!(error.kind == ErrorKind::OutOfMemory && error.message.contains("compiling needs"), "{error}");
    }
}
