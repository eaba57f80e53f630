//! `tandem check`

use clap::Args;
use tandem::Result;
use tandem_pipeline::Definition;

use crate::flags::ProgramFlags;
use crate::options::{OptionFlags, Takes, is_for_splitting};

#[derive(Args)]
pub(crate) struct Check {
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    options: OptionFlags<Self>,
}

impl Takes for Check {
    fn takes(option: &Definition) -> bool {
        is_for_splitting(option)
    }
}

impl Check {
    pub(crate) fn execute(self) -> Result<()> {
        self.program.read()?.split(&self.options.options()?)?.check()?;
        crate::terminal::print("proved: on every input, each receive meets its send and neither half hangs\n")
    }
}
