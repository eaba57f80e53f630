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
        let (saved, (count, table)) = std::thread::scope(|scope| {
            let table = scope.spawn(|| table(split.keys()));
            (split.save(&self.output), table.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        saved?;
        crate::terminal::print(table)?;
        eprintln!("wrote {}: {count} keys, proved not to hang", self.output.display());
        // The process is about to end, so there is no need to free a large program op by op.
        std::mem::forget(split);
        Ok(())
    }
}

/// The number of keys, and a line for each in the order of the source.
fn table(mut keys: Vec<Key>) -> (usize, String) {
    keys.sort_by_cached_key(|key| (key.place.line, key.to));
    let mut table = String::new();
    for Key { name, to, types, place, .. } in &keys {
        let types: Vec<_> = types.iter().map(Type::to_string).collect();
        let _ = writeln!(table, "{name}  to the {to}  ({})  {place}", types.join(", "));
    }
    (keys.len(), table)
}
