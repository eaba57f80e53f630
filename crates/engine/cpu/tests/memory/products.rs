use tandem_cpu::Isa;

use crate::check;

const LONG: usize = 12_000;

#[test]
fn thin_products_are_not_padded_to_whole_panels() {
    let dot = |a, b| format!("stablehlo.dot_general %a, %b, contracting_dims = [{a}] x [{b}]");
    for isa in Isa::available() {
        check(&dot(1, 0), [&[2, LONG], &[LONG, 2], &[2, 2]], isa);
        check(&dot(0, 1), [&[LONG, 2], &[3, LONG], &[2, 3]], isa);
    }
    let isa = Isa::default();
    check(&dot(1, 0), [&[LONG, 2], &[2, 2], &[LONG, 2]], isa);
    check(&dot(1, 0), [&[LONG, 1], &[1, 2], &[LONG, 2]], isa);
    check(&dot(1, 0), [&[1, LONG], &[LONG, 3], &[1, 3]], isa);
    check(&dot(0, 0), [&[LONG, 3], &[LONG, 1], &[3, 1]], isa);
    let batched = "stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [1] x [1]";
    check(batched, [&[500, 20, 2], &[500, 20, 2], &[500, 2, 2]], isa);
}

#[test]
fn a_matrix_whose_lines_have_two_strides_meets_a_vector_where_it_lies() {
    let dot = "stablehlo.dot_general %a, %b, batching_dims = [1] x [0], contracting_dims = [3] x [1]";
    check(dot, [&[9, 2, 20, 100], &[2, 100], &[2, 9, 20]], Isa::default());
}
