//! Runs a grid of processes in turn on one thread, and answers what they ask for.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tandem_eval::{Frame, Grid, Routine, Step, collective, process_groups};
use tandem_ir::{Attribute, Diagnostic, ErrorKind, Module, Op, OpId, OpKind, RegionId, Result, Tensor, Type};

use crate::checks;
use crate::prepare::{HIDDEN_CONSTANT, RUN_PARALLEL};

pub(crate) type Engine = fn(Arc<Module>, RegionId) -> Result<Arc<dyn Routine>>;

pub(crate) struct Runner {
    pub(crate) module: Arc<Module>,
    pub(crate) engine: Engine,
    /// Only a test itself may start a grid, and not the processes in one.
    pub(crate) is_outermost: bool,
}

struct Process {
    frame: Box<dyn Frame>,
    values: Vec<Tensor>,
    /// `Paused` while it can go on.
    step: Step,
}

/// The processes of one grid, and what lies between them.
struct World {
    grid: Grid,
    processes: Vec<Process>,
    infeed: VecDeque<Vec<Tensor>>,
    channels: BTreeMap<i64, VecDeque<Vec<Tensor>>>,
}

impl Runner {
    /// Runs a function that takes no arguments.
    pub(crate) fn run_alone(&self, body: RegionId) -> Result<Vec<Tensor>> {
        self.run(Grid { replicas: 1, partitions: 1 }, vec![self.process(body, Vec::new())?], VecDeque::new())
    }

    fn process(&self, body: RegionId, values: Vec<Tensor>) -> Result<Process> {
        Ok(Process { frame: (self.engine)(self.module.clone(), body)?.frame(), values, step: Step::Paused })
    }

    /// The results of all processes, one after another.
    fn run(&self, grid: Grid, processes: Vec<Process>, infeed: VecDeque<Vec<Tensor>>) -> Result<Vec<Tensor>> {
        let mut world = World { grid, processes, infeed, channels: BTreeMap::new() };
        loop {
            let (mut moved, mut waiting) = (false, Vec::new());
            for id in 0..world.processes.len() {
                let process = &mut world.processes[id];
                match process.step {
                    Step::Done => continue,
                    Step::Paused => process.step = process.frame.resume(&mut process.values)?,
                    Step::Request(op) => {
                        let located = |error: Diagnostic| {
                            if error.labels.is_empty() { error.at(self.module.place(op)) } else { error }
                        };
                        if !self.answer(&mut world, id, op).map_err(located)? {
                            waiting.push((id, op));
                            continue;
                        }
                    }
                }
                moved = true;
            }
            match (moved, waiting.is_empty()) {
                (true, _) => {}
                (false, true) => return Ok(world.processes.into_iter().flat_map(|process| process.values).collect()),
                (false, false) => {
                    let label =
                        |error: Diagnostic, (id, op)| error.label(self.module.place(op), format!("process {id}"));
                    return Err(waiting
                        .into_iter()
                        .fold(Diagnostic::new(ErrorKind::Deadlock, "every process waits"), label));
                }
            }
        }
    }

