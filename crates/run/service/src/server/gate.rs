//! What every request passes first: the bearer token. Metrics are answered here too, behind the same check.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Version, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use tandem_ir::Diagnostic;
use tonic::{Code, Status};

use super::Shared;
use crate::wire::errors::{coded, to_status, too_large};

/// Probes that can present no token may still ask whether the server is up.
const HEALTH: &str = "/grpc.health.v1.Health/";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Of one connection.
pub(super) struct Gate {
    pub shared: Arc<Shared>,
    /// Whether any request has been authorized.
    passed: AtomicBool,
    asked_about_health: AtomicBool,
}

impl Gate {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, passed: false.into(), asked_about_health: false.into() }
    }

    /// Ends when the connection is to be closed, so that strangers cannot hold every place: after `grace` without an
    /// authorized request, unless it has asked about health and one of the places for that is free.
    pub(super) async fn unwelcome(&self, grace: Duration) {
        tokio::time::sleep(grace).await;
        let mut probe_place = None;
        while !self.passed.load(Ordering::Relaxed) {
            if probe_place.is_none() && self.asked_about_health.load(Ordering::Relaxed) {
                probe_place = self.shared.probes.take(1);
            }
            if probe_place.is_none() {
                return;
            }
            tokio::time::sleep(grace).await;
        }
        drop(probe_place);
        std::future::pending().await
    }
}

fn is_authorized(shared: &Shared, request: &Request) -> bool {
    let Some(expected) = &shared.token_hash else { return true };
    let header = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token =
        header.and_then(|text| text.split_once(' ')).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Hashes, so that the time taken shows not even the token's length.
    token.is_some_and(|(_, token)| blake3::hash(token.as_bytes()).as_bytes().ct_eq(expected.as_bytes()).into())
}

pub(super) async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (shared, path) = (&gate.shared, request.uri().path());
    let authorized = is_authorized(shared, &request);
    gate.passed.fetch_or(authorized, Ordering::Relaxed);
    if path == "/metrics" && request.method() == Method::GET {
        return if authorized {
            ([(header::CONTENT_TYPE, OPEN_METRICS)], shared.metrics.render(shared.devices.all.len(), shared.usage()))
                .into_response()
        } else {
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]).into_response()
        };
    }
    // A web page can make a browser post to a local port, but not as gRPC over HTTP/2.
    let content_type = request.headers().get(header::CONTENT_TYPE);
    if request.version() != Version::HTTP_2
        || !content_type.is_some_and(|ty| ty.as_bytes().starts_with(b"application/grpc"))
    {
        return (StatusCode::UNSUPPORTED_MEDIA_TYPE, "this port serves gRPC, and GET /metrics\n").into_response();
    }
    let is_about_health = path.starts_with(HEALTH);
    gate.asked_about_health.fetch_or(is_about_health, Ordering::Relaxed);
    if authorized || is_about_health {
        return with_standard_code(next.run(request).await);
    }
    let error = Diagnostic::invalid("the server wants a bearer token, and none or a wrong one was given")
        .help("give it with `ConnectOptions::token`");
    let error = coded(Code::Unauthenticated, error);
    shared.metrics.record("Unauthenticated", Instant::now(), Some(&error));
    to_status(&error).into_http()
}

/// tonic refuses a request that is too large before any method sees it, with a code that gRPC has for something else.
fn with_standard_code(response: Response) -> Response {
    match Status::from_header_map(response.headers()) {
        Some(status) if status.code() == Code::OutOfRange => to_status(&too_large(&status)).into_http(),
        _ => response,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ServerOptions;

    #[tokio::test]
    async fn strangers_may_stay_only_for_health_and_only_in_a_quarter_of_the_places() {
        const GRACE: Duration = Duration::from_millis(1);
        let mut options = ServerOptions::default();
        options.limits.connections = 4;
        let shared = Arc::new(Shared::new(&options).unwrap());
        let gate = |passed: bool, asked: bool| Gate {
            shared: shared.clone(),
            passed: passed.into(),
            asked_about_health: asked.into(),
        };
        let (client, probe) = (gate(true, true), gate(false, true));
        let closed_ones = async {
            gate(false, false).unwelcome(2 * GRACE).await;
            gate(false, true).unwelcome(2 * GRACE).await;
            tokio::time::sleep(5 * GRACE).await;
        };
        tokio::select! {
            () = client.unwelcome(GRACE) => panic!("a client with the token was sent away"),
            () = probe.unwelcome(GRACE) => panic!("the first probe was sent away"),
            closed = tokio::time::timeout(Duration::from_secs(20), closed_ones) => closed.unwrap(),
        }
    }
}
