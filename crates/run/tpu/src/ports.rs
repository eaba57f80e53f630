//! Whose memory the whole program's arguments and results are in, and what each is on one chip.

use tandem_ir::{Attribute, Attributes, Function, Module, OpKind, Result, Side, Type, ValueId};
use tandem_sharding::PerChip;

use crate::{Chip, is_edge};

/// An argument or a result of the host half's entry function.
pub(crate) struct EntryPort {
    /// Its [`original`].
    pub value: ValueId,
    /// What one chip has of it.
    pub shard: Type,
    /// If the program states it. Otherwise it is the chip's, unless that is an edge chip, which keeps nothing.
    pub memory: Option<Side>,
    /// Of a donated argument, the index of the result that it becomes.
    pub becomes: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Ports {
    pub arguments: Vec<EntryPort>,
    pub results: Vec<EntryPort>,
    per_chip: PerChip,
}

impl Ports {
    pub(crate) fn of(host: &Module, chip: &Chip) -> Result<Self> {
        let Ok(entry @ Function { body, .. }) = host.entry() else { return Ok(Self::default()) };
        let per_chip = tandem_sharding::per_chip(host, *body)?;
        let ports = |values: &[ValueId], attributes: &[Attributes]| {
            let port = |(index, &value): (usize, &ValueId)| {
                let stated = |name| attributes.get(index).and_then(|it| it.get(name));
                let kind = stated("mhlo.memory_kind").and_then(Attribute::as_str);
                let memory = kind.map(|kind| if kind.ends_with("_host") { Side::Host } else { Side::Device });
                EntryPort {
                    value: original(host, value),
                    shard: per_chip.ty(host, value),
                    memory: if is_edge(chip) { Some(Side::Host) } else { memory },
                    becomes: stated(crate::device::ALIAS).and_then(|it| it.as_integer()?.try_into().ok()),
                }
            };
            values.iter().enumerate().map(port).collect()
        };
        Ok(Self {
            arguments: ports(&host[*body].arguments, &entry.argument_attributes),
            results: ports(&host[*body].results, &entry.result_attributes),
            per_chip,
        })
    }

    /// Of one chip's part of a value of the host half, unpadded.
    pub(crate) fn bytes(&self, host: &Module, value: ValueId) -> u64 {
        self.per_chip.ty(host, value).bytes().unwrap_or(0) as u64
    }

    /// The arguments and the results that are in the host's memory.
    pub(crate) fn on_host(&self) -> impl Iterator<Item = ValueId> {
        self.arguments.iter().chain(&self.results).filter(|port| port.is_on_host()).map(|port| port.value)
    }
}

impl EntryPort {
    pub(crate) fn bytes(&self) -> u64 {
        self.shard.bytes().unwrap_or(0) as u64
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.memory == Some(Side::Host)
    }
}

/// The value that this one is, looking through conversions that change nothing.
pub(crate) fn original(module: &Module, mut value: ValueId) -> ValueId {
    while let Some(op) = module.producer(value).map(|op| &module[op])
        && op.kind == OpKind::Convert
        && module.ty(op.operands[0]) == module.ty(value)
    {
        value = op.operands[0];
    }
    value
}
