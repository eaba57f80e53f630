//! `tandem split`

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use tandem::{Key, Result, Type};
use tandem_ir::threads;
use tandem_pipeline::Definition;
use tandem_pipeline::internals::op_count;

use crate::flags::ProgramFlags;
use crate::options::{OptionFlags, Takes, is_for_splitting};

#[derive(Args)]
pub(crate) struct Split {
    #[command(flatten)]
    program: ProgramFlags,
    /// The folder to write the halves to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    options: OptionFlags<Self>,
}

impl Takes for Split {
    fn takes(option: &Definition) -> bool {
        is_for_splitting(option)
    }
}

impl Split {
    pub(crate) fn execute(self) -> Result<()> {
        let split = self.program.read()?.split(&self.options.options()?)?;
        let (saved, (count, table)) =
            threads::both(op_count(&split), || split.save(&self.output), || table(split.keys_by_place()));
        saved?;
        crate::terminal::print(table)?;
        crate::terminal::remark(format!("wrote {}: {count} keys, proved not to hang", self.output.display()));
        // The process is about to end, so there is no need to free a large program op by op.
        std::mem::forget(split);
        Ok(())
    }
}

/// The number of keys, and a line for each.
fn table(keys: impl ExactSizeIterator<Item = Key>) -> (usize, String) {
    let (count, mut table, mut texts) = (keys.len(), String::new(), HashMap::<Vec<Type>, String>::new());
    for Key { name, to, types, place, .. } in keys {
        let listed = |types: &Vec<Type>| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let types = texts.entry(types).or_insert_with_key(listed);
        let _ = writeln!(table, "{name}  to the {to}  ({types})  {place}");
    }
    (count, table)
}
