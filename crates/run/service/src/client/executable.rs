//! A program that is loaded on servers, and the choice of where its host half runs.

use std::sync::{Arc, Mutex};

use tandem_driver::{Host, driving};
use tandem_ir::{Result, Side, Tensor, Type};
use tandem_pipeline::{Executable, Options, Outcome, Prepared, Program};
use tonic::Code;

use super::link::Links;
use super::pool::with_sessions;
use super::session::Session;
use super::{Client, RemoteBuffer, run};
use crate::proto::{self, open::Mode};
use crate::wire::{programs, tensors};
use crate::{lock, status_code};

/// An argument of a run.
pub enum Input<'b> {
    Tensor(Tensor),
    Buffer(&'b RemoteBuffer),
}

impl Input<'_> {
    fn ty(&self) -> Type {
        match self {
            Self::Tensor(tensor) => Type::of(tensor),
            Self::Buffer(buffer) => buffer.ty().clone(),
        }
    }
}

pub struct RemoteExecutable {
    client: Client,
    /// The host half, and the numbering that the servers share.
    local: Executable,
    /// For loading it again, on a server that has forgotten it.
    chunks: Vec<proto::ProgramChunk>,
    /// The program's key on each server: with both halves, and with the device half only.
    keys: Mutex<Vec<[Option<String>; 2]>>,
}

impl Client {
    pub fn load(&self, program: Program, options: &Options) -> Result<RemoteExecutable> {
        let chunks = programs::encode(&program, options);
        let sides: &[Side] = if options.whole { &[] } else { &[Side::Host] };
        let local = Executable::for_sides(program, options, sides)?;
        let servers = local.fixed().map_or(1, |prepared| self.servers_for(prepared, options));
        let keys = Mutex::new(vec![Default::default(); self.0.connections.len()]);
        let executable = RemoteExecutable { client: self.clone(), local, chunks, keys };
        for (index, connection) in self.0.connections[..servers].iter().enumerate() {
            connection.with_session(|session| executable.key(index, session, !options.whole))?;
        }
        Ok(executable)
    }

    fn servers_for(&self, prepared: &Prepared, options: &Options) -> usize {
        if options.whole { 1 } else { self.0.connections.len().min(prepared.plan.devices()) }
    }
}

impl RemoteExecutable {
    pub fn local(&self) -> &Executable {
        &self.local
    }

    /// Runs the host half on this thread and the device half on the servers. With `whole`, all of it runs there.
    pub fn run(&self, arguments: Vec<Tensor>, host: &mut Host) -> Result<Outcome> {
        let prepared = self.local.prepare(&arguments)?;
        if self.local.options().whole {
            return Ok(self
                .run_both_halves(&prepared, arguments.into_iter().map(Input::Tensor).collect(), false, host)?
                .0);
        }
        let count = self.client.servers_for(&prepared, self.local.options());
        let is_open = self.local.fixed().is_none();
        let types =
            arguments.iter().filter(|_| is_open).map(|tensor| tensors::header(tensor.element(), tensor.shape()));
        let half = proto::DeviceHalf { server_count: count as u32, server_index: 0, argument_types: types.collect() };

        let links = with_sessions(&self.client.0.connections[..count], |sessions| {
            // In the same order for every client, or two runs could each hold what the other waits for.
            let mut order: Vec<_> = sessions.iter().enumerate().collect();
            order.sort_by_key(|&(_, session)| &session.opened.server_id);
            let mut links = Links::new(&sessions[0].reactor, self.client.0.options.deadline);
            for (index, session) in order {
                let mode = Mode::DeviceHalf(proto::DeviceHalf { server_index: index as u32, ..half.clone() });
                self.open(&mut links, (index, session), &prepared, &mode, &[], host)?;
            }
            Ok(links)
        })?;
        run::host_half(links, &prepared, arguments, host)
    }

