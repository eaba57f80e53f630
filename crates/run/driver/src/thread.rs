//! The device's strands on a thread of their own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, unbounded};
use tandem_ir::{Diagnostic, ErrorKind, Result};
use tandem_machine::{Event, Machine, Node, Packet, Stats};

/// An answer that comes within this time costs no system call.
const SPIN_ALONE: Duration = Duration::from_micros(5);
/// How long a waiting half stays awake.
const SPIN: Duration = Duration::from_micros(30);
/// How often a sleeping host looks for cancellation.
const NAP: Duration = Duration::from_millis(10);

/// One end of the link between the threads. The queues need no bound, since credits bound what is sent.
pub(crate) struct Wire {
    peer: Node,
    outgoing: Sender<Packet>,
    incoming: Receiver<Packet>,
}

fn gone() -> Diagnostic {
    Diagnostic::internal("the thread of the other half has ended")
}

impl Wire {
    /// Carries the machine's packets out, and those that have come in.
    #[inline]
    pub(crate) fn exchange(&self, machine: &mut Machine) -> Result<()> {
        self.flush(machine);
        while let Ok(packet) = self.incoming.try_recv() {
            machine.receive(self.peer, packet)?;
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn flush(&self, machine: &mut Machine) {
        while let Some((_, packet)) = machine.take_packet() {
            // If the other end has gone, its last packet says why.
            let _ = self.outgoing.send(packet);
        }
    }

    /// Waits for a packet, but no longer than a nap.
    pub(crate) fn wait(&self, machine: &mut Machine) -> Result<()> {
        self.flush(machine);
        let mut start = None;
        for spin in 1u32.. {
            match self.incoming.try_recv() {
                Ok(packet) => return machine.receive(self.peer, packet),
                Err(TryRecvError::Disconnected) => return Err(gone()),
                Err(TryRecvError::Empty) if !spin.is_multiple_of(64) => std::hint::spin_loop(),
                Err(TryRecvError::Empty) => match start.get_or_insert_with(Instant::now).elapsed() {
                    waited if waited > SPIN => break,
                    // The other half may need this very core.
                    waited if waited > SPIN_ALONE => std::thread::yield_now(),
                    _ => {}
                },
            }
        }
        machine.idle()?;
        self.flush(machine);
        match self.incoming.recv_timeout(NAP) {
            Ok(packet) => machine.receive(self.peer, packet),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => Err(gone()),
        }
    }
}

pub(crate) struct DeviceThread {
    pub wire: Wire,
    trips: Arc<AtomicU64>,
    handle: JoinHandle<Stats>,
}

impl DeviceThread {
    pub(crate) fn spawn(mut machine: Machine) -> Result<Self> {
        let ((to_device, from_host), (to_host, from_device)) = (unbounded(), unbounded());
        let wire = Wire { peer: Node::HOST, outgoing: to_host, incoming: from_host };
        let trips = Arc::new(AtomicU64::new(0));
        let shared_trips = trips.clone();
        let meter = tandem_tensor::current_meter();
        let body = move || {
            meter.into_iter().for_each(tandem_tensor::meter_this_thread);
            let Err(error) = drive(&mut machine, &wire, &shared_trips);
            machine.abort(&error);
            wire.flush(&mut machine);
            machine.into_stats()
        };
        let handle = (std::thread::Builder::new().name("tandem-device".into()).spawn(body)).map_err(|error| {
            Diagnostic::new(ErrorKind::Unavailable, format!("cannot start the device's thread: {error}"))
        })?;
        Ok(Self { wire: Wire { peer: Node(1), outgoing: to_device, incoming: from_device }, trips, handle })
    }

    pub(crate) fn trips(&self) -> u64 {
        self.trips.load(Ordering::Relaxed)
    }

    /// Stops the thread, and waits until it has.
    pub(crate) fn stop(self) -> Stats {
        let _ = self.wire.outgoing.send(Packet::Abort(Diagnostic::new(ErrorKind::Cancelled, "the run is over")));
        self.handle.join().unwrap_or_default()
    }
}

/// Runs until it fails or the host stops it.
fn drive(machine: &mut Machine, wire: &Wire, trips: &AtomicU64) -> Result<std::convert::Infallible> {
    loop {
        let Some(strand) = machine.next_strand() else {
            wire.wait(machine)?;
            continue;
        };
        if let Event::Paused = machine.step(strand)? {
            trips.store(machine.trips(), Ordering::Relaxed);
        }
        wire.exchange(machine)?;
    }
}
