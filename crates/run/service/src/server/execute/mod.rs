//! `Execute`: admitting a run, and what it leaves behind. `drive` has what lies between.

mod drive;

use std::sync::Arc;

use tandem_ir::{Diagnostic, Result, Side, Tensor, Type};
use tandem_machine::{Machine, Node, Settings};
use tandem_pipeline::Prepared;
use tonic::Code;

use self::drive::Run;
use super::devices::{Holder, Wish};
use super::job::Job;
use super::loaded::Loaded;
use super::sessions::Stored;
use super::{Shared, new_id};
use crate::proto::{self, open::Mode, packet::Kind};
use crate::wire::errors::coded;
use crate::wire::packets::{Assembler, Whole, out_of_turn};
use crate::wire::{stats, tensors};

/// The most messages that a key's queue may hold.
const LONGEST_QUEUE: u32 = 4096;
/// The most runs that may wait for one host function.
const DEEPEST_NESTING: usize = 64;
/// What the machine needs for the queue of one key and replica, or for one replica.
const BYTES_PER_QUEUE: u64 = 64;
const BYTES_PER_REPLICA: u64 = 1024;

type Execution = Job<proto::ExecuteRequest, proto::ExecuteResponse>;

/// What a run is to do.
struct Order {
    prepared: Arc<Prepared>,
    node: Node,
    /// 0 if both halves run here.
    servers: usize,
    arguments: Vec<Tensor>,
    buffers: Vec<Arc<Stored>>,
    keep_results: bool,
}

pub(super) fn execute(job: &mut Execution) -> Result<()> {
    let (shared, mut assembler) = (job.shared.clone(), Assembler::default());
    // Held from before the arguments take memory until the end, so that the program is not forgotten to make room.
    let loaded = named_program(job, &mut assembler)?;
    let (mut open, tensors) = loop {
        match assembler.next()? {
            Some(Whole { kind: Kind::Open(open), tensors, .. }) => break (*open, tensors.into_vec()),
            Some(_) => return Err(out_of_turn()),
            None => assembler.feed(job.receive()?.ok_or_else(drive::closed_early)?.packets),
        }
    };
    let order = Order::new(job, &loaded, &mut open, tensors)?;
    let (plan, settings) = (order.prepared.plan.clone(), order.settings(&open)?);
    let replicas = plan.devices() as u64 + 1;
    job.account.charge(replicas * (BYTES_PER_REPLICA + plan.channels().len() as u64 * BYTES_PER_QUEUE))?;

    let run_id = new_id()?;
    let claim = shared.devices.claim(order.wish(&shared, &open, &run_id)?)?;
    let devices = loop {
        match job.wait(|_, context| claim.poll(context))? {
            Some(devices) => break devices,
            None => shared.require_serving()?,
        }
    };
    job.account.reserve(order.prepared.memory_bytes())?;
    tracing::debug!(run = run_id, program = open.program_key, ?devices, "run");
    let device_ids = devices.iter().map(|&device| shared.devices.all[device].id.clone()).collect();
    Whole::new(Kind::Opened(proto::Opened { run_id, device_ids }), []).send(&job.outbox);
    job.flush();

    let mut machine = Machine::new(plan.clone(), order.node, settings);
    if order.node == Node::HOST {
        machine.start(order.arguments)?;
    }
    let (mut results, seen) = Run::new(job, machine, assembler, order.node, settings.queue).drive()?;
    drop(claim);

    let mut done = stats::encode(&seen, &plan);
    if order.keep_results {
        job.check()?;
        job.account.close();
        let stored = results.drain(..).map(|result| Stored::new(&shared, result, devices[0]));
        done.buffers = shared.sessions.add(&open.session_id, stored.collect::<Result<_>>()?)?;
    } else {
        job.account.reserve(0)?;
    }
    Whole::new(Kind::Done(Box::new(done)), results).send(&job.outbox);
    Ok(())
}

/// The program that the first packet names. That packet is left in the assembler.
fn named_program(job: &mut Execution, assembler: &mut Assembler) -> Result<Arc<Loaded>> {
    loop {
        let packets = job.receive()?.ok_or_else(drive::closed_early)?.packets;
        let Some(first) = packets.first() else { continue };
        let Some(Kind::Open(open)) = &first.kind else { return Err(out_of_turn()) };
        let loaded = job.shared.cache.get(&open.program_key)?;
        assembler.feed(packets);
        return Ok(loaded);
    }
}

