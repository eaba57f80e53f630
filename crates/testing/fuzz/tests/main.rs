//! A few hundred generated programs, and the saved ones.

use tandem_fuzz::{Tally, examine, try_seeds};

const FEATURES: [&str; 21] = [
    "loop in a loop",
    "loop in a branch",
    "branch in a loop",
    "zero trips",
    "data-dependent trip count",
    "swapped loop state",
    "loop state that the body never reads",
    "shared function",
    "host call with an effect",
    "empty tensor",
    "device mark",
    "cluster in a host loop",
    "host memory",
    "slice of a host array in a loop",
    "update of a value in the host's memory",
    "run: large values travel alone",
    "run: an update is cut into pieces",
    "run: fewer round trips than the plain split",
    "run: saved as a StableHLO pair",
    "damage: found wrong",
    "damage: proved, and ran to its end",
];

#[test]
fn generated_programs_have_every_property_and_every_feature() {
    let mut tally = Tally::default();
    if let Err(failure) = try_seeds(0..200, &mut tally) {
        panic!("{failure}");
    }
    for feature in FEATURES {
        assert!(tally.count(feature) > 0, "no program has: {feature}\n{tally}");
    }
    // A rule that only wastes traffic breaks no property, but shows here. New programs or better rules change these.
    assert_eq!(tally.traffic, [[492, 8769, 262], [765, 10478, 443]]);
}

#[test]
fn saved_programs_have_every_property() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs")).unwrap() {
        let path = entry.unwrap().path();
        if let Err(violation) = examine(&std::fs::read_to_string(&path).unwrap(), &mut Tally::default()) {
            panic!("{}: {violation}", path.display());
        }
    }
}