    /// False if the process must wait for another.
    fn answer(&self, world: &mut World, id: usize, request: OpId) -> Result<bool> {
        let (op, inputs) = (&self.module[request], &world.processes[id].values);
        let results = match &op.kind {
            OpKind::ReplicaId => Some(vec![Tensor::scalar((id / world.grid.partitions) as u32)]),
            OpKind::PartitionId => Some(vec![Tensor::scalar((id % world.grid.partitions) as u32)]),
            OpKind::Infeed { .. } => world.infeed.pop_front(),
            OpKind::Outfeed { .. } => Some(Vec::new()),
            OpKind::ChannelRecv(transfer) => world.channels.entry(transfer.channel.handle).or_default().pop_front(),
            OpKind::ChannelSend(transfer) => {
                world.channels.entry(transfer.channel.handle).or_default().push_back(inputs.clone());
                Some(Vec::new())
            }
            OpKind::Collective(_) => return self.meet(world, id, request),
            OpKind::CustomCall(call) if &*call.target == RUN_PARALLEL && self.is_outermost => {
                Some(Self { module: self.module.clone(), is_outermost: false, ..*self }.run_parallel(op, inputs)?)
            }
            OpKind::CustomCall(call) if &*call.target == HIDDEN_CONSTANT => {
                Some(Vec::from_iter(checks::value(&op.attributes)))
            }
            OpKind::CustomCall(call) if call.target.starts_with("check.") => {
                checks::check(&call.target, &op.attributes, inputs)?;
                Some(vec![Tensor::from_bools(&[], &[true]); op.results.len()])
            }
            other => {
                let message = format!("a test cannot use this {} here", other.name());
                return Err(Diagnostic::unsupported(message).help("use `tandem run`"));
            }
        };
        let Some(results) = results else { return Ok(false) };
        require_types(&self.module.types(&op.results), &results)?;
        (world.processes[id].values, world.processes[id].step) = (results, Step::Paused);
        Ok(true)
    }

    fn meet(&self, world: &mut World, id: usize, request: OpId) -> Result<bool> {
        let kind = &self.module[request].kind;
        let OpKind::Collective(op) = kind else { return Ok(false) };
        let group = process_groups(op, world.grid)?.into_iter().find(|group| group.contains(&id)).unwrap_or_default();
        let has_arrived =
            |process: &Process| matches!(process.step, Step::Request(other) if self.module[other].kind == *kind);
        if !group.iter().all(|&member| has_arrived(&world.processes[member])) {
            return Ok(false);
        }
        let inputs: Vec<_> = group.iter().map(|&member| world.processes[member].values.clone()).collect();
        for (&member, results) in group.iter().zip(collective(&self.module, request, world.grid, &group, inputs)?) {
            (world.processes[member].values, world.processes[member].step) = (results, Step::Paused);
        }
        Ok(true)
    }

    /// `programs` has a row for each replica, with a function for each partition.
    fn run_parallel(&self, op: &Op, mut inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let list = |name: &str| op.attributes.get(name).and_then(Attribute::as_array).unwrap_or_default();
        let rows: Vec<&[Attribute]> = list("programs").iter().map(|row| row.as_array().unwrap_or_default()).collect();
        let grid = Grid { replicas: rows.len(), partitions: rows.first().map_or(0, |row| row.len()) };
        if grid.partitions == 0 || rows.iter().any(|row| row.len() != grid.partitions) {
            return Err(Diagnostic::invalid("expected `programs` to be rows of functions, all of one length"));
        }
        let mut processes = Vec::new();
        for name in rows.concat() {
            let body = self.program(&name)?;
            let (arguments, rest) = inputs.split_at(self.module[body].arguments.len().min(inputs.len()));
            require_types(&self.module.types(&self.module[body].arguments), arguments)?;
            processes.push(self.process(body, arguments.to_vec())?);
            inputs = rest;
        }
        let mut infeed = VecDeque::new();
        for name in list("infeed") {
            let body = self.program(name)?;
            require_types(&self.module.types(&self.module[body].arguments), &[])?;
            infeed.push_back(self.run_alone(body)?);
        }
        self.run(grid, processes, infeed)
    }

    fn program(&self, name: &Attribute) -> Result<RegionId> {
        let function = name.as_symbol().and_then(|name| self.module.function(name));
        Ok(function.ok_or_else(|| Diagnostic::invalid("expected the names of functions in this module"))?.body)
    }
}

fn require_types(types: &[Type], values: &[Tensor]) -> Result<()> {
    if types.len() == values.len() && types.iter().zip(values).all(|(ty, value)| ty.admits(value)) {
        return Ok(());
    }
    Err(Diagnostic::failed(format!("expected {types:?}, found {:?}", values.iter().map(Type::of).collect::<Vec<_>>())))
}
