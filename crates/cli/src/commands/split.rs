//! `tandem split`

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use tandem::Result;
use tandem_ir::OpKind;
use tandem_pipeline::Definition;
use tandem_pipeline::internals::{halves_of, save_and, sends_by_place};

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
        let (count, table) = save_and(&split, &self.output, || table(&split))?;
        crate::terminal::print(table)?;
        crate::terminal::remark(format!("wrote {}: {count} keys, proved not to hang", self.output.display()));
        // The process is about to end, so there is no need to free a large program op by op.
        std::mem::forget(split);
        Ok(())
    }
}

/// The number of keys, and a line for each. A large program has too many to make a [`tandem::Key`] of each.
fn table(split: &tandem::Split) -> (usize, String) {
    const BYTES_PER_LINE: usize = 128;
    let sends = sends_by_place(split);
    let mut table = String::with_capacity(sends.len() * BYTES_PER_LINE);
    // By the address of the type, which many values share.
    let mut texts = HashMap::<usize, String>::new();
    for &(from, send) in &sends {
        let module = halves_of(split).half(from);
        let op = &module[send];
        let OpKind::Send { key } = &op.kind else { continue };
        let _ = write!(table, "{key}  to the {}  (", from.other());
        for (index, ty) in op.operands.iter().map(|&operand| module.ty(operand)).enumerate() {
            table += if index == 0 { "" } else { ", " };
            table += texts.entry(std::ptr::from_ref(ty.kind()).addr()).or_insert_with(|| ty.to_string());
        }
        let _ = writeln!(table, ")  {}", module.source.position(op.location));
    }
    (sends.len(), table)
}
