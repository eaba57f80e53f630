//! `tandem serve`

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use tandem::{DeviceLabel, Limits, Result, Server, ServerOptions, Tls};
use tandem_pipeline::{Definition, Group, byte_count};

use crate::options::{OptionFlags, Takes};
use crate::remote::{read, seconds, token};
use crate::terminal;

/// How often the main thread looks whether it is to stop.
const NAP: Duration = Duration::from_millis(20);

#[derive(Args)]
pub(crate) struct Serve {
    /// HOST:PORT; port 0 picks one. Any address but loopback needs TLS and a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:50051", value_parser = address)]
    listen: SocketAddr,
    /// How many devices to serve
    #[arg(long, value_name = "N", default_value_t = ServerOptions::default().devices)]
    devices: usize,
    /// A label for every device, or as in 0-3:pool=ci for some; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<DeviceLabel>,
    /// How long runs in progress may go on after Ctrl-C or SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    grace_seconds: Duration,
    /// The form of the log, which goes to standard error
    #[arg(long, default_value = "text")]
    log: Log,
    /// A PEM file of the server's certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "Security")]
    tls_certificate: Option<PathBuf>,
    /// A PEM file of its private key
    #[arg(long, value_name = "FILE", requires = "tls_certificate", help_heading = "Security")]
    tls_key: Option<PathBuf>,
    /// A file that holds the bearer token that clients must present [default: $TANDEM_TOKEN]
    #[arg(long, value_name = "FILE", help_heading = "Security")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    defaults: OptionFlags<Self>,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Log {
    Text,
    /// One object on each line
    Json,
    Off,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// The text of one program [default: 256M]
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    program_bytes: Option<u64>,
    /// The memory of one run [default: a quarter of this machine's]
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    run_memory: Option<u64>,
    /// The memory of all runs and buffers [default: half of this machine's]
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    total_memory: Option<u64>,
    /// The cache of loaded programs [default: 1G]
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    cache_bytes: Option<u64>,
    /// One run, with its wait for devices [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    run_seconds: Option<Duration>,
    /// The wait for a client that neither sends nor reads [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    client_wait_seconds: Option<Duration>,
    /// Runs that wait for devices
    #[arg(long, value_name = "N", default_value_t = Limits::default().queued_runs)]
    queued_runs: usize,
    /// Runs, loads and transfers in progress
    #[arg(long, value_name = "N", default_value_t = Limits::default().streams)]
    streams: usize,
    /// Open sessions
    #[arg(long, value_name = "N", default_value_t = Limits::default().sessions)]
    sessions: usize,
    /// Open connections
    #[arg(long, value_name = "N", default_value_t = Limits::default().connections)]
    connections: usize,
}

impl LimitFlags {
    fn apply(&self, limits: &mut Limits) {
        limits.program_bytes = self.program_bytes.unwrap_or(limits.program_bytes);
        limits.run_memory = self.run_memory.unwrap_or(limits.run_memory);
        limits.total_memory = self.total_memory.unwrap_or(limits.total_memory);
        limits.cache_bytes = self.cache_bytes.unwrap_or(limits.cache_bytes);
        limits.run_time = self.run_seconds.unwrap_or(limits.run_time);
        limits.client_wait = self.client_wait_seconds.unwrap_or(limits.client_wait);
        (limits.queued_runs, limits.streams) = (self.queued_runs, self.streams);
        (limits.sessions, limits.connections) = (self.sessions, self.connections);
    }
}

/// A name with addresses of both kinds, as `localhost` has, means its IPv4 one.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or("expected HOST:PORT, as in 127.0.0.1:50051")
}

impl Takes for Serve {
    fn takes(option: &Definition) -> bool {
        // The chip and the backend are for runs that choose none.
        option.group == Group::Chip || matches!(option.name, "backend" | "threads")
    }
}

impl Serve {
    pub(crate) fn execute(self) -> Result<()> {
        let mut options = ServerOptions::default();
        (options.listen, options.devices, options.labels) = (self.listen, self.devices, self.label);
        options.defaults = self.defaults.options()?;
        options.token = token(self.token_file.as_deref())?;
        if let Some((certificate, key)) = self.tls_certificate.zip(self.tls_key) {
            options.tls = Some(Tls { certificate: read(&certificate)?, key: read(&key)? });
        }
        self.limits.apply(&mut options.limits);

        // A program that embeds this command may have a log of its own, which then stays.
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_ansi(false);
        // It would report a full standard error on standard error, and panic.
        let log = log.log_internal_errors(false);
        let _ = match self.log {
            Log::Text => log.try_init(),
            Log::Json => log.json().flatten_event(true).with_span_list(false).try_init(),
            Log::Off => Ok(()),
        };
        let (interrupt, server) = (terminal::interrupt(), Server::start(&options)?);
        terminal::print(format!("listening on {}\n", server.address()))?;
        while !interrupt.is_cancelled() {
            std::thread::sleep(NAP);
        }
        server.stop(self.grace_seconds);
        Ok(())
    }
}
