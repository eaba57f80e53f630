//! The attributes that put an op in a cluster or on the host.

use rustc_hash::FxHashMap;
use tandem_ir::{Attribute, Attributes, OpId, Result, Side, Symbol};

use super::Translator;

const HOST_MARK: &str = "_xla_outside_compilation";
const MAPPED_MARK: &str = "_xla_map_outside_compilation";
const CLUSTER_MARKS: [&str; 3] = ["_replication_info", "_tpu_replicate", "_xla_compile_device_type"];
/// Hints that refer to the graph as it was before the split.
const STALE: [&str; 4] = ["_class", "_has_manual_control_dependencies", "_tpu_input_identity", "_tpu_output_identity"];

/// What one dictionary of attributes says.
#[derive(Default)]
pub struct Marks {
    pub cluster: Option<Symbol>,
    pub host: bool,
    mapped: bool,
    /// The other attributes, for an op outside any cluster.
    outside: Attributes,
    /// The same without `device`, which the split decides.
    inside: Attributes,
}

/// Programs repeat a few dictionaries many times.
#[derive(Default)]
pub struct MarkCache {
    none: Marks,
    by_identity: FxHashMap<usize, Marks>,
}

impl MarkCache {
    pub fn get(&mut self, attributes: &Attributes) -> &Marks {
        if attributes.is_empty() {
            return &self.none;
        }
        self.by_identity.entry(attributes.identity()).or_insert_with(|| Marks::read(attributes))
    }
}

impl Marks {
    fn read(attributes: &Attributes) -> Self {
        let text = |name| attributes.get(name).and_then(Attribute::as_str).filter(|text| !text.is_empty());
        let without = |device: bool| {
            let is_dropped = |name: &str| {
                [&CLUSTER_MARKS[..], &STALE, &[HOST_MARK, MAPPED_MARK]].iter().any(|names| names.contains(&name))
                    || (device && name == "device")
            };
            attributes.entries().iter().filter(|(name, _)| !is_dropped(name)).cloned().collect()
        };
        let mapped = attributes.get(MAPPED_MARK).and_then(Attribute::as_bool) == Some(true);
        Self {
            cluster: CLUSTER_MARKS.into_iter().find_map(text).map(Symbol::from),
            host: mapped || attributes.get(HOST_MARK).is_some(),
            mapped,
            outside: without(text("device").is_none()),
            inside: without(true),
        }
    }

    pub fn rest(&self, in_cluster: bool) -> Attributes {
        if in_cluster { self.inside.clone() } else { self.outside.clone() }
    }
}

impl Translator<'_> {
    /// Lets an op's host mark cover what is translated next. Outside a cluster all ops are on the host anyway.
    #[inline]
    pub(super) fn enter_marks(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        if self.context.applied_by.is_some() && !self.context.in_cluster && self.membership(id).is_some() {
            return Err(self.misplaced_cluster(id));
        }
        let &Marks { host, mapped, .. } = self.marks.get(&op.attributes);
        if !host || !self.context.in_cluster || op.kind.name() == "tf.Const" {
            return Ok(());
        }
        if self.half == Some(Side::Device) {
            return Err(self
                .unsupported(id, "is marked for the host, but stands in a device function that is already outlined")
                .help("give tandem the program as it was before any pass of TensorFlow's bridge"));
        }
        if mapped && self.context.several_cores {
            return Err(self
                .unsupported(id, "is marked to run on the host once for each core of a replica")
                .help("use outside_compilation, which runs it once on the whole tensor"));
        }
        match self.context.applied_by {
            Some(owner) if !self.context.marked => Err(self
                .unsupported(id, "is marked for the host, but is part of a function that a device op applies")
                .label(self.source.place(owner), "applied here")
                .help("mark the op that applies the function instead")),
            _ => {
                self.context.marked = true;
                Ok(())
            }
        }
    }
}