impl Order {
    fn new(job: &Execution, loaded: &Arc<Loaded>, open: &mut proto::Open, tensors: Vec<Tensor>) -> Result<Self> {
        let shared = &job.shared;
        let bytes_before = loaded.bytes();
        if loaded.executable.fixed().is_none() {
            job.step_aside();
        }
        let order = match open.mode.take().unwrap_or(Mode::BothHalves(Default::default())) {
            Mode::BothHalves(_) if loaded.device_half_only => {
                let error = Diagnostic::invalid("only the device half of this program is loaded");
                return Err(coded(Code::FailedPrecondition, error.help("load it without `device_half_only`")));
            }
            Mode::BothHalves(proto::BothHalves { buffer_ids, keep_results }) => {
                if keep_results {
                    shared.sessions.require(&open.session_id)?;
                }
                let (arguments, buffers) = gather(shared, &open.session_id, &buffer_ids, tensors)?;
                let prepared = loaded.prepare(&shared.memory, |executable| executable.prepare(&arguments))?;
                Self { prepared, node: Node::HOST, servers: 0, arguments, buffers, keep_results }
            }
            Mode::DeviceHalf(half) => {
                let ty = |header: &proto::Tensor| {
                    tensors::decode_type(&header.element_type, &header.dimensions)
                        .map(|(element, shape)| Type::tensor(element, &shape))
                };
                let types = half.argument_types.iter().map(ty).collect::<Result<Vec<_>>>()?;
                let prepared = loaded.prepare(&shared.memory, |executable| executable.prepare_for(&types))?;
                let (index, servers, devices) =
                    (half.server_index as usize, half.server_count.max(1) as usize, prepared.plan.devices());
                if index >= servers || servers > devices {
                    return Err(Diagnostic::invalid(format!(
                        "there is no server {index} of {servers} for {devices} device(s)"
                    )));
                }
                Self {
                    prepared,
                    node: Node(index + 1),
                    servers,
                    arguments: Vec::new(),
                    buffers: Vec::new(),
                    keep_results: false,
                }
            }
        };
        if loaded.bytes() > bytes_before {
            // Code for new shapes stays with the program, so others may have to go.
            shared.cache.add(&open.program_key, loaded);
        }
        Ok(order)
    }

    fn settings(&self, open: &proto::Open) -> Result<Settings> {
        if open.queue > LONGEST_QUEUE {
            return Err(Diagnostic::limit(format!(
                "a key's queue holds at most {LONGEST_QUEUE} messages, not {}",
                open.queue
            )));
        }
        Ok(Settings {
            queue: if open.queue == 0 { Settings::default().queue } else { open.queue },
            device_nodes: self.servers,
            ..self.prepared.settings
        })
    }

    fn wish(&self, shared: &Shared, open: &proto::Open, run: &str) -> Result<Wish> {
        if open.waiting_run_ids.len() > DEEPEST_NESTING {
            return Err(Diagnostic::limit(format!("runs are nested more than {DEEPEST_NESTING} deep")));
        }
        let owner =
            |replica| Node::of(tandem_machine::Address { side: Side::Device, replica: Some(replica) }, self.servers);
        let count = (0..self.prepared.plan.devices() as u32).filter(|&replica| owner(replica) == self.node).count();
        let mut candidates = shared.devices.candidates(&open.label_selector, &open.field_selector, count)?;
        candidates.sort_by_key(|&device| self.buffers.first().is_none_or(|buffer| buffer.device != device));
        // An id that is no session's is not kept, whatever its length.
        let session = shared.sessions.require(&open.session_id).map(|()| open.session_id.clone()).unwrap_or_default();
        Ok(Wish {
            holder: Holder { run: run.into(), session },
            count,
            candidates,
            waiting_runs: open.waiting_run_ids.clone(),
        })
    }
}

/// The arguments in order, and the buffers among them.
fn gather(
    shared: &Shared,
    session: &str,
    ids: &[String],
    sent: Vec<Tensor>,
) -> Result<(Vec<Tensor>, Vec<Arc<Stored>>)> {
    if ids.is_empty() {
        return Ok((sent, Vec::new()));
    }
    let gaps = ids.iter().filter(|id| id.is_empty()).count();
    if gaps != sent.len() {
        return Err(Diagnostic::invalid(format!(
            "{gaps} argument(s) are not buffers, but {} tensor(s) were sent",
            sent.len()
        )));
    }
    let (mut sent, mut arguments, mut buffers) = (sent.into_iter(), Vec::new(), Vec::new());
    for id in ids {
        if id.is_empty() {
            arguments.extend(sent.next());
        } else {
            let buffer = shared.sessions.get(session, id)?;
            arguments.push(buffer.tensor.clone());
            buffers.push(buffer);
        }
    }
    Ok((arguments, buffers))
}
