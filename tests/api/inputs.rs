//! Arguments as people save them. `files/write.py` made the files.

use std::path::Path;

use tandem::{ElementType, Host, Inputs, Parameter, Program, Result, SimOptions, Tensor};
use tandem_pipeline::internals::positional_names;

use crate::{assert_mentions, cpu, every_way, load};

const IDENTITY: &str = r#"func.func @main(%w: tensor<2x3xf32> loc("params['w']"), %n: tensor<i32> loc("steps"))
    -> (tensor<2x3xf32>, tensor<i32>) {
  return %w, %n : tensor<2x3xf32>, tensor<i32>
}"#;

fn expected() -> Vec<Tensor> {
    vec![Tensor::new(&[2, 3], &[0f32, 1., 2., 3., 4., 5.]), Tensor::scalar(7)]
}

fn gathered(files: &[&str], scalars: &[(&str, &str)]) -> Result<(Vec<Tensor>, Vec<String>)> {
    let executable = load(IDENTITY, &cpu());
    let mut inputs = Inputs::new(executable.parameters());
    for file in files {
        inputs.add_file(format!("{}/../../tests/api/files/{file}", env!("CARGO_MANIFEST_DIR")))?;
    }
    scalars.iter().try_for_each(|(name, text)| inputs.set_text(name, text))?;
    let notes = inputs.notes().to_vec();
    Ok((inputs.finish()?, notes))
}

#[test]
fn every_way_of_saving_reads_the_same() {
    for file in ["positional.npz", "named.npz", "compressed.npz", "fortran.npz", "big_endian.npz", "named.safetensors"]
    {
        assert_eq!(gathered(&[file], &[]).unwrap(), (expected(), vec![]), "{file}");
    }
    assert_eq!(gathered(&["matrix.npy"], &[("steps", "7")]).unwrap().0, expected());
}

#[test]
fn wide_arrays_are_converted_with_a_note_unless_a_value_is_lost() {
    let (arguments, notes) = gathered(&["wide.npz"], &[]).unwrap();
    assert_eq!(arguments, expected());
    assert_eq!(notes[1], "arg1 (`steps`) was converted from i64 to i32");
    assert_mentions(&gathered(&["too_wide.npz"], &[]).unwrap_err(), &["holds 4294967296", "i32"]);
}

#[test]
fn a_wrong_count_shape_type_or_name_says_what_was_expected() {
    let failure = |files, scalars| gathered(files, scalars).unwrap_err();
    assert_mentions(&failure(&["matrix.npy"], &[]), &["1 of 2", "arg1 (`steps`)", "program.mlir:1"]);
    assert_mentions(&failure(&["matrix.npy", "matrix.npy"], &[]), &["is tensor<2x3xf32>", "takes tensor<i32>"]);
    assert_mentions(&failure(&[], &[("steps", "1.5")]), &["\"1.5\" is no value", "tensor<i32>"]);
    assert_mentions(&failure(&[], &[("stpes", "1")]), &["no such argument", "`steps`"]);
    assert_mentions(&failure(&["write.py"], &[]), &["not an npz", "np.savez"]);
    let error = load(IDENTITY, &cpu()).run(vec![], &mut Host::new()).unwrap_err();
    assert_mentions(&error, &["0 arguments were given", "takes 2"]);
}

#[test]
fn no_damaged_file_is_misread() {
    let (executable, folder) = (load(IDENTITY, &cpu()), tempfile::tempdir().unwrap());
    let (whole, path) = (include_bytes!("files/positional.npz"), folder.path().join("damaged.npz"));
    for at in (0..whole.len()).step_by(3) {
        let mut flipped = whole.to_vec();
        flipped[at] ^= 0x14;
        for bytes in [&whole[..at], &flipped] {
            std::fs::write(&path, bytes).unwrap();
            let mut inputs = Inputs::new(executable.parameters());
            if let Ok(arguments) = inputs.add_file(&path).and_then(|()| inputs.finish()) {
                assert_eq!(arguments, expected(), "byte {at}");
            }
        }
    }
}

#[test]
fn saved_results_read_back() {
    let (executable, folder) = (load(IDENTITY, &cpu()), tempfile::tempdir().unwrap());
    tandem::save_results(folder.path().join("out.npz"), &expected()).unwrap();
    let entries = tandem_files::read_tensors(&folder.path().join("out.npz")).unwrap();
    assert_eq!(entries[1].name, "result1");
    let again = executable.run(entries.into_iter().map(|entry| entry.tensor).collect(), &mut Host::new());
    assert_eq!(again.unwrap().results, expected());
}

