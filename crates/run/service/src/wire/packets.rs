//! The packets of a run: cut into chunks, put together again, and translated for the machine.

use tandem_ir::{Diagnostic, EntityRef, OpId, Result, Side, Tensor, Type};
use tandem_machine::{Address, Call, ChannelId, Grid, Packet, Plan, Tensors, UnitId, Wait};

use super::tensors::{self, Arriving};
use super::{CHUNK_BYTES, errors};
use crate::outbox::{Outbox, Parcel};
use crate::proto::{self, packet::Kind, start::Code};

/// A packet with all its tensors.
pub(crate) struct Whole {
    pub kind: Kind,
    pub tensors: Tensors,
    pub time: u64,
}

/// A message of the `Execute` stream, in either direction.
pub(crate) trait Batch: Parcel {
    fn of(packet: proto::Packet) -> Self;
}

macro_rules! batches {
    ($($message:ty),*) => {$(
        impl Batch for $message {
            fn of(packet: proto::Packet) -> Self {
                Self { packets: vec![packet] }
            }
        }

        impl Parcel for $message {
            fn absorb(&mut self, next: Self) -> Option<Self> {
                self.packets.extend(next.packets);
                None
            }
        }
    )*};
}

batches!(proto::ExecuteRequest, proto::ExecuteResponse);

impl Whole {
    pub(crate) fn new(kind: Kind, tensors: impl IntoIterator<Item = Tensor>) -> Self {
        Self { kind, tensors: tensors.into_iter().collect(), time: 0 }
    }

    /// Whether the other end may be waiting for it.
    pub(crate) fn is_urgent(&self) -> bool {
        !matches!(self.kind, Kind::Credit(_))
    }

    pub(crate) fn send<B: Batch>(self, outbox: &Outbox<B>) {
        let (mut room, mut left_over) = (CHUNK_BYTES, Vec::new());
        let header = |tensor| {
            let (header, chunks) = tensors::encode(tensor, &mut room);
            left_over.extend(chunks);
            header
        };
        let tensors = self.tensors.into_iter().map(header).collect();
        outbox.push(B::of(proto::Packet { tensors, picoseconds: self.time, kind: Some(self.kind) }));
        for chunk in left_over {
            outbox.push(B::of(proto::Packet { kind: Some(Kind::Chunk(chunk)), ..Default::default() }));
        }
    }
}

/// Puts packets and their chunks together.
#[derive(Default)]
pub(crate) struct Assembler {
    batch: std::vec::IntoIter<proto::Packet>,
    /// A packet, and those of its tensors that are not complete, last first.
    open: Option<(Whole, Vec<Arriving>)>,
}

impl Assembler {
    /// Only once [`next`](Self::next) has run dry.
    pub(crate) fn feed(&mut self, packets: Vec<proto::Packet>) {
        self.batch = packets.into_iter();
    }

    pub(crate) fn next(&mut self) -> Result<Option<Whole>> {
        for packet in self.batch.by_ref() {
            let (mut whole, mut arriving) = match (packet.kind, self.open.take()) {
                (Some(Kind::Chunk(chunk)), Some((whole, mut arriving))) => {
                    arriving.last_mut().expect("an open packet lacks data").fill(&chunk)?;
                    (whole, arriving)
                }
                (Some(Kind::Chunk(_)), None) => {
                    return Err(Diagnostic::invalid("a chunk came that no tensor announced"));
                }
                (_, Some(_)) => {
                    return Err(Diagnostic::invalid("a packet came before the last chunk of the one before"));
                }
                (None, None) => {
                    return Err(Diagnostic::invalid("a packet has no kind that this version of tandem knows"));
                }
                (Some(kind), None) => {
                    let arriving = packet.tensors.into_iter().rev().map(Arriving::new).collect::<Result<Vec<_>>>()?;
                    (Whole { kind, tensors: Tensors::new(), time: packet.picoseconds }, arriving)
                }
            };
            while let Some(tensor) = arriving.pop_if(|tensor| tensor.missing() == 0) {
                whole.tensors.push(tensor.finish()?);
            }
            if arriving.is_empty() {
                return Ok(Some(whole));
            }
            self.open = Some((whole, arriving));
        }
        Ok(None)
    }
}

pub(crate) fn encode_side(side: Side) -> i32 {
    match side {
        Side::Host => proto::Side::Host.into(),
        Side::Device => proto::Side::Device.into(),
    }
}

pub(crate) fn encode_strand(strand: Address) -> Option<proto::Strand> {
    Some(proto::Strand { side: encode_side(strand.side), replica: strand.replica })
}

/// What is unset is taken from the whole half of the `usual` side.
pub(crate) fn decode_strand(strand: Option<proto::Strand>, usual: Side) -> Address {
    let strand = strand.unwrap_or_default();
    let side = match strand.side() {
        proto::Side::Unspecified => usual,
        proto::Side::Host => Side::Host,
        proto::Side::Device => Side::Device,
    };
    Address { side, replica: strand.replica }
}

fn encode_grid(grid: Grid) -> Option<proto::Grid> {
    Some(proto::Grid { replicas: grid.replicas as u32, partitions: grid.partitions as u32 })
}

fn decode_grid(grid: Option<proto::Grid>) -> Grid {
    let grid = grid.unwrap_or_default();
    Grid { replicas: grid.replicas.max(1) as usize, partitions: grid.partitions.max(1) as usize }
}

pub(crate) fn encode_wait(wait: &Wait) -> proto::Wait {
    proto::Wait {
        strand: encode_strand(wait.strand),
        op: wait.op.index() as u32,
        iterations: wait.iterations.to_vec(),
        last_key: wait.last_channel.map(|channel| channel.0 as u32),
    }
}

