//! Ops for code that every device of a mesh runs.

use std::sync::Arc;

use tandem_ir::op::{ChannelHandle, Collective, CollectiveKind, Mesh, Span};
use tandem_ir::{Builder, ElementType, OpKind, Tensor, Type, ValueId};

/// As a scalar, the entry that a table has for the device that runs this.
pub(super) fn own_entry(builder: &mut Builder, table: &[i64]) -> ValueId {
    let device = builder.value(OpKind::PartitionId, &[], Type::tensor(ElementType::U32, &[]));
    let table = builder.constant(Tensor::new(&[table.len()], table));
    let one = OpKind::DynamicSlice { sizes: [1].into() };
    let entry = builder.value(one, &[table, device], Type::tensor(ElementType::I64, &[1]));
    builder.reshape(entry, &[])
}

/// Among the devices that differ only along these spans.
pub(super) fn collective(kind: CollectiveKind, mesh: &Mesh, spans: &[Span]) -> OpKind {
    let channel = Some(ChannelHandle { handle: 1, kind: 1 });
    OpKind::Collective(Arc::new(Collective { kind, groups: mesh.groups(spans), channel, use_global_device_ids: true }))
}
