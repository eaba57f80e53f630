//! `tandem split`

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use tandem::{Key, Result, Type};

use crate::flags::{ProgramFlags, SplitFlags};

#[derive(Args)]
pub(crate) struct Split {
    #[command(flatten)]
    program: ProgramFlags,
    /// The folder to write the halves to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    splitting: SplitFlags,
}

impl Split {
    pub(crate) fn execute(self) -> Result<()> {
        let split = self.program.read()?.split(&self.splitting.options()?)?;
        split.check()?;
        let mut keys = split.keys();
        keys.sort_by_key(|key| (key.place.line, key.to));
        let mut table = String::new();
        for Key { name, to, types, place, .. } in &keys {
            let types: Vec<_> = types.iter().map(Type::to_string).collect();
            let _ = writeln!(table, "{name}  to the {to}  ({})  {place}", types.join(", "));
        }
        split.save(&self.output)?;
        crate::terminal::print(table)?;
        eprintln!("wrote {}: {} keys, proved not to hang", self.output.display(), keys.len());
        Ok(())
    }
}
