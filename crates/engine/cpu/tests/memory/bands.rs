//! Attention with a stand-in for the softmax that keeps all numbers whole.

use tandem_cpu::Isa;
use tandem_ir::ElementType::F32;
use tandem_ir::Tensor;

use crate::{compiled, measure, operand};

/// `second` is the second product. Returning `%shares` too keeps the compiler from cutting them into bands.
fn attention([heads, queries, keys]: [usize; 3], second: &str, returns_shares: bool, in_loop: bool) -> String {
    let body = format!(
        "%scores = stablehlo.dot_general %q, %k, batching_dims = [1] x [1], contracting_dims = [2] x [2] : ($Q, $K) -> $S
        %row = stablehlo.iota dim = 1 : $I
        %column = stablehlo.iota dim = 2 : $I
        %seen = stablehlo.compare GE, %row, %column : ($I, $I) -> tensor<$Hx$Nx$Mxi1>
        %floor = stablehlo.constant dense<-99.0> : $S
        %masked = stablehlo.select %seen, %scores, %floor : tensor<$Hx$Nx$Mxi1>, $S
        %low = stablehlo.constant dense<-999.0> : tensor<f32>
        %most = stablehlo.reduce(%masked init: %low) applies stablehlo.maximum across dimensions = [2] : ($S, tensor<f32>) -> $R
        %spread = stablehlo.broadcast_in_dim %most, dims = [0, 1] : ($R) -> $S
        %shares = stablehlo.subtract %masked, %spread : $S
        {second}"
    );
    let (more, more_types) = if returns_shares { (", %shares", ", $S") } else { ("", "") };
    let body = if in_loop {
        format!(
            "%start = stablehlo.constant dense<0> : tensor<i32>
            %last:2 = stablehlo.while(%i = %start, %q = %first) : tensor<i32>, $Q cond {{
              %two = stablehlo.constant dense<2> : tensor<i32>
              %go = stablehlo.compare NE, %i, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %go : tensor<i1>
            }} do {{
              {body}
              %one = stablehlo.constant dense<1> : tensor<i32>
              %j = stablehlo.add %i, %one : tensor<i32>
              %seven = stablehlo.constant dense<7.0> : $Q
              %next = stablehlo.remainder %out, %seven : $Q
              stablehlo.return %j, %next : tensor<i32>, $Q
            }}
            return %last#1 : $Q"
        )
    } else {
        format!(
            "%q = stablehlo.reshape %first : ($Q) -> $Q
            {body}
            %best = stablehlo.broadcast_in_dim %most, dims = [1, 0] : ($R) -> $Q
            %sum = stablehlo.add %out, %best : $Q
            return %sum{more} : $Q{more_types}"
        )
    };
    let types = [
        ("$Q", "tensor<$Nx$Hx16xf32>"),
        ("$K", "tensor<$Mx$Hx16xf32>"),
        ("$S", "tensor<$Hx$Nx$Mxf32>"),
        ("$I", "tensor<$Hx$Nx$Mxi32>"),
        ("$R", "tensor<$Hx$Nxf32>"),
        ("$H", &heads.to_string()),
        ("$N", &queries.to_string()),
        ("$M", &keys.to_string()),
    ];
    let text = format!("func.func @main(%first: $Q, %k: $K) -> ($Q{more_types}) {{ {body} }}");
    types.iter().fold(text, |text, (name, ty)| text.replace(name, ty))
}

const SHARES_FIRST: &str = "
    %mixed = stablehlo.dot_general %shares, %k, batching_dims = [0] x [1], contracting_dims = [2] x [0] : ($S, $K) -> tensor<$Hx$Nx16xf32>
    %out = stablehlo.transpose %mixed, dims = [1, 0, 2] : (tensor<$Hx$Nx16xf32>) -> $Q";
/// As `einsum` writes it.
const VALUES_FIRST: &str = "
    %mixed = stablehlo.dot_general %k, %shares, batching_dims = [1] x [0], contracting_dims = [0] x [2] : ($K, $S) -> tensor<$Hx16x$Nxf32>
    %out = stablehlo.transpose %mixed, dims = [2, 0, 1] : (tensor<$Hx16x$Nxf32>) -> $Q";

fn run(text: &str, arguments: &[Tensor]) -> (Tensor, usize) {
    measure(compiled(text, Isa::default()), arguments)
}

#[test]
fn the_scores_are_never_written_whole() {
    // Bands of rows, and bands of several heads.
    for (sizes @ [heads, queries, keys], second) in [([2, 768, 1000], VALUES_FIRST), ([30, 150, 320], SHARES_FIRST)] {
        let arguments = [operand(F32, &[queries, heads, 16]), operand(F32, &[keys, heads, 16])];
        let scores = 4 * heads * queries * keys;
        let (expected, whole_peak) = run(&attention(sizes, second, true, false), &arguments);
        let (found, peak) = run(&attention(sizes, second, false, false), &arguments);
        assert!(found == expected, "{sizes:?}\n{found:?}\n{expected:?}");
        assert!(whole_peak > scores && peak < scores * 3 / 4, "{sizes:?}: {peak} and {whole_peak} for {scores}");
    }
}

#[test]
fn bands_inside_a_loop() {
    let (sizes, keys) = ([4, 400, 700], operand(F32, &[700, 4, 16]));
    let first = operand(F32, &[400, 4, 16]);
    let one_trip = attention(sizes, SHARES_FIRST, true, false).replace("add %out, %best", "remainder %out, %seven");
    let one_trip =
        one_trip.replace("%best =", "%seven = stablehlo.constant dense<7.0> : tensor<400x4x16xf32>\n%best =");
    let expected = (0..2).fold(first.clone(), |q, _| run(&one_trip, &[q, keys.clone()]).0);
    let (found, peak) = run(&attention(sizes, SHARES_FIRST, false, true), &[first, keys]);
    assert!(found == expected && peak < 4 * 4 * 400 * 700, "{peak}\n{found:?}\n{expected:?}");
}
