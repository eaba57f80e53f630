//! Reductions across a group: the quick forms against a body that is applied to one element after another.

use tandem_eval::{Grid, collective};
use tandem_ir::{ElementType, Source, Tensor};
use tandem_tensor::Budget;

const MEMBERS: usize = 3;

/// `body` computes `%c` from `%a` and `%b`. Gives the first member's result, and the most bytes that were taken.
fn all_reduce(body: &str, parts: &[Tensor]) -> (Tensor, usize) {
    let text = format!(
        r#"func.func @main(%x: $T) -> $T {{
          %y = "stablehlo.all_reduce"(%x) <{{replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>}}> ({{
          ^bb0(%a: $S, %b: $S):
            {body}
            stablehlo.return %c : $S
          }}) : ($T) -> $T
          return %y : $T
        }}"#
    );
    let element = parts[0].element();
    let text = text.replace("$T", &format!("tensor<{}x{element}>", parts[0].len()));
    let module = tandem_syntax::parse(Source::new("test", text.replace("$S", &format!("tensor<{element}>")))).unwrap();
    let op = module[module.entry().unwrap().body].ops[0];
    let inputs = parts.iter().map(|part| vec![Tensor::from_raw(element, part.shape(), part.bytes())]).collect();
    let budget = Budget::new(usize::MAX, 0);
    let run = || collective(&module, op, Grid { replicas: MEMBERS, partitions: 1 }, &[0, 1, 2], inputs).unwrap();
    (budget.spend(run).unwrap().remove(0).remove(0), budget.peak())
}

/// Every three of some special numbers meet, and so do scrambled bits.
fn parts(element: ElementType) -> Vec<Tensor> {
    const SPECIAL: [f64; 8] = [0.0, -0.0, 1.0, -3.0, 1e-39, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    const COUNT: usize = 5000;
    let part = |member: usize| {
        let scrambled = |at: usize| ((at * MEMBERS + member) as u64).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
        let mask = if element == ElementType::Bool { 1 } else { 0xff };
        let mut bytes: Vec<u8> = (0..COUNT * element.size()).map(|at| scrambled(at) as u8 & mask).collect();
        for (at, slot) in bytes.chunks_mut(element.size()).take(512).enumerate() {
            slot.copy_from_slice(Tensor::filled(element, &[], SPECIAL[(at >> (3 * member)) % 8]).bytes());
        }
        Tensor::from_raw(element, &[COUNT], &bytes)
    };
    (0..MEMBERS).map(part).collect()
}

/// The bits of each real number, unless it is a NaN.
fn bits(tensor: &Tensor) -> Vec<Option<Vec<u8>>> {
    let real = tensor.element().real();
    let is_number = |bytes: &&[u8]| !Tensor::from_raw(real, &[], bytes).number(0).is_nan();
    tensor.bytes().chunks(real.size()).map(|bytes| Some(bytes).filter(is_number).map(Vec::from)).collect()
}

#[test]
fn common_reductions_give_the_same_bits_and_take_no_memory() {
    use ElementType::*;
    let cases: [(&[_], &[_]); 4] = [
        (&[F16, F32, F64], &["add", "multiply", "maximum", "minimum"]),
        (&[BF16], &["add", "maximum", "minimum"]),
        (&[C64, C128], &["add"]),
        (&[Bool, I8, I16, I32, I64, U8, U16, U32, U64], &["add", "multiply", "maximum", "minimum", "and", "or"]),
    ];
    for (elements, ops) in cases {
        for &element in elements {
            let parts = parts(element);
            for op in ops {
                let (found, peak) = all_reduce(&format!("%c = stablehlo.{op} %a, %b : $S"), &parts);
                let in_two_ops = format!("%d = stablehlo.{op} %a, %b : $S\n%c = stablehlo.reshape %d : ($S) -> $S");
                assert!(bits(&found) == bits(&all_reduce(&in_two_ops, &parts).0), "{op} of {element}");
                assert_eq!(peak, 0, "{op} of {element}");
            }
        }
    }
}
