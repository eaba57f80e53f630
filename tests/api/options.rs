//! Options by name.

use tandem::{Backend, Engine, Options, Threading};

use crate::assert_mentions;

#[test]
fn options_are_set_from_text() {
    let mut options = Options::default();
    let texts = [
        ("backend", "cpu"),
        ("chip", "v6e"),
        ("assume", "hbm_gib=2, transfer_us=50"),
        ("evaluate", "1"),
        ("optimize", "False"),
        ("threading", "shared"),
        ("memory_limit", "1.5K"),
        ("queue", "3"),
    ];
    texts.iter().try_for_each(|(name, text)| options.set(name, text)).unwrap();
    assert_eq!(
        (options.backend, options.engine, options.threading),
        (Backend::Cpu, Engine::Evaluator, Threading::Shared)
    );
    assert_eq!((options.chip.name(), options.chip.memory_bytes()), ("v6e", 2 << 30));
    assert_eq!((options.optimize, options.memory_limit, options.queue), (false, Some(1536), 3));
}

#[test]
fn a_wrong_name_or_value_says_what_there_is() {
    let failure = |name, text| Options::default().set(name, text).unwrap_err();
    assert_mentions(&failure("bakend", "cpu"), &["no option \"bakend\"", "backend, chip"]);
    assert_mentions(&failure("backend", "gpu"), &["cannot set backend", "cpu or tpu", "\"gpu\""]);
    assert_mentions(&failure("chip", "v9"), &["no chip \"v9\"", "v5e"]);
    assert_mentions(&failure("chip", "absent.toml"), &["cannot read absent.toml"]);
    assert_mentions(&failure("queue", "0"), &["above 0"]);
    assert_mentions(&failure("strict", "maybe"), &["true or false"]);
}
