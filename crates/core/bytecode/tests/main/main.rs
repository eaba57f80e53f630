//! Files that jaxlib wrote, whole and damaged. `fixtures/make.py` makes them.

mod hostile;

use std::path::Path;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_bytecode::{recognises, to_text, to_text_within};
use tandem_ir::{ErrorKind, Module, Source};

const SAMPLES: [&str; 5] =
    ["ops-0.9.0.mlirbc", "ops-1.17.0.mlirbc", "ops-plain.mlirbc", "sharded-1.17.0.mlirbc", "ignoring.jaxexport"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

fn read(name: &str) -> Module {
    tandem_syntax::parse(Source::new(name, to_text(name, &fixture(name)).unwrap())).unwrap()
}

/// Without locations: MLIR gives one to every op that has none in the text.
fn printed(module: &Module) -> String {
    let text = tandem_syntax::print(module);
    let ops = text.lines().filter(|line| !line.starts_with("#loc"));
    ops.map(|line| line.split(" loc(#").next().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn bytecode_of_every_version_is_the_program_that_it_was_made_from() {
    let ops = ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "1.17.0", "plain"];
    for (name, versions) in [("ops", &ops[..]), ("sharded", &["1.17.0", "plain"])] {
        let expected = printed(&tandem_syntax::parse_bytes(name, fixture(&format!("{name}.mlir"))).unwrap());
        for version in versions {
            assert_eq!(printed(&read(&format!("{name}-{version}.mlirbc"))), expected, "{name} at {version}");
        }
    }
}

#[test]
fn an_op_keeps_its_name_and_python_line() {
    let module = read("ops-1.17.0.mlirbc");
    let ops = &module[module.entry().unwrap().body].ops;
    for (op, name) in [(ops[0], "jit(step)/zero"), (ops[8], "product")] {
        let origin = module.source.origin(module[op].location).unwrap();
        assert_eq!((&*origin.name, &*origin.file, origin.line, origin.column), (name, "model.py", 12, 4));
    }
}

#[test]
fn an_export_takes_the_callers_arguments_and_runs_as_for_a_tpu() {
    let module = read("ignoring.jaxexport");
    let types = module.types(&module[module.entry().unwrap().body].arguments);
    let types: Vec<_> = types.iter().map(ToString::to_string).collect();
    assert_eq!(types, ["tensor<2xui32>", "tensor<4xf32>", "tensor<2x3xi8>"]);
    assert!(module.source.text.contains("%arg0 = stablehlo.constant dense<1> : tensor<i32>"));
}

#[test]
fn text_and_other_flatbuffers_are_not_taken_for_bytecode() {
    assert!(SAMPLES.iter().all(|name| recognises(&fixture(name))));
    for other in [&b""[..], b"ML", b"module {}", b"\xff\xfem\0o\0", b"\x1c\0\0\0TFL3"] {
        assert!(!recognises(other), "{other:?}");
    }
}

#[test]
fn text_stays_within_the_callers_limit() {
    let bytes = fixture("ops-1.17.0.mlirbc");
    let length = to_text("ops", &bytes).unwrap().len();
    assert_eq!(to_text_within("ops", &bytes, length).unwrap().len(), length);
    assert_eq!(to_text_within("ops", &bytes, length - 1).unwrap_err().kind, ErrorKind::Limit);
}

#[test]
fn a_truncated_file_is_refused_with_its_name_and_a_byte() {
    for name in SAMPLES {
        let bytes = fixture(name);
        let whole = to_text(name, &bytes).unwrap();
        for length in 0..bytes.len() {
            match to_text(name, &bytes[..length]) {
                // An export ends in fields that running it does not need.
                Ok(text) => assert!(name.ends_with(".jaxexport") && text == whole, "{name} cut at {length}"),
                Err(error) => {
                    assert!(error.message.contains(name) && error.message.contains("at byte "), "{}", error.message);
                    assert!(error.help.is_some());
                }
            }
        }
    }
}

#[test]
fn a_mutated_file_is_read_or_refused() {
    let mut random = Pcg64::seed_from_u64(1);
    for name in SAMPLES {
        let original = fixture(name);
        let mut refused = 0;
        for _ in 0..500 {
            let mut bytes = original.clone();
            for _ in 0..random.random_range(1..4) {
                let byte = &mut bytes[random.random_range(0..original.len())];
                *byte = if random.random() { random.random() } else { *byte ^ 1 << random.random_range(0..8) };
            }
            if let Err(error) = to_text(name, &bytes).and_then(|text| tandem_syntax::parse(Source::new(name, text))) {
                assert_ne!(error.kind, ErrorKind::Internal, "{}", error.message);
                refused += 1;
            }
        }
        assert!((1..500).contains(&refused), "{refused} mutations of {name} were refused");
    }
}
