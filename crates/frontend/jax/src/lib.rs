//! JAX's conventions: marks and callbacks in, a pair of StableHLO modules out, and any such pair in again.
//!
//! | Module | Job |
//! |---|---|
//! | `attributes` | Donation, memories, layouts and the number of devices, as a module states them |
//! | `import` | A program as JAX prints it, to one cluster in the neutral form |
//! | `tokens` | Takes tokens out, threads one chain back in, and checks the chain of a pair |
//! | `signature` | What JAX expects of the arguments and results of a compiled program |
//! | `split` | The neutral halves to and from `device.mlir` and `host.mlir` |
//! | `xla` | The device half as a module that jaxlib runs against a live host half |

pub mod attributes;
mod import;
mod signature;
mod split;
mod tokens;
pub mod xla;

pub use import::{channel_of, import, platform_index};
pub use signature::{Donation, Found, Inspection, Port, Signature, Tiling, signature};
pub use split::{export, import_split};
use tandem_ir::{Module, OpId, OpKind};

/// Why no TPU can run an op, whatever its types: JAX wrote it for a library of the CPU's.
pub fn refusal(module: &Module, op: OpId) -> Option<String> {
    const LIBRARIES: [(&str, &str); 3] = [("lapack_", "LAPACK"), ("blas_", "BLAS"), ("cpu_csr_", "a sparse kernel")];
    let OpKind::CustomCall(call) = &module[op].kind else { return None };
    let (_, library) = LIBRARIES.iter().find(|(prefix, _)| call.target.starts_with(prefix))?;
    Some(format!("@{} calls {library}, which only a CPU has", call.target))
}
