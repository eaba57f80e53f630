//! What every request passes first: the bearer token. Metrics are answered here too, behind the same check.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Version, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use tandem_ir::Diagnostic;
use tonic::Code;

use super::Shared;
use crate::wire::errors::{coded, to_status};

/// Probes that can present no token may still ask whether the server is up.
const HEALTH: &str = "/grpc.health.v1.Health/";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Of one connection.
pub(super) struct Gate {
    pub shared: Arc<Shared>,
    /// Whether any request has been authorized.
    pub passed: AtomicBool,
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
    if authorized || path.starts_with(HEALTH) {
        return next.run(request).await;
    }
    let error = Diagnostic::invalid("the server wants a bearer token, and none or a wrong one was given")
        .help("give it with `ConnectOptions::token`");
    let error = coded(Code::Unauthenticated, error);
    shared.metrics.record("Unauthenticated", Instant::now(), Some(&error));
    to_status(&error).into_http()
}
