//! `Options::memory_limit` against what ops take beyond their operands and results.

use tandem::{ElementType, ErrorKind, Host, Tensor};

use crate::{assert_mentions, every_way, load};

/// 128 KiB in and out, but the transform works in double precision, with a plan and scratch space.
const TRANSFORM: &str = "func.func @main(%x: tensor<16384xcomplex<f32>>) -> tensor<16384xcomplex<f32>> {
  %y = stablehlo.fft %x, type = FFT, length = [16384] : (tensor<16384xcomplex<f32>>) -> tensor<16384xcomplex<f32>>
  return %y : tensor<16384xcomplex<f32>>
}";

#[test]
fn a_librarys_workspace_counts_on_whichever_thread_it_is_taken() {
    let through_the_host = TRANSFORM.replace(
        "%y = stablehlo.fft %x",
        "%h = stablehlo.custom_call @xla_ffi_python_cpu_callback(%x)
             {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : ($T) -> $T
           %y = stablehlo.fft %h",
    );
    for text in [TRANSFORM.to_owned(), through_the_host.replace("$T", "tensor<16384xcomplex<f32>>")] {
        for mut options in every_way() {
            let mut run = |limit| {
                options.memory_limit = Some(limit);
                let mut host = Host::new().bind("cb0", |call| Ok(call.operands.to_vec()));
                load(&text, &options).run(vec![Tensor::zeros(ElementType::C64, &[16384])], &mut host)
            };
            // This has room for the three arrays of 128 KiB, and not for the plan as well.
            let error = run(448 << 10).unwrap_err();
            assert_eq!(error.kind, ErrorKind::OutOfMemory);
            assert_mentions(&error, &["the run needs at least", "448.00 KiB"]);
            assert_eq!(run(2 << 20).unwrap().results[0], Tensor::zeros(ElementType::C64, &[16384]));
        }
    }
}
