//! The server: starting it, accepting connections, and shutting it down.
//!
//! A request passes its `connection`'s `gate` to the `handler`, which makes a `job` of anything long. A job owns all
//! that its call holds, so however the call ends, dropping the job frees it.

mod buffers;
mod cache;
mod connection;
mod devices;
mod execute;
mod gate;
mod handler;
mod health;
mod job;
mod loaded;
mod memory;
mod metrics;
mod options;
mod programs;
mod quota;
mod selector;
mod sessions;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tandem_ir::{Diagnostic, ErrorKind, Result};
use tandem_pipeline::Options;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::service::Routes;
use tonic::transport::{self, Identity, ServerTlsConfig};
use tonic_health::pb::health_server::HealthServer;

pub use self::metrics::Usage;
pub use self::options::{DeviceLabel, Limits, ServerOptions, Tls};
use self::quota::Quota;
use crate::proto;
use crate::reactor::{Reactor, TICK};
use crate::wire::errors::root_cause;
use crate::wire::{CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW};

/// A client that has vanished without closing its connection is dropped after the sum of these.
const PING_EVERY: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// After a failure to accept, which mostly means that file descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// Serves devices over gRPC, on threads of its own, until it is stopped or dropped.
pub struct Server {
    shared: Arc<Shared>,
    address: SocketAddr,
    url: String,
    /// Accepts connections.
    _reactor: Reactor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    /// Calls in progress may finish.
    Draining,
    Stopped,
}

/// What all connections share.
struct Shared {
    id: String,
    limits: Limits,
    defaults: Options,
    token_hash: Option<blake3::Hash>,
    phase: watch::Sender<Phase>,
    devices: devices::Devices,
    sessions: sessions::Sessions,
    cache: Arc<cache::Cache>,
    metrics: metrics::Metrics,
    memory: memory::Memory,
    streams: Quota,
    session_places: Quota,
    connections: Quota,
    /// The connections that may stay open without the token, to ask about health.
    probes: Quota,
}

/// A name that nobody can guess.
fn new_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes)
        .map_err(|error| Diagnostic::internal(format!("the system has no randomness: {error}")))?;
    Ok(hex::encode(bytes))
}

fn shutting_down() -> Diagnostic {
    Diagnostic::new(ErrorKind::Unavailable, "the server is shutting down")
}

impl Shared {
    fn new(options: &ServerOptions) -> Result<Self> {
        let (limits, mut defaults) = (&options.limits, options.defaults.clone());
        defaults.memory_limit = Some(limits.run_memory.min(limits.total_memory));
        let cache = Arc::new(cache::Cache::new(limits.cache_bytes));
        Ok(Self {
            id: new_id()?,
            limits: limits.clone(),
            defaults,
            token_hash: options.token.as_ref().map(|token| blake3::hash(token.as_bytes())),
            phase: watch::Sender::new(Phase::Serving),
            devices: devices::Devices::new(options),
            sessions: sessions::Sessions::default(),
            metrics: metrics::Metrics::new(),
            memory: memory::Memory::new(limits, &cache),
            cache,
            streams: Quota::new(limits.streams as u64),
            session_places: Quota::new(limits.sessions as u64),
            connections: Quota::new(limits.connections as u64),
            probes: Quota::new(limits.connections as u64 / 4),
        })
    }

    fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    fn require_serving(&self) -> Result<()> {
        if self.phase() == Phase::Serving { Ok(()) } else { Err(shutting_down()) }
    }

    fn usage(&self) -> Usage {
        let ((busy_devices, queued_runs), (programs, program_bytes)) = (self.devices.load(), self.cache.size());
        Usage {
            busy_devices,
            queued_runs,
            memory_bytes: self.memory.used().saturating_sub(program_bytes),
            buffers: self.sessions.buffer_count(),
            streams: self.streams.used() as usize,
            sessions: self.session_places.used() as usize,
            connections: self.connections.used() as usize,
            programs,
            program_bytes,
        }
    }
}