pub(crate) fn decode_wait(wait: Option<proto::Wait>) -> Wait {
    let wait = wait.unwrap_or_default();
    Wait {
        strand: decode_strand(wait.strand, Side::Device),
        // The largest number is reserved, and no program has the one below it either.
        op: OpId::new(wait.op.min(u32::MAX - 1) as usize),
        iterations: wait.iterations.into(),
        last_channel: wait.last_key.map(|key| ChannelId(key as usize)),
    }
}

pub(crate) fn encode(packet: Packet, plan: &Plan) -> Whole {
    let key = |channel: ChannelId| plan.channels()[channel.0].key.to_string();
    let (kind, tensors, time) = match packet {
        Packet::Start { strand, parent, unit, grid, arguments, time } => {
            let (strand, parent, code) =
                (encode_strand(strand), encode_strand(parent), Some(Code::Unit(unit.0 as u32)));
            (Kind::Start(proto::Start { code, strand, parent, grid: encode_grid(grid) }), arguments, time)
        }
        Packet::Finish { strand, parent, results, time } => (
            Kind::Finish(proto::Finish { strand: encode_strand(strand), parent: encode_strand(parent) }),
            results,
            time,
        ),
        Packet::Message { channel, replica, tensors, time } => {
            (Kind::KeyedMessage(proto::KeyedMessage { key: key(channel), replica }), tensors, time)
        }
        Packet::Credit { channel, replica, count, times } => (
            Kind::Credit(proto::Credit { key: key(channel), replica, count, read_picoseconds: times }),
            Tensors::new(),
            0,
        ),
        Packet::Contribute { leader, grid, from, operands, time } => {
            let (leader, grid, wait) = (encode_strand(leader), encode_grid(grid), Some(encode_wait(&from)));
            (Kind::Contribution(Box::new(proto::Contribution { leader, grid, wait })), operands, time)
        }
        Packet::Call(call) => {
            (Kind::DeviceCall(proto::DeviceCall { wait: Some(encode_wait(&call.from)) }), call.operands, 0)
        }
        Packet::Answer { strand, results, time } => {
            (Kind::Answer(proto::Answer { strand: encode_strand(strand) }), results, time)
        }
        Packet::Idle { received, waits } => {
            (Kind::Idle(proto::Idle { received, waits: waits.iter().map(encode_wait).collect() }), Tensors::new(), 0)
        }
        Packet::Abort(error) => (Kind::Abort(Box::new(errors::encode(&error))), Tensors::new(), 0),
    };
    Whole { kind, tensors, time }
}

/// A packet that has come to `side`.
pub(crate) fn decode(Whole { kind, tensors, time }: Whole, plan: &Plan, side: Side) -> Result<Packet> {
    Ok(match kind {
        Kind::Start(start) => Packet::Start {
            strand: decode_strand(start.strand, Side::Device),
            parent: decode_strand(start.parent, Side::Host),
            unit: match start.code {
                Some(Code::Unit(unit)) => UnitId(unit as usize),
                Some(Code::Function(name)) => launched(plan, &name)?,
                None => launched(plan, "")?,
            },
            grid: decode_grid(start.grid),
            arguments: tensors,
            time,
        },
        Kind::Finish(finish) => {
            let (strand, parent) =
                (decode_strand(finish.strand, Side::Device), decode_strand(finish.parent, Side::Host));
            Packet::Finish { strand, parent, results: tensors, time }
        }
        Kind::KeyedMessage(proto::KeyedMessage { key, replica }) => {
            Packet::Message { channel: channel(plan, &key, side)?, replica, tensors, time }
        }
        Kind::Credit(proto::Credit { key, replica, count, read_picoseconds }) => {
            Packet::Credit { channel: channel(plan, &key, side.other())?, replica, count, times: read_picoseconds }
        }
        Kind::Contribution(contribution) => Packet::Contribute {
            leader: decode_strand(contribution.leader, Side::Device),
            grid: decode_grid(contribution.grid),
            from: decode_wait(contribution.wait),
            operands: tensors,
            time,
        },
        Kind::DeviceCall(call) => Packet::Call(Call { from: decode_wait(call.wait), operands: tensors }),
        Kind::Answer(answer) => {
            Packet::Answer { strand: decode_strand(answer.strand, Side::Device), results: tensors, time }
        }
        Kind::Idle(idle) => {
            Packet::Idle { received: idle.received, waits: idle.waits.into_iter().map(Some).map(decode_wait).collect() }
        }
        _ => return Err(out_of_turn()),
    })
}

pub(crate) fn out_of_turn() -> Diagnostic {
    Diagnostic::invalid("a packet came that has no place at this point of the run")
        .help("tandem/v1/packet.proto gives the order of packets")
}

pub(crate) fn type_names(types: &[Type]) -> Vec<String> {
    types.iter().map(Type::to_string).collect()
}

fn channel(plan: &Plan, key: &str, to: Side) -> Result<ChannelId> {
    plan.channel_id(key, to).ok_or_else(|| {
        let keys: Vec<_> =
            plan.channels().iter().filter(|channel| channel.to == to).map(|channel| &channel.key).collect();
        Diagnostic::invalid(format!("the {to} receives no key {key:?}")).note(format!("it receives {keys:?}"))
    })
}

fn launched(plan: &Plan, name: &str) -> Result<UnitId> {
    plan.launches().find(|(function, _)| &***function == name).map(|(_, unit)| unit).ok_or_else(|| {
        let names: Vec<_> = plan.launches().map(|(function, _)| function).collect();
        Diagnostic::invalid(format!("the host launches no function {name:?}")).note(format!("it launches {names:?}"))
    })
}
