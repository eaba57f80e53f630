//! Every LAPACK call in four precisions, batched and on failing input, against what `record_jax.py` wrote down.

use num_complex::Complex64;
use tandem_linalg::{Alone, Routine};
use tandem_tensor::{ElementType, Shape, Tensor};

use crate::dense::{numbers, tensor};

/// A word, a type, a shape and the numbers.
fn parse(line: &str) -> (&str, Tensor) {
    let words: Vec<&str> = line.split(' ').collect();
    let element = ElementType::from_name(words[1]).unwrap();
    let shape: Shape = words[2].split('x').map(|size| size.parse().unwrap()).collect();
    let parts = words[3..].iter().map(|word| word.parse().unwrap());
    (words[0], if words[0] == "unused" { Tensor::zeros(element, &shape) } else { tensor(element, &shape, parts) })
}

fn member(tensor: &Tensor, index: usize) -> Vec<Complex64> {
    numbers(tensor).chunks(tensor.len() / tensor.shape()[0]).nth(index).unwrap().to_vec()
}

fn agree(rule: &str, found: &[Complex64], expected: &[Complex64], columns: usize, tolerance: f64) -> bool {
    let scale =
        expected.iter().filter(|value| value.is_finite()).fold(1.0, |scale: f64, value| scale.max(value.norm()));
    let close =
        |a: &Complex64, b: &Complex64| a == b || (a - b).norm() <= tolerance * scale || (a.is_nan() && b.is_nan());
    let parallel = |a: &[Complex64], b: &[Complex64]| {
        let phase: Complex64 = a.iter().zip(b).map(|(a, b)| a.conj() * b).sum();
        a.iter().zip(b).all(|(a, b)| close(&(a * phase / phase.norm()), b))
    };
    let column = |matrix: &[Complex64], at: usize| matrix[at..].iter().step_by(columns).copied().collect::<Vec<_>>();
    let same_column = |a: usize, b: usize| parallel(&column(found, a), &column(expected, b));
    match rule {
        "unused" | "failure" => true,
        "same" => found.iter().zip(expected).all(|(a, b)| close(a, b)),
        "unordered" => expected.iter().all(|b| found.iter().any(|a| close(a, b))),
        // These are unique only up to a sign or a phase, and general eigenvectors also up to their order.
        "rows" => found.chunks(columns).zip(expected.chunks(columns)).all(|(a, b)| parallel(a, b)),
        "columns" => (0..columns).all(|at| same_column(at, at)),
        "eigenvectors" => (0..columns).all(|b| (0..columns).any(|a| same_column(a, b))),
        _ => panic!("unknown rule {rule}"),
    }
}

/// Returns how many members of the batch failed, as they should.
fn check(record: &str) -> usize {
    let (heading, lines) = record.split_once('\n').unwrap();
    let (operands, expected): (Vec<_>, Vec<_>) = lines.lines().map(parse).partition(|(word, _)| *word == "operand");
    let operands: Vec<Tensor> = operands.into_iter().map(|(_, operand)| operand).collect();
    let types: Vec<_> = expected.iter().map(|(_, result)| (result.element(), result.shape().into())).collect();
    let settings =
        |name: &str| heading.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    let routine = Routine::of_call(heading.split(' ').next().unwrap(), &settings).unwrap();
    let found = tandem_linalg::call(routine, operands.clone(), &types, &mut Alone).unwrap();
    let tolerance = if operands[0].element().real() == ElementType::F32 { 2e-5 } else { 1e-11 };

    let mut failures = 0;
    for index in 0..operands[0].shape()[0] {
        // JAX turns every result into NaN if `info` is not zero. LAPACK may instead say 0 and give NaN itself.
        if let Some(at) = expected.iter().position(|(rule, _)| *rule == "failure") {
            let has_nan = expected.iter().any(|(_, result)| member(result, index).iter().any(|value| value.is_nan()));
            let should_fail = expected[at].1.integer(index) != 0 || has_nan;
            assert_eq!(found[at].integer(index) != 0, should_fail, "{heading}, member {index}");
            if should_fail {
                failures += 1;
                continue;
            }
        }
        for (found, (rule, expected)) in found.iter().zip(&expected) {
            let columns = *found.shape().last().unwrap();
            let (found, expected) = (member(found, index), member(expected, index));
            let agrees = agree(rule, &found, &expected, columns, tolerance);
            assert!(agrees, "{heading}, member {index}: expected {expected:?}, found {found:?}");
        }
    }
    failures
}

#[test]
fn every_routine_gives_jaxs_answers() {
    let records: Vec<&str> = include_str!("jax_answers.txt").split("\n\n").skip(1).collect();
    let failures: usize = records.iter().map(|record| check(record)).sum();
    assert_eq!((records.len(), failures), (4 * 27, 4 * 10));
}
