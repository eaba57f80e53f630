//! Products, solves and factorisations: tiny ones in lanes, and large ones by the library with threads.

use tandem_cpu::Isa;

use crate::{Array, assert_near, check, check_on, compiled, evaluated, ty};

/// Batches that leave lanes empty, and that are long enough for threads.
const BATCHES: [usize; 3] = [1, 19, 300];

/// A function that only calls a LAPACK routine, whose options are letters.
fn lapack(routine: &str, options: &[(&str, u8)], operands: &[String], results: &[String]) -> String {
    let names = |prefix: &str, count: usize| (0..count).map(|at| format!("%{prefix}{at}")).collect::<Vec<_>>();
    let parameters: Vec<_> = operands.iter().enumerate().map(|(at, ty)| format!("%x{at}: {ty}")).collect();
    let options: Vec<_> = options.iter().map(|(name, letter)| format!("{name} = {letter} : ui8")).collect();
    let lists = [&parameters, &names("x", operands.len()), &names("y", results.len()), &options, operands, results];
    let [parameters, x, y, options, operands, results] = lists.map(|list| list.join(", "));
    format!(
        "func.func @main({parameters}) -> ({results}) {{
          {y} = stablehlo.custom_call @lapack_d{routine}_ffi({x}) {{mhlo.backend_config = {{{options}}}}}
            : ({operands}) -> ({results})
          return {y} : {results}
        }}"
    )
}

/// Real matrices with a heavy diagonal, so that either triangle is well conditioned and positive definite.
fn dominant(batch: usize, size: usize) -> Array {
    let mut a = Array::random(&[batch, size, size], false);
    for (at, entry) in a.parts.iter_mut().enumerate() {
        *entry = if at % size == at / size % size { 2.0 } else { *entry / size.next_power_of_two() as f64 };
    }
    a
}

/// The library picks its own instructions.
fn isas_for(size: usize) -> Vec<Isa> {
    if size > 32 { vec![Isa::default()] } else { Isa::available() }
}

#[test]
fn products_of_any_layout() {
    // The shapes of the operands, their batch and contracted dimensions, and the shape of the result.
    type Shape = &'static [usize];
    let cases: [(Shape, Shape, &str, Shape); 5] = [
        (&[300, 8, 8], &[300, 8, 8], "[0] x [0], contracting_dims = [2] x [1]", &[300, 8, 8]),
        (&[19, 5, 3], &[19, 7, 5], "[0] x [0], contracting_dims = [1] x [2]", &[19, 3, 7]),
        (&[9, 4, 6], &[9, 6], "[0] x [0], contracting_dims = [2] x [1]", &[9, 4]),
        (&[3, 2, 17], &[2, 17, 9], "[2] x [1], contracting_dims = [1] x [0]", &[17, 3, 9]),
        (&[3, 5, 2, 16], &[5, 3, 16, 16], "[0, 1] x [1, 0], contracting_dims = [3] x [3]", &[3, 5, 2, 16]),
    ];
    for (left, right, dimensions, result) in cases {
        let [a, b, c] = [left, right, result].map(|shape| ty(shape, "$F"));
        let text = format!(
            "func.func @main(%a: {a}, %b: {b}) -> {c} {{
              %backwards = stablehlo.reverse %a, dims = [0] : {a}
              %c = stablehlo.dot_general %backwards, %b, batching_dims = {dimensions} : ({a}, {b}) -> {c}
              return %c : {c}
            }}"
        );
        check(&text, &[Array::random(left, false), Array::random(right, false)], 4.0);
    }
}

#[test]
fn triangular_solves_of_every_form() {
    for (batch, size, sides) in [(1, 1, 1), (19, 5, 3), (2, 70, 100)] {
        for form in 0..16 {
            let pick = |bit: usize, letters: &[u8; 2]| letters[form >> bit & 1];
            let options = [
                ("side", pick(0, b"LR")),
                ("uplo", pick(1, b"LU")),
                ("trans_x", pick(2, b"NT")),
                ("diag", pick(3, b"NU")),
            ];
            let shape = if options[0].1 == b'L' { [batch, size, sides] } else { [batch, sides, size] };
            let types = [ty(&[batch, size, size], "$F"), ty(&shape, "$F")];
            let text = lapack("trsm", &options, &types, &types[1..]);
            check_on(&isas_for(size), &text, &[dominant(batch, size), Array::random(&shape, false)], 8.0);
        }
    }
}

