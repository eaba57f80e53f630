//! Finds an op's name, and the names and values of its properties and other attributes.

mod layouts;
mod vhlo;

use tandem_ir::Result;

use crate::attributes::Named;
use crate::cursor::{Cursor, unknown};
use crate::file::{AttributeId, File, OpName};

use layouts::Layout;

/// All that an op says about itself by name.
pub struct Description<'a> {
    /// With VHLO's ops in the dialect that they stand for, and without their versions.
    pub dialect: &'a str,
    pub name: &'a str,
    pub is_versioned: bool,
    pub properties: Vec<Named<'a>>,
    pub attributes: Vec<Named<'a>>,
}

/// Takes an entry out of a dictionary.
pub fn take(entries: &mut Vec<Named>, name: &str) -> Option<AttributeId> {
    entries.iter().position(|entry| entry.0 == name).map(|at| entries.remove(at).1)
}

impl<'a> File<'a> {
    /// The op is at `offset`.
    pub fn describe(
        &self,
        op: OpName<'a>,
        dictionary: Option<AttributeId>,
        encoded: Option<Cursor>,
        offset: usize,
    ) -> Result<Description<'a>> {
        let OpName { dialect, name, is_registered } = op;
        let mut attributes = dictionary.map_or(Ok(Vec::new()), |id| self.dictionary(id))?;
        let unknown_layout = || unknown(offset, format!("the properties that {dialect}.{name} has here"));
        if dialect != "vhlo" {
            let properties = match encoded {
                None => Vec::new(),
                Some(mut encoded) if !is_registered => self.dictionary(self.attribute_id(&mut encoded)?)?,
                Some(encoded) => {
                    let layout = layouts::unversioned(dialect, name, self.count_values(encoded)?);
                    self.properties(layout.ok_or_else(unknown_layout)?, encoded)?.ok_or_else(unknown_layout)?
                }
            };
            return Ok(Description { dialect, name, is_versioned: false, properties, attributes });
        }

        let known = name.rsplit_once("_v").and_then(|(name, version)| Some((name, layouts::versioned(name, version)?)));
        let (name, layout) = known.ok_or_else(|| {
            unknown(offset, format!("the op vhlo.{name}"))
                .help("serialize it for StableHLO 1.20 or older, or pass text")
        })?;
        let properties = match encoded {
            Some(encoded) => self.properties(layout, encoded)?,
            // Older files have properties among the attributes.
            None => layout.split_ascii_whitespace().map(|name| Some((name, take(&mut attributes, name)?))).collect(),
        };
        let properties = properties.ok_or_else(unknown_layout)?;
        let dialect = if matches!(name, "func" | "call") { "func" } else { "stablehlo" };
        Ok(Description { dialect, name, is_versioned: true, properties, attributes })
    }

    fn count_values(&self, mut encoded: Cursor) -> Result<usize> {
        self.budget.spend(encoded.rest.len(), encoded.offset)?;
        let mut count = 0;
        while !encoded.rest.is_empty() {
            encoded.unsigned()?;
            count += 1;
        }
        Ok(count)
    }

    /// Gives nothing unless there is one value for each name.
    fn properties(&self, layout: Layout, mut encoded: Cursor) -> Result<Option<Vec<Named<'a>>>> {
        let mut properties = Vec::new();
        for name in layout.split_ascii_whitespace() {
            match name.strip_prefix('?') {
                _ if encoded.rest.is_empty() => return Ok(None),
                Some(name) => properties.extend(self.optional_attribute_id(&mut encoded)?.map(|value| (name, value))),
                None => properties.push((name, self.attribute_id(&mut encoded)?)),
            }
        }
        Ok(encoded.rest.is_empty().then_some(properties))
    }
}
