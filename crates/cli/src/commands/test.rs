//! `tandem test`

use std::path::PathBuf;
use std::process::exit;

use clap::{Args, ValueEnum};
use tandem::Result;
use tandem_conformance::Tolerances;
use tandem_pipeline::{Caller, reword};

#[derive(Args)]
pub(crate) struct Test {
    /// MLIR files whose modules hold `check` ops
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What `@check.expect_close` and `@check.expect_almost_eq` allow
    #[arg(long, value_enum, default_value_t = Allowance::Strict)]
    tolerances: Allowance,
}

#[derive(Clone, Copy, ValueEnum)]
enum Allowance {
    /// 1 ulp and 1e-4, as the check ops are defined
    Strict,
    /// 3 ulp and 1e-3, as StableHLO's own runner has them
    Upstream,
}

impl Test {
    pub(crate) fn execute(self) -> Result<()> {
        let tolerances = match self.tolerances {
            Allowance::Strict => Tolerances::STRICT,
            Allowance::Upstream => Tolerances::UPSTREAM,
        };
        let mut failed = 0;
        tandem_conformance::run_files(&self.files, tolerances, &mut |path, outcome| {
            if let Err(error) = outcome {
                failed += 1;
                crate::terminal::remark(format!("FAILED {}: {}", path.display(), reword(&error, Caller::CommandLine)));
            }
        });
        crate::terminal::print(format!("{} passed, {failed} failed\n", self.files.len() - failed))?;
        if failed > 0 {
            // The count is the last word, so no error message follows it.
            exit(crate::FAILURE.into());
        }
        Ok(())
    }
}