impl Server {
    /// Returns once it is listening.
    pub fn start(options: &ServerOptions) -> Result<Self> {
        options.validate()?;
        let (transport, shared) = (transport(options.tls.as_ref())?, Arc::new(Shared::new(options)?));
        let listen = || {
            let (reactor, listener) = (Reactor::new()?, std::net::TcpListener::bind(options.listen)?);
            listener.set_nonblocking(true)?;
            let (address, context) = (listener.local_addr()?, reactor.handle().enter());
            tokio::spawn(accept(shared.clone(), TcpListener::from_std(listener)?, transport));
            tokio::spawn(sweep());
            drop(context);
            std::io::Result::Ok((reactor, address))
        };
        let (reactor, address) = listen().map_err(|error| {
            Diagnostic::new(ErrorKind::Io, format!("cannot listen on {}: {error}", options.listen))
                .help("choose another address; port 0 picks a free one")
        })?;
        let url = format!("{}://{address}", if options.tls.is_some() { "https" } else { "http" });
        tracing::info!(url, devices = options.devices, "serving");
        Ok(Self { shared, address, url, _reactor: reactor })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What a client connects to.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn usage(&self) -> Usage {
        self.shared.usage()
    }

    /// Refuses new and queued work, gives the calls in progress this long to finish, and then ends them.
    ///
    /// Dropping a server does the same without the grace.
    pub fn stop(self, grace: Duration) {
        self.shared.phase.send_replace(Phase::Draining);
        tracing::info!(streams = self.shared.streams.used(), "draining");
        wait_until(|| self.shared.streams.used() == 0, grace);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.phase.send_replace(Phase::Stopped);
        // The task that listens has a receiver of the phase, so afterwards the port is free.
        let is_closed = || self.shared.connections.used() == 0 && self.shared.phase.receiver_count() == 0;
        wait_until(is_closed, 2 * connection::LAST_WORDS);
        tracing::info!("stopped");
    }
}

fn wait_until(holds: impl Fn() -> bool, patience: Duration) {
    let start = Instant::now();
    while !holds() && start.elapsed() < patience {
        std::thread::sleep(TICK);
    }
}

fn transport(tls: Option<&Tls>) -> Result<transport::Server> {
    let server = transport::Server::builder()
        .accept_http1(true)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        // Above the server's own limit, which refuses a stream where this one would make it wait.
        .max_concurrent_streams(4096)
        .http2_keepalive_interval(Some(PING_EVERY))
        .http2_keepalive_timeout(Some(PING_TIMEOUT));
    let Some(Tls { certificate, key }) = tls else { return Ok(server) };
    server.tls_config(ServerTlsConfig::new().identity(Identity::from_pem(certificate, key))).map_err(|error| {
        Diagnostic::invalid(format!("cannot use the TLS certificate and key: {}", root_cause(&error)))
            .help("give a certificate chain and its private key, both as PEM")
    })
}

fn reflection() -> tonic_reflection::server::Builder<'static> {
    tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

/// The command's allocator gives freed memory back to the system only at a later event, such as the end of a thread
/// that has allocated. An idle server has none, and would stay as large as it was at its busiest.
async fn sweep() {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        drop(std::thread::Builder::new().spawn(|| drop(std::hint::black_box(Box::new(0u8)))));
    }
}

async fn accept(shared: Arc<Shared>, listener: TcpListener, transport: transport::Server) {
    let mut phase = shared.phase.subscribe();
    let routes = Routes::new(HealthServer::new(health::Health(shared.phase.clone())))
        .add_service(reflection().build_v1().expect("the descriptors are valid"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are valid"));
    loop {
        let accepted = tokio::select! {
            biased;
            _ = phase.wait_for(|&phase| phase == Phase::Stopped) => return drop(listener),
            accepted = listener.accept() => accepted,
        };
        let served = accepted.and_then(|(stream, peer)| match shared.connections.take(1) {
            Some(place) => connection::serve(&shared, transport.clone(), routes.clone(), stream, place),
            None => {
                shared.metrics.refused_connections.inc();
                tracing::warn!(%peer, "too many connections");
                Ok(())
            }
        });
        if let Err(error) = served {
            tracing::warn!(%error, "cannot take a connection");
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }
}
