//! Chips and their padding. What programs do on them is tested through the public API.

use tandem_ir::{ElementType as E, Type};
use tandem_tpu::{Chip, Size, brief_toml, grid};

fn padded(chip: &str, element: E, dims: &[usize]) -> u64 {
    Chip::named(chip).unwrap().padded_bytes(&Type::tensor(element, dims)).unwrap()
}

#[test]
fn vectors_take_the_smallest_tile_that_holds_them() {
    let sizes = [0, 1, 128, 129, 513, 1025].map(|count| padded("v5e", E::F32, &[count]));
    assert_eq!(sizes, [0, 512, 512, 1024, 4096, 8192]);
    assert_eq!([E::Bool, E::BF16, E::F64].map(|element| padded("v5e", element, &[512])), [512, 1024, 4096]);
}

#[test]
fn matrices_are_tiled_on_the_pair_of_axes_that_pads_least() {
    assert_eq!(padded("v5e", E::F32, &[12, 12]), 16 * 128 * 4);
    assert_eq!(padded("v5e", E::F32, &[96, 3]), 4 * 128 * 4);
    assert_eq!(padded("v5e", E::F32, &[4, 12, 10]), 10 * 4 * 128 * 4);
    assert_eq!(padded("v5e", E::U8, &[5, 4, 4]), 4 * 4 * 128);
    assert_eq!(["v5e", "7x"].map(|chip| padded(chip, E::BF16, &[24, 128])), [24 * 128 * 2, 32 * 128 * 2]);
}

/// As the v5e compiler reported them.
#[test]
fn narrow_types_keep_tiles_of_eight_rows_and_of_1024_elements() {
    let rows = [9, 17, 33, 72].map(|rows| padded("v5e", E::I8, &[rows, 128]) / 128);
    assert_eq!(rows, [16, 24, 40, 72]);
    assert_eq!([padded("v5e", E::I8, &[1500]), padded("v5e", E::BF16, &[5000])], [2048, 10240]);
}

#[test]
fn grids_are_those_of_real_slices() {
    let [flat, solid] = ["v5e", "v5p"].map(|name| Chip::named(name).unwrap());
    assert_eq!([1, 2, 8, 32, 256].map(|n| grid(&flat, n)), [[1, 1, 1], [2, 1, 1], [2, 4, 1], [4, 8, 1], [16, 16, 1]]);
    assert_eq!([4, 8, 16, 64, 7].map(|n| grid(&solid, n)), [[2, 2, 1], [2, 2, 2], [2, 2, 4], [4, 4, 4], [7, 1, 1]]);
}

#[test]
fn every_chip_survives_its_own_toml() {
    for chip in Chip::names().into_iter().map(|name| Chip::named(name).unwrap()) {
        assert_eq!(Chip::from_toml(&chip.to_toml()).unwrap(), chip);
    }
}

#[test]
fn a_file_overrides_its_base_and_a_given_figure_is_no_assumption() {
    let chip = Chip::from_toml("name = 'small'\nbase = 'v4'\nhbm_gib = 0.5\ntransfer_us = 7").unwrap();
    let figure = |name| chip.figures().into_iter().find(|it| it.name == name).map(|it| (it.value, it.assumed)).unwrap();
    assert_eq!((chip.name(), Size(chip.memory_bytes()).to_string().as_str()), ("small", "512.00 MiB"));
    assert_eq!(["bf16_tflops", "transfer_us", "launch_us"].map(figure), [(275.0, false), (7.0, false), (50.0, true)]);
}

#[test]
fn bad_files_say_what_is_wrong() {
    for (text, part) in [
        ("hbm_gib = 1", "bf16_tflops"),
        ("base = 'v9'", "v9"),
        ("base = 'v4'\nhbm = 1", "no figure \"hbm\""),
        ("base = 'v4'\nhbm_gib = -1", "above 0"),
        ("base = 'v4'\nhbm_gib = nan", "above 0"),
        ("base = 'v4'\nhbm_gib = 'big'", "must be a number"),
        ("base = 'v4'\nici_dimensions = 4", "2 or 3"),
        ("base = 'v4'\n= 1", "line 2"),
        ("base = 'v4'\nkind = 'gpu'", "\"tpu\" or \"edge\""),
        ("base = 'v4'\naccepts = 1", "must be a table"),
        ("base = 'v4'\n[accepts.ops]\n'tfl.add' = {}", "accepts no element type"),
        ("base = 'edge'\n[accepts]\ntypes = ['int8']", "a list of element types"),
        ("base = 'edge'\n[accepts]\nrank = 3", "no entry \"rank\""),
        ("base = 'edge'\n[accepts.ops]\ntfl.add = {}", "not the full name of an op"),
        ("base = 'edge'\n[accepts.ops]\n'tfl.add' = { small = true }", "no limit \"small\""),
        ("base = 'edge'\n[accepts.ops]\n'tfl.add' = { max_elements = -1 }", "above 0"),
    ] {
        let error = Chip::from_toml(text).unwrap_err().to_string();
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn the_brief_form_has_only_what_was_changed() {
    for name in Chip::names() {
        let mut chip = Chip::named(name).unwrap();
        assert_eq!(brief_toml(&chip), format!("base = \"{name}\"\nname = \"{name}\"\n\n[assumed]\n"));
        chip.set("transfer_us", 20.0).unwrap();
        let own = Chip::from_toml(&chip.to_toml().replacen(name, "own", 1)).unwrap();
        for chip in [chip, own] {
            assert_eq!(Chip::from_toml(&brief_toml(&chip)).unwrap(), chip);
        }
    }
}

#[test]
fn an_edge_chip_pads_nothing() {
    assert_eq!(padded("edge", E::I8, &[7, 7, 3]), 147);
}

#[test]
fn a_table_of_ops_is_inherited_changed_and_written_out() {
    let changes = "[accepts.ops]\n'tfl.tanh' = false\n'tfl.sin' = { max_elements = 4 }";
    let edge = Chip::from_toml(&format!("base = 'edge'\nname = 'edge'\n{changes}")).unwrap();
    let text = edge.to_toml();
    assert!(text.contains("\"tfl.sin\" = { max_elements = 4 }") && text.contains("tfl.add") && !text.contains("tanh"));

    // Neither is like the built-in chip whose name it has.
    let plain = Chip::from_toml("base = 'v4'\nname = 'edge'").unwrap();
    let limited = Chip::from_toml("base = 'v4'\nname = 'v4'\n[accepts]\ntypes = ['f32']").unwrap();
    for chip in [edge, plain, limited] {
        assert_eq!(Chip::from_toml(&chip.to_toml()).unwrap(), chip);
        assert_eq!(Chip::from_toml(&brief_toml(&chip)).unwrap(), chip);
    }
}

/// Earlier releases know neither entry.
#[test]
fn the_text_of_a_tpu_has_no_kind_and_no_table_of_ops() {
    let text = Chip::default().to_toml();
    assert!(!text.contains("kind") && !text.contains("accepts"), "{text}");
}
