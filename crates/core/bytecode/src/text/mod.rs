//! Reads the ops in one pass, and writes each as it goes.

mod functions;
mod locations;
mod ops;
mod regions;

use tandem_ir::Result;

use crate::export::Convention;
use crate::file::File;

struct Writer<'a> {
    file: &'a File<'a>,
    out: String,
    /// How many regions are open.
    depth: usize,
    scope: regions::Scope,
    locations: locations::Locations,
    /// How `main` is called, if the file is in a `jax.export`. Taken once it is written.
    convention: Option<&'a Convention>,
}

pub fn write<'a>(file: &'a File<'a>, convention: Option<&'a Convention>) -> Result<String> {
    const TEXT_PER_BYTE_OF_OPS: usize = 12;
    let mut writer = Writer {
        file,
        out: String::with_capacity((TEXT_PER_BYTE_OF_OPS * file.ops.rest.len()).min(file.budget.limit())),
        depth: 0,
        scope: regions::Scope::default(),
        locations: locations::Locations::new(file),
        convention,
    };
    writer.top_level()?;
    if writer.convention.is_some() {
        return Err(crate::cursor::invalid(file.ops.offset, "its module has no function @main"));
    }
    writer.locations.define(file, &mut writer.out)?;
    Ok(writer.out)
}

/// Writes items with commas between them.
pub fn separated<T>(
    out: &mut String,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T) -> Result<()>,
) -> Result<()> {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        write(out, item)?;
    }
    Ok(())
}