#[test]
fn cholesky_fails_only_the_members_that_are_not_definite() {
    for (batch, size) in [(3, 1), (300, 6), (19, 32), (3, 150)] {
        let mut a = dominant(batch, size);
        a.parts[2 * size * size - 1] = -1.0;
        a.parts[2 * size * size] = f64::NAN;
        let matrix = ty(&a.shape, "$F");
        for lower in [true, false] {
            let results = [matrix.clone(), ty(&[batch], "i32")];
            let call = lapack("potrf", &[("uplo", if lower { b'L' } else { b'U' })], &results[..1], &results);
            let op = format!(
                "func.func @main(%a: {matrix}) -> {matrix} {{
                  %factor = stablehlo.cholesky %a, lower = {lower} : {matrix}
                  return %factor : {matrix}
                }}"
            );
            let arguments = [a.clone()];
            assert_eq!(evaluated(&call, &arguments)[1][..3], [0.0, size as f64, 1.0]);
            [call, op].iter().for_each(|text| check_on(&isas_for(size), text, &arguments, 4.0));
        }
    }
}

#[test]
fn lu_and_qr_keep_lapacks_conventions() {
    let tiny = BATCHES.into_iter().flat_map(|batch| [[batch, 1, 1], [batch, 4, 4], [batch, 7, 3], [batch, 3, 7]]);
    for shape @ [batch, rows, columns] in tiny.chain([[1, 140, 140], [3, 40, 70]]) {
        let mut a = Array::random(&shape, false);
        // The first member is singular.
        (0..rows).for_each(|row| a.parts[row * columns] = 0.0);
        let steps = rows.min(columns);
        let (matrix, taus) = (ty(&shape, "$F"), ty(&[batch, steps], "$F"));
        let (isas, arguments) = (isas_for(rows), [a]);
        let lu = [matrix.clone(), ty(&[batch, steps], "i32"), ty(&[batch], "i32")];
        check_on(&isas, &lapack("getrf", &[], &lu[..1], &lu), &arguments, 8.0 * steps as f64);
        let qr = [matrix, taus];
        let factor = lapack("geqrf", &[], &qr[..1], &qr);
        check_on(&isas, &factor, &arguments, 32.0 * steps as f64);
        if rows >= columns {
            let rounded = |parts: &Vec<f64>| parts.iter().map(|&part| f64::from(part as f32)).collect();
            let factors = evaluated(&factor, &arguments);
            let factors = [(0, &shape[..]), (1, &[batch, steps])]
                .map(|(at, shape)| Array { shape: shape.into(), parts: rounded(&factors[at]) });
            check_on(&isas, &lapack("orgqr", &[], &qr, &qr[..1]), &factors, 32.0);
        }
    }
}

/// Random matrices, the first few replaced by ones that stall iterations, overflow their squares or are not finite.
fn hard_matrices(batch: usize, rows: usize, columns: usize) -> Array {
    let mut a = Array::random(&[batch, rows, columns], false);
    let kinds: [fn(f64, usize, usize) -> f64; 8] = [
        |_, _, _| 0.0,
        |_, _, _| 1.0,
        |_, row, column| f64::from(row == column),
        |_, row, column| f64::from(row.abs_diff(column) == 1),
        |entry, _, _| entry * 2f64.powi(100),
        |entry, _, _| entry * 2f64.powi(-100),
        |entry, row, column| entry * 0.5f64.powi(7 * (row + column).min(14) as i32),
        |entry, row, column| if row + column == 0 { f64::INFINITY } else { entry },
    ];
    for (member, kind) in a.parts.chunks_mut(rows * columns).zip(kinds) {
        member.iter_mut().enumerate().for_each(|(at, entry)| *entry = kind(*entry, at / columns, at % columns));
    }
    a
}

fn entries(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect()
}

/// That `count` vectors of this length are orthonormal.
#[track_caller]
fn assert_orthonormal(count: usize, length: usize, entry: impl Fn(usize, usize) -> f64, tolerance: f64, text: &str) {
    let overlaps = entries(count, count, |a, b| (0..length).map(|at| entry(a, at) * entry(b, at)).sum());
    assert_near(&overlaps, &entries(count, count, |a, b| f64::from(a == b)), tolerance, text);
}