    /// Leaves the results on the server. Since the host half then runs there too, only callbacks cross the wire.
    pub fn run_on_device(&self, inputs: Vec<Input>, host: &mut Host) -> Result<(Outcome, Vec<RemoteBuffer>)> {
        let prepared = self.local.prepare_for(&inputs.iter().map(Input::ty).collect::<Vec<_>>())?;
        if self.client.servers_for(&prepared, self.local.options()) == 1 {
            return self.run_both_halves(&prepared, inputs, true, host);
        }
        // Servers do not talk to each other, so the shards have to pass through here anyway.
        let download = |input| match input {
            Input::Tensor(tensor) => Ok(tensor),
            Input::Buffer(buffer) => buffer.require_usable_by(&self.client).and_then(|()| buffer.download()),
        };
        let mut outcome = self.run(inputs.into_iter().map(download).collect::<Result<_>>()?, host)?;
        let buffers = outcome.results.drain(..).map(|result| self.client.upload(result)).collect::<Result<_>>()?;
        Ok((outcome, buffers))
    }

    fn run_both_halves(
        &self,
        prepared: &Prepared,
        inputs: Vec<Input>,
        keep_results: bool,
        host: &mut Host,
    ) -> Result<(Outcome, Vec<RemoteBuffer>)> {
        let (links, session) = self.client.first().with_session(|session| {
            let (mut buffer_ids, mut tensors) = (Vec::new(), Vec::new());
            for input in &inputs {
                buffer_ids.push(match input {
                    Input::Buffer(buffer) => {
                        buffer.require_usable_by(&self.client)?;
                        buffer.id_in(session)?
                    }
                    Input::Tensor(tensor) => {
                        tensors.push(tensor.clone());
                        String::new()
                    }
                });
            }
            let mut links = Links::new(&session.reactor, self.client.0.options.deadline);
            let mode = Mode::BothHalves(proto::BothHalves { buffer_ids, keep_results });
            self.open(&mut links, (0, session), prepared, &mode, &tensors, host)?;
            Ok((links, session.clone()))
        })?;
        drop(inputs);
        let (outcome, kept) = run::callbacks(links, prepared, host)?;
        let buffers =
            kept.into_iter().map(|buffer| RemoteBuffer::new(&self.client, &session, buffer)).collect::<Result<_>>()?;
        driving::end(host)?;
        Ok((outcome, buffers))
    }

    /// Returns once the server has given the run its devices. Until then nothing has run, so it is safe to try again.
    fn open(
        &self,
        links: &mut Links,
        (server, session): (usize, &Arc<Session>),
        prepared: &Prepared,
        mode: &Mode,
        tensors: &[Tensor],
        host: &mut Host,
    ) -> Result<()> {
        const ATTEMPTS: usize = 3;
        let (device_half_only, options) = (matches!(mode, Mode::DeviceHalf(_)), &self.client.0.options);
        let mut attempt = 0;
        loop {
            let open = proto::Open {
                program_key: self.key(server, session, device_half_only)?,
                session_id: session.id().into(),
                label_selector: options.label_selector.clone(),
                field_selector: options.field_selector.clone(),
                waiting_run_ids: run::waiting_runs(),
                queue: prepared.settings.queue.max(1),
                mode: Some(mode.clone()),
            };
            attempt += 1;
            match links.open(server, session.clone(), open, tensors, host) {
                Err(error) if status_code(&error) == Code::NotFound && attempt < ATTEMPTS => {
                    lock(&self.keys)[server][usize::from(device_half_only)] = None;
                }
                opened => return opened,
            }
        }
    }

    /// Loads the program on that server unless that has been done.
    fn key(&self, index: usize, session: &Session, device_half_only: bool) -> Result<String> {
        if let Some(key) = lock(&self.keys)[index][usize::from(device_half_only)].clone() {
            return Ok(key);
        }
        let request = move |chunk| proto::LoadProgramRequest { program: Some(chunk), device_half_only };
        let requests = session.request(tokio_stream::iter(self.chunks.clone().into_iter().map(request)));
        let key = session.wait(session.stub().load_program(requests))?.program_key;
        lock(&self.keys)[index][usize::from(device_half_only)] = Some(key.clone());
        Ok(key)
    }
}
