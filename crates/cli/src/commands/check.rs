//! `tandem check`

use clap::Args;
use tandem::Result;

use crate::flags::{ProgramFlags, SplitFlags};

#[derive(Args)]
pub(crate) struct Check {
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    splitting: SplitFlags,
}

impl Check {
    pub(crate) fn execute(self) -> Result<()> {
        self.program.read()?.split(&self.splitting.options()?)?.check()?;
        crate::terminal::print("proved: on every input, each receive meets its send and neither half hangs\n")
    }
}
