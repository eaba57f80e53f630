//! What a server is doing: a log line for each call, and Prometheus metrics.

use std::time::Instant;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tandem_ir::Diagnostic;
use tonic::Code;

use crate::status_code;

/// What a server has in use at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    pub busy_devices: usize,
    pub queued_runs: usize,
    /// Of calls and buffers. With `program_bytes`, it counts against [`Limits::total_memory`](super::Limits::total_memory).
    pub memory_bytes: u64,
    pub buffers: usize,
    pub streams: usize,
    pub sessions: usize,
    pub connections: usize,
    pub programs: usize,
    pub program_bytes: u64,
}

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    calls: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    pub cache_hits: Counter,
    pub refused_connections: Counter,
}

impl Metrics {
    pub(super) fn new() -> Self {
        Self {
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(1e-4, 4.0, 13))),
            cache_hits: Counter::default(),
            refused_connections: Counter::default(),
        }
    }

    pub(super) fn record(&self, method: &'static str, start: Instant, error: Option<&Diagnostic>) {
        let (code, seconds) = (error.map_or(Code::Ok, status_code), start.elapsed().as_secs_f64());
        self.calls.get_or_create(&vec![("method", method.into()), ("code", format!("{code:?}"))]).inc();
        self.seconds.get_or_create(&vec![("method", method.into())]).observe(seconds);
        // As a string field, text from a client is escaped and cannot pass for a line of the log.
        let error = error.map(|error| &error.message[..error.message.floor_char_boundary(300)]);
        match code {
            Code::Ok => tracing::info!(method, ?code, seconds, "call"),
            Code::Internal => tracing::error!(method, ?code, seconds, error, "call"),
            _ => tracing::warn!(method, ?code, seconds, error, "call"),
        }
    }

    /// In the OpenMetrics text format.
    pub(super) fn render(&self, devices: usize, usage: Usage) -> String {
        let mut registry = Registry::with_prefix("tandem");
        registry.register("calls", "Calls that have ended, by method and status code", self.calls.clone());
        registry.register("call_seconds", "How long calls took", self.seconds.clone());
        registry.register("cache_hits", "Loads of a program that was cached", self.cache_hits.clone());
        registry.register("refused_connections", "Connections over the limit", self.refused_connections.clone());
        for (name, help, value) in [
            ("devices", "Devices", devices),
            ("busy_devices", "Devices that a run has", usage.busy_devices),
            ("queued_runs", "Runs that wait for devices", usage.queued_runs),
            ("memory_bytes", "Memory of runs and buffers", usage.memory_bytes as usize),
            ("buffers", "Buffers", usage.buffers),
            ("streams", "Streaming calls in progress", usage.streams),
            ("sessions", "Open sessions", usage.sessions),
            ("connections", "Open connections", usage.connections),
            ("programs", "Cached programs", usage.programs),
            ("program_bytes", "Estimated memory of cached programs", usage.program_bytes as usize),
        ] {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
