//! How a server is set up.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use tandem_ir::{Diagnostic, Result, limits};
use tandem_pipeline::Options;

use super::selector::{is_key, is_value};

/// How a server is set up. Start from `ServerOptions::default()` and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServerOptions {
    /// Loopback with a free port, unless it is set. Any other address needs `tls` and `token`.
    pub listen: SocketAddr,
    pub devices: usize,
    /// Of two with the same key, the later counts.
    pub labels: Vec<DeviceLabel>,
    /// Its backend and chip serve the programs that choose none, and its threads serve all.
    pub defaults: Options,
    pub tls: Option<Tls>,
    /// What clients have to present as their bearer token.
    pub token: Option<String>,
    pub limits: Limits,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            devices: 8,
            labels: Vec::new(),
            defaults: Options::default(),
            tls: None,
            token: None,
            limits: Limits::default(),
        }
    }
}

/// A server's identity, as PEM text.
#[derive(Clone)]
pub struct Tls {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// What a server refuses. Start from `Limits::default()` and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of a program's text.
    pub program_bytes: u64,
    /// Bytes for one run, upload or compilation.
    pub run_memory: u64,
    /// Bytes for all of those, all buffers and all loaded programs.
    pub total_memory: u64,
    /// Bytes of loaded programs, beyond which the least recently used are forgotten.
    pub cache_bytes: u64,
    /// How long one call may take, with its wait for devices.
    pub run_time: Duration,
    /// How long a call waits for a client that neither sends nor reads.
    pub client_wait: Duration,
    /// Runs that wait for devices.
    pub queued_runs: usize,
    /// Streaming calls in progress, sessions aside.
    pub streams: usize,
    pub sessions: usize,
    pub connections: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let machine = tandem_pipeline::machine_memory().unwrap_or(16 << 30);
        Self {
            program_bytes: 256 << 20,
            run_memory: machine / 4,
            total_memory: machine / 2,
            cache_bytes: 1 << 30,
            run_time: Duration::from_secs(3600),
            client_wait: Duration::from_secs(120),
            queued_runs: 256,
            streams: 512,
            sessions: 1024,
            connections: 256,
        }
    }
}

/// A label on devices. As text it is `KEY=VALUE` for all, `3:KEY=VALUE` for one, or `0-3:KEY=VALUE` for a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceLabel {
    pub(super) devices: Option<RangeInclusive<usize>>,
    pub(super) key: String,
    pub(super) value: String,
}

impl FromStr for DeviceLabel {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (devices, label) = match text.split_once(':') {
                Some((range, label)) => {
                    let (first, last) = range.split_once('-').unwrap_or((range, range));
                    (Some(first.parse().ok()?..=last.parse().ok()?), label)
                }
                None => (None, text),
            };
            let (key, value) = label.split_once('=').filter(|(key, value)| is_key(key) && is_value(value))?;
            devices.iter().all(|range| !range.is_empty()).then(|| Self {
                devices,
                key: key.into(),
                value: value.into(),
            })
        };
        parse().ok_or_else(|| {
            Diagnostic::invalid(format!("{text:?} is not a label"))
                .help("write KEY=VALUE or 0-3:KEY=VALUE, in up to 63 letters, digits, `-`, `_` or `.` each")
        })
    }
}

impl ServerOptions {
    /// Fails if a server must not start with these options. It binds nothing.
    pub fn validate(&self) -> Result<()> {
        if !self.listen.ip().to_canonical().is_loopback() && (self.tls.is_none() || self.token.is_none()) {
            return Err(Diagnostic::invalid(format!(
                "{} is not a loopback address, so it needs TLS and a token",
                self.listen
            ))
            .help("give `ServerOptions::tls` and `ServerOptions::token`, or listen on 127.0.0.1"));
        }
        if self
            .token
            .as_ref()
            .is_some_and(|token| token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(Diagnostic::invalid("a token must be printable ASCII, without spaces, and not empty")
                .help("make one with `openssl rand -hex 32`"));
        }
        if !(1..=limits::REPLICAS).contains(&self.devices) {
            return Err(Diagnostic::invalid(format!(
                "a server has 1 to {} devices, not {}",
                limits::REPLICAS,
                self.devices
            )));
        }
        let mut ranges = self.labels.iter().filter_map(|label| Some((&label.key, *label.devices.as_ref()?.end())));
        match ranges.find(|&(_, last)| last >= self.devices) {
            Some((key, last)) => Err(Diagnostic::invalid(format!(
                "the label `{key}` is for device {last}, but the devices are 0 to {}",
                self.devices - 1
            ))),
            None => Ok(()),
        }
    }
}
