//! Comparing a run's results with those of the whole program in full precision.

use std::fmt;

use tandem_driver::Host;
use tandem_ir::{Result, Tensor};
use tandem_tpu::{Difference, Loss, Probes, is_edge};

use crate::{Backend, Executable, Options, Program};

const LOSSES_SHOWN: usize = 10;

/// How far a run is from full precision.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verification {
    /// One for each result.
    pub results: Vec<Difference>,
    /// The ops that lose precision on the chip, worst first.
    pub losses: Vec<Loss>,
}

/// Runs the whole program in full precision, and compares the `results` of a run with these options on these arguments.
///
/// Host functions are called again. A program that was read as halves is run as halves.
pub fn verify(
    program: Program,
    options: &Options,
    arguments: Vec<Tensor>,
    host: &mut Host,
    results: &[Tensor],
) -> Result<Verification> {
    let probes = (options.backend == Backend::Tpu && !is_edge(&options.chip)).then(Probes::default);
    let (whole, backend) = (!program.is_split(), Backend::Cpu);
    let options = Options { whole, backend, probes: probes.clone(), check_nan: false, ..options.clone() };
    let reference = Executable::new(program, &options).and_then(|executable| executable.run(arguments, host));
    let reference = reference.map_err(|error| error.note("in the run at full precision that verifies the first"))?;
    let results = results.iter().zip(&reference.results).map(|(found, exact)| Difference::between(found, exact));
    Ok(Verification { results: results.collect(), losses: probes.iter().flat_map(Probes::take).collect() })
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "against the whole program in full precision:")?;
        for (at, Difference { absolute, relative, .. }) in self.results.iter().enumerate() {
            match *absolute == 0.0 {
                true => writeln!(f, "  result{at}: no difference")?,
                false => {
                    writeln!(f, "  result{at}: largest difference {absolute:.2e}, {relative:.2e} of its largest value")?
                }
            }
        }
        if self.losses.is_empty() {
            return writeln!(f, "no op lost precision");
        }
        writeln!(f, "ops that lost precision, by what each loses alone as a share of its largest value:")?;
        for Loss { op, place, passes, difference, .. } in self.losses.iter().take(LOSSES_SHOWN) {
            let plural = if *passes == 1 { "" } else { "es" };
            writeln!(f, "  {:.2e}  {op} in {passes} bf16 pass{plural} at {place}", difference.relative)?;
        }
        if self.losses.len() > LOSSES_SHOWN {
            writeln!(f, "  and {} more", self.losses.len() - LOSSES_SHOWN)?;
        }
        writeln!(f, "  help: precision=\"high\" or \"highest\" on a product keeps more of it")
    }
}
