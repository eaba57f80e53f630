//! Arguments as people save them. `files/write.py` made the files.

use tandem::{Host, Inputs, Result, Tensor};

use crate::{assert_mentions, cpu, load};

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
