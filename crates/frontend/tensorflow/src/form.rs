//! Telling what a module is: TensorFlow's or not, split or not, and in which version of the split form.

use tandem_ir::{Diagnostic, Module, OpKind, RegionId, Result};

pub(crate) const VERSION_ATTRIBUTE: &str = "tandem.split_version";
pub(crate) const VERSION: i64 = 1;

/// Whether a module is in TensorFlow's dialects.
pub fn recognises(module: &Module) -> bool {
    module.attributes.get("tf.versions").is_some()
        || has_op(module, |name| ["tf.", "tf_executor.", "tf_device."].iter().any(|prefix| name.starts_with(prefix)))
}

/// Whether a TensorFlow module has been split already.
pub fn is_split(module: &Module) -> bool {
    const LAUNCH: &str = "tf_device.cluster_func";
    // Searching the text is several times quicker than visiting each op.
    let has_launch = || module.source.text.contains(LAUNCH) && has_op(module, |name| name == LAUNCH);
    module.attributes.get(VERSION_ATTRIBUTE).is_some() || has_launch()
}

/// The bridge writes no version, and its form is version 1.
pub(crate) fn require_known_version(module: &Module) -> Result<()> {
    match module.attributes.get(VERSION_ATTRIBUTE).map_or(Some(VERSION), |version| version.as_integer()) {
        Some(1..=VERSION) => Ok(()),
        Some(later) if later > VERSION => Err(Diagnostic::unsupported(format!(
            "{} is in version {later} of the split form, and this tandem reads up to version {VERSION}",
            module.source.name
        ))
        .help("upgrade tandem, or split the program again with this one")),
        _ => Err(Diagnostic::invalid(format!("`{VERSION_ATTRIBUTE}` of {} is not a version", module.source.name))
            .help("split the program again")),
    }
}

fn has_op(module: &Module, wanted: fn(&str) -> bool) -> bool {
    fn search(module: &Module, region: RegionId, wanted: fn(&str) -> bool) -> bool {
        module[region].ops.iter().map(|&op| &module[op]).any(|op| {
            matches!(&op.kind, OpKind::Opaque(opaque) if wanted(&opaque.name))
                || op.regions.iter().any(|&inner| search(module, inner, wanted))
        })
    }
    module.functions().iter().any(|function| search(module, function.body, wanted))
}