/// A stable decomposition is off by a few epsilons of the matrix's norm, which is the largest of its values.
#[track_caller]
fn assert_restored(product: &[f64], a: &[f64], values: &[f64], epsilon: f64, text: &str) {
    let norm = values.iter().fold(0f64, |norm, value| norm.max(value.abs()));
    for (found, expected) in product.iter().zip(a) {
        assert!((found - expected).abs() <= 8.0 * epsilon * norm, "{found} is not {expected} in {text}");
    }
}

fn member(result: &[f64], index: usize, batch: usize) -> &[f64] {
    &result[index * result.len() / batch..][..result.len() / batch]
}

#[test]
fn eigenvectors_multiply_back() {
    for (batch, size, uplo) in [(9, 1, b'L'), (300, 3, b'L'), (19, 8, b'U'), (9, 40, b'U'), (8, 70, b'L')] {
        let arguments = [hard_matrices(batch, size, size)];
        let results = [ty(&[batch, size, size], "$F"), ty(&[batch, size], "$F"), ty(&[batch], "i32")];
        let text = lapack("syevd", &[("uplo", uplo)], &results[..1], &results);
        let expected = evaluated(&text, &arguments);
        for (found, epsilon) in compiled(&text, &arguments, &isas_for(size)) {
            assert_eq!(found[2], expected[2]);
            let tolerance = (8 + 2 * size) as f64 * epsilon;
            for index in 0..batch {
                let [a, vectors, values] = [&arguments[0].parts, &found[0], &found[1]].map(|x| member(x, index, batch));
                assert_near(values, member(&expected[1], index, batch), tolerance, &text);
                if found[2][index] != 0.0 {
                    assert!(vectors.iter().all(|entry| entry.is_nan()));
                    continue;
                }
                let v = |vector: usize, at: usize| vectors[at * size + vector];
                let product = entries(size, size, |i, j| (0..size).map(|k| v(k, i) * values[k] * v(k, j)).sum());
                let read = |i, j| if (i > j) == (uplo == b'L') { a[i * size + j] } else { a[j * size + i] };
                assert_restored(&product, &entries(size, size, read), values, epsilon, &text);
                assert_orthonormal(size, size, v, tolerance, &text);
            }
        }
    }
}

#[test]
fn singular_vectors_multiply_back() {
    let shapes = [[9, 1, 1], [300, 3, 3], [19, 8, 8], [19, 7, 2], [19, 3, 6], [9, 40, 35], [8, 66, 70], [8, 60, 34]];
    for (shape @ [batch, rows, columns], mode) in shapes.into_iter().flat_map(|shape| b"ASN".map(|mode| (shape, mode)))
    {
        let steps = rows.min(columns);
        let [left, right] = if mode == b'A' { [rows, columns] } else { [steps, steps] };
        let arguments = [hard_matrices(batch, rows, columns)];
        let shapes = [&shape[..], &[batch, steps], &[batch, rows, left], &[batch, right, columns]];
        let results = [&shapes.map(|shape| ty(shape, "$F"))[..], &[ty(&[batch], "i32")]].concat();
        let text = lapack("gesdd", &[("mode", mode)], &results[..1], &results);
        let expected = evaluated(&text, &arguments);
        for (found, epsilon) in compiled(&text, &arguments, &isas_for(rows)) {
            assert_eq!(found[4], expected[4]);
            let tolerance = (8 + rows + columns) as f64 * epsilon;
            for index in 0..batch {
                let [a, values, u, v] =
                    [&arguments[0].parts, &found[1], &found[2], &found[3]].map(|x| member(x, index, batch));
                assert_near(values, member(&expected[1], index, batch), tolerance, &text);
                if mode == b'N' || found[4][index] != 0.0 {
                    continue;
                }
                let u = |vector: usize, at: usize| u[at * left + vector];
                let v = |vector: usize, at: usize| v[vector * columns + at];
                let product = entries(rows, columns, |i, j| (0..steps).map(|k| u(k, i) * values[k] * v(k, j)).sum());
                assert_restored(&product, a, values, epsilon, &text);
                assert_orthonormal(left, rows, u, tolerance, &text);
                assert_orthonormal(right, columns, v, tolerance, &text);
            }
        }
    }
}