#[test]
fn any_byte_but_0_is_true_and_spare_bits_do_not_count() {
    let mask = || vec![Tensor::from_raw(ElementType::Bool, &[3], &[255, 0, 2])];
    let host = || Host::new().bind("cb0", move |_| Ok(mask()));
    let (text, counts) = (include_str!("../programs/count_true.mlir"), [Tensor::scalar(2), Tensor::scalar(2)]);
    for options in every_way() {
        assert_eq!(load(text, &options).run(mask(), &mut host()).unwrap().results, counts);
    }
    let simulation = tandem::simulate(Program::parse(text).unwrap(), &cpu(), &mask(), &SimOptions::default(), host);
    assert_eq!(simulation.unwrap().results, counts);

    let widen = "func.func @main(%x: tensor<2xi4>) -> tensor<2xi32> {
      %0 = stablehlo.convert %x : (tensor<2xi4>) -> tensor<2xi32>
      return %0 : tensor<2xi32> }";
    let nibbles = Tensor::from_raw(ElementType::I4, &[2], &[0x0f, 0xa1]);
    assert_eq!(load(widen, &cpu()).run(vec![nibbles], &mut Host::new()).unwrap().results[0].values::<i32>(), [-1, 1]);
}

#[test]
fn odd_files_that_numpy_and_safetensors_write_are_read() {
    let first = |path: &Path| tandem_files::read_tensors(path).unwrap().remove(0).tensor;
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/api/files");
    assert_eq!(first(&files.join("mask.npy")), Tensor::from_bools(&[3], &[true, false, true]));
    assert_eq!(first(&files.join("e5m2.npz")), Tensor::from_raw(ElementType::F8E5M2, &[2], &[0x3c, 0x40]));

    // The length of this header starts with the bytes that a zip archive does.
    let length = usize::from(u16::from_le_bytes(*b"PK"));
    let header = format!("{:length$}", r#"{"x": {"dtype": "BOOL", "shape": [2], "data_offsets": [0, 2]}}"#);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [&(length as u64).to_le_bytes(), header.as_bytes(), &[0, 255]].concat()).unwrap();
    assert_eq!(first(file.path()), Tensor::from_bools(&[2], &[false, true]));
}

#[test]
fn a_parameters_own_name_wins_over_a_number() {
    let named = |first: &str, second: &str| {
        let text = IDENTITY.replace("params['w']", first).replace("steps", second);
        Program::parse(text).unwrap().parameters().unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let from_file = |parameters: &[Parameter], names: Vec<String>| {
        let path = folder.path().join("inputs.npz");
        tandem_files::write_npz(&path, &names.into_iter().zip(expected()).collect::<Vec<_>>()).unwrap();
        let mut inputs = Inputs::new(parameters);
        inputs.add_file(&path).and_then(|()| inputs.finish()).unwrap()
    };
    for (first, second) in [("arg1", "arg0"), ("arg1", "arg2"), ("arr_1", "arr_0")] {
        let parameters = named(first, second);
        assert_eq!(from_file(&parameters, vec![first.into(), second.into()]), expected());
        assert_eq!(from_file(&parameters, positional_names(&parameters).collect()), expected());
        let mut inputs = Inputs::new(&parameters);
        inputs.set(first, expected().remove(0)).and_then(|()| inputs.set_text(second, "7")).unwrap();
        assert_eq!(inputs.finish().unwrap(), expected());
    }
    assert_eq!(from_file(&named("arg1", "arg2"), vec!["arg0".into(), "arg1".into()]), expected());
}

#[cfg(unix)]
#[test]
fn a_file_that_is_written_over_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let file = tempfile::NamedTempFile::new().unwrap();
    for mode in [0o600, 0o666] {
        std::fs::set_permissions(&file, PermissionsExt::from_mode(mode)).unwrap();
        tandem::save_results(&file, &expected()).unwrap();
        assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn a_random_argument_that_no_machine_holds_is_refused() {
    let program = Program::parse("func.func @main(%x: tensor<1000000x10000000xf32>) { return }").unwrap();
    let error = Inputs::new(&program.parameters().unwrap()).fill_at_random(0).unwrap_err();
    assert_mentions(&error, &["[1000000, 10000000] does not fit in memory", "program.mlir:1"]);
}
