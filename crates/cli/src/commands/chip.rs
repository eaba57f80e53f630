//! `tandem chip`

use clap::Args;
use tandem::Result;
use tandem_pipeline::{Definition, Group};

use crate::options::{OptionFlags, Takes};

#[derive(Args)]
pub(crate) struct Chip {
    #[command(flatten)]
    options: OptionFlags<Self>,
}

impl Takes for Chip {
    fn takes(option: &Definition) -> bool {
        option.group == Group::Chip
    }
}

impl Chip {
    pub(crate) fn execute(self) -> Result<()> {
        crate::terminal::print(self.options.options()?.chip.to_toml())
    }
}
