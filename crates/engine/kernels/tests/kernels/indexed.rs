//! Scatters whose windows overlap anywhere, and whose order therefore shows.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_kernels::elementwise::Primitive;
use tandem_kernels::{Isa, Layout, Put};
use tandem_tensor::{ElementType::F32, Tensor};

use crate::run;

#[test]
fn each_element_gets_its_updates_in_order_on_any_threads() {
    const TARGET: usize = 20_000;
    let mut random = Pcg64::seed_from_u64(1);
    for (length, count) in [(2, 5000), (32, 63), (32, 3000), (100, 1000), (1024, 300), (3000, 100)] {
        let last = (TARGET - length) as i64;
        let offsets: Vec<i64> = (0..count).map(|_| random.random_range(-500..last + 500).clamp(-1, last)).collect();
        let updates: Vec<f32> = (0..count * length).map(|_| random.random_range(-1.0..1.0)).collect();
        for adds in [false, true] {
            let mut expected = vec![0.5f32; TARGET];
            for (&offset, window) in offsets.iter().zip(updates.chunks(length)).filter(|(offset, _)| **offset >= 0) {
                let pairs = expected[offset as usize..].iter_mut().zip(window);
                pairs.for_each(|(old, &new)| *old = if adds { *old + new } else { new });
            }
            let combine = Primitive::Add.function(F32, F32, Isa::default()).filter(|_| adds);
            let kernel = Put { size: 4, offsets: count, window: Layout::dense(length), combine, fold: None };
            for threads in [1, 2, 2, 8] {
                let mut operands = [
                    Tensor::new(&[count], &offsets),
                    Tensor::new(&[count, length], &updates),
                    Tensor::filled(F32, &[TARGET], 0.5),
                ];
                run(&kernel, &mut operands, threads);
                assert!(operands[2].values::<f32>() == expected, "{count} windows of {length} on {threads} threads");
            }
        }
    }
}
