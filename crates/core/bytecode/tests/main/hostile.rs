//! Files that no producer writes, put together by hand in version 0 of the format.

use tandem_bytecode::to_text;
use tandem_ir::{ErrorKind, Result};

const STRINGS: [&str; 4] = ["builtin", "vhlo", "name", "add_v9"];
/// The attributes that every file here starts with, and the index of the first of its own.
const UNKNOWN_LOCATION: usize = 0;
const NAME: usize = 1;
const FIRST: usize = 2;
/// Codes of builtin attributes and types.
const ARRAY: usize = 0;
const DICTIONARY: usize = 1;
const TYPE: usize = 6;
const CALL_SITE: usize = 10;
const DENSE: usize = 18;
const INTEGER: usize = 0;
const TENSOR: usize = 13;
const TUPLE: usize = 15;

/// In the longest form, which any number may have.
fn numbers(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| [0].into_iter().chain((value as u64).to_le_bytes())).collect()
}

/// An op `builtin.name`, up to its location, with the byte that says which parts follow.
fn op(parts: u8, location: usize) -> Vec<u8> {
    [numbers(&[0]), vec![parts], numbers(&[location])].concat()
}

/// A file of one op, with these builtin attributes and types.
fn read(attributes: &[Vec<usize>], types: &[Vec<usize>], op: &[u8]) -> Result<String> {
    let common = [vec![15], vec![2, 2]];
    let entries: Vec<_> = common.iter().chain(attributes).chain(types).map(|entry| numbers(entry)).collect();
    let mut sizes = vec![FIRST + attributes.len(), types.len(), 0, entries.len()];
    sizes.extend(entries.iter().map(|entry| entry.len() << 1 | 1));
    let mut strings = numbers(&[STRINGS.len()]);
    strings.extend(STRINGS.iter().rev().flat_map(|string| numbers(&[string.len() + 1])));
    strings.extend(STRINGS.iter().flat_map(|string| string.bytes().chain([0])));
    let dialects = numbers(&[2, 0, 1, 0, 1, 2, 1, 1, 3]);
    let ops = [&numbers(&[1 << 1]), op].concat();

    let mut file = b"ML\xefR\x01test\0".to_vec();
    for (kind, section) in (0..).zip([strings, dialects, entries.concat(), numbers(&sizes), ops]) {
        file.extend([vec![kind], numbers(&[section.len()]), section].concat());
    }
    to_text("hostile", &file)
}

/// Reads an op with one attribute: the last of these.
fn with_attribute(mut attributes: Vec<Vec<usize>>, types: &[Vec<usize>]) -> Result<String> {
    let last = FIRST + attributes.len() - 1;
    attributes.push(vec![DICTIONARY, 1, NAME, last]);
    read(&attributes, types, &[op(0x01, UNKNOWN_LOCATION), numbers(&[last + 1])].concat())
}

#[track_caller]
fn assert_refused(result: Result<String>, kind: ErrorKind, part: &str) {
    let error = result.unwrap_err();
    assert!(error.kind == kind && error.message.contains(part), "{:?}: {}", error.kind, error.message);
    assert!(error.message.contains("at byte "), "{}", error.message);
}

#[test]
fn cycles_are_refused() {
    assert!(with_attribute(vec![vec![ARRAY, 1, NAME]], &[]).unwrap().contains(r#"{name = ["name"]}"#));
    assert_refused(with_attribute(vec![vec![ARRAY, 1, FIRST]], &[]), ErrorKind::Limit, "nested more than");
    assert_refused(with_attribute(vec![vec![TYPE, 0]], &[vec![TUPLE, 1, 0]]), ErrorKind::Limit, "nested more than");
    let call_site = [vec![CALL_SITE, UNKNOWN_LOCATION, FIRST]];
    assert_refused(read(&call_site, &[], &op(0, FIRST)), ErrorKind::Invalid, "a part of itself");
}

#[test]
fn doubling_stops_at_the_limit() {
    let mut types = vec![vec![TUPLE, 0]];
    types.extend((0..60).map(|half| vec![TUPLE, 2, half, half]));
    assert_refused(with_attribute(vec![vec![TYPE, 60]], &types), ErrorKind::Limit, "expands to more than");
    let mut attributes = vec![vec![TYPE, 10]];
    attributes.extend((FIRST..60).map(|half| vec![ARRAY, 2, half, half]));
    assert_refused(with_attribute(attributes, &types), ErrorKind::Limit, "expands to more than");
}

#[test]
fn a_large_constant_may_recur_in_every_layer() {
    const USES: usize = 240;
    let filling = vec![0; 10_000];
    let bytes = numbers(&filling).len();
    let types = [vec![INTEGER, 8 << 2], vec![TENSOR, 1, bytes << 1, 0]];
    let attributes = vec![[vec![DENSE, 1, bytes], filling].concat(), [vec![ARRAY, USES], vec![FIRST; USES]].concat()];
    let text = with_attribute(attributes, &types).unwrap();
    assert!(text.len() > USES * 2 * bytes);
}

#[test]
fn a_deep_and_shared_stack_takes_a_line_for_each_frame() {
    const FRAMES: usize = 20_000;
    let mut frames = vec![vec![CALL_SITE, UNKNOWN_LOCATION, UNKNOWN_LOCATION]];
    frames.extend((FIRST..FIRST + FRAMES).map(|caller| vec![CALL_SITE, caller, caller]));
    let text = read(&frames, &[], &op(0, FIRST + FRAMES)).unwrap();
    assert_eq!(text.matches("callsite(").count(), frames.len());
}

#[test]
fn regions_nest_only_so_deep() {
    // One region, of one block, with no values and one op.
    let level = [op(0x10, UNKNOWN_LOCATION), numbers(&[1 << 1, 1, 0, 1 << 1])].concat();
    assert_refused(read(&[], &[], &level.repeat(1000)), ErrorKind::Limit, "regions are nested");
}

#[test]
fn a_false_count_is_refused_before_anything_is_allocated() {
    assert_refused(with_attribute(vec![vec![ARRAY, 1 << 60]], &[]), ErrorKind::Invalid, "items, found only 0 bytes");
}

#[test]
fn what_is_unknown_is_refused_by_name() {
    let newer = [numbers(&[1]), vec![0], numbers(&[UNKNOWN_LOCATION])].concat();
    assert_refused(read(&[], &[], &newer), ErrorKind::Unsupported, "vhlo.add_v9");
    assert_refused(with_attribute(vec![vec![16, 0, 0]], &[]), ErrorKind::Unsupported, "dense_resource");
    assert_refused(
        with_attribute(vec![vec![99]], &[]),
        ErrorKind::Unsupported,
        "attribute 99 of the dialect `builtin`",
    );
    assert_refused(to_text("newer", b"ML\xefR\x0f\0"), ErrorKind::Unsupported, "version 7 of the format");
}
