//! Invalid text gets a message that says what is wrong, and where.

use tandem_ir::ErrorKind;
use tandem_syntax::parse_bytes;

use crate::{function, read};

#[test]
fn each_fault_is_named_and_located() {
    for case in include_str!("../programs/invalid.txt").lines().skip(1) {
        let (message, ops) = case.split_once(" | ").unwrap();
        let text = function("%x: tensor<2x3xf32>, %s: tensor<f32>, %i: tensor<i32>", &ops.replace("\\n", "\n"));
        let error = read(&text).expect_err(case);
        assert!(error.message.starts_with(message), "expected {message}, found {error}");
        assert!(!error.labels.is_empty(), "{error}");
    }
}

#[test]
fn a_message_shows_the_line_and_the_python_source() {
    let text = function("%x: tensor<i32>", r#"  %0 = stablehlo.sine %x : tensor<i32> loc("model.py":12:8)"#);
    let expected = r#"sine: expected floats or complex numbers, found tensor<i32>
  --> test.mlir:2:3 (from model.py:12)
   | %0 = stablehlo.sine %x : tensor<i32> loc("model.py":12:8)
   | ^"#;
    assert_eq!(read(&text).unwrap_err().to_string(), expected);
}

#[test]
fn text_that_is_cut_short_is_refused_wherever_it_ends() {
    let text = tandem_syntax::print(&read(crate::valid_programs().next().unwrap()).unwrap());
    for end in 0..text.trim_end().len() {
        assert!(read(&text[..end]).is_err(), "{}", &text[..end]);
    }
}

#[test]
fn other_formats_are_recognised() {
    let cases: [(&[u8], _, _); 5] = [
        (b"ML\xefR\x0d", "MLIR bytecode", "as_text("),
        (b"HloModule jit_f, entry_computation_layout={}", "HLO text", "as_text("),
        (b"{ lambda ; a:f32[]. let b:f32[] = sin a in (b,) }", "a jaxpr", "as_text("),
        (b"node {\n  name: \"x\"\n}", "a GraphDef", "convert_graph_def("),
        (b"\x08\x01\x12\x80", "not UTF-8", "convert_function("),
    ];
    for (bytes, what, python) in cases {
        let error = parse_bytes("program", bytes.to_vec()).unwrap_err();
        assert!(error.message.contains(what) && error.help.as_ref().unwrap().contains(python), "{error}");
    }
}

#[test]
fn an_unknown_attribute_is_refused_unless_it_is_a_note() {
    let add = |attributes: &str| {
        let types = "(tensor<f32>, tensor<f32>) -> tensor<f32>";
        read(&function("%x: tensor<f32>", &format!(r#"%0 = "stablehlo.add"(%x, %x) {attributes} : {types}"#)))
    };
    for (attributes, name) in [
        ("<{saturate = true}>", "saturate"),
        ("{saturate}", "saturate"),
        ("<{my.note}>", "my.note"),
        // Other ops have these.
        ("{result_accuracy = #stablehlo.result_accuracy<ulps = 1>}", "result_accuracy"),
        ("{dimension = 0}", "dimension"),
    ] {
        let error = add(attributes).unwrap_err();
        assert!(error.message.starts_with(&format!("stablehlo.add: tandem does not know the attribute `{name}`")));
        assert_eq!((error.kind, error.labels[0].place.line), (ErrorKind::Unsupported, 2));
    }
    let notes = r#"{_mark, my.note = 1 : i64, xla_shape = "f32[]"}"#;
    assert!(tandem_syntax::print(&add(notes).unwrap()).contains(notes));
}
