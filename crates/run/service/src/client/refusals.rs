//! Why a connection could not be made, in words and with a next step.

use std::error::Error;

use rustls::CertificateError;
use tandem_ir::{Diagnostic, ErrorKind};
use tonic::{Code, Status};

use super::address::Address;
use crate::wire::errors::{coded, from_status, root_cause};

pub(super) fn unreachable(address: &Address, why: &str) -> Diagnostic {
    Diagnostic::new(ErrorKind::Unavailable, format!("cannot reach a server at {}: {why}", address.url))
        .help("start one with `tandem serve`; one with TLS needs `https://`")
}

/// For a connection that failed before any request.
pub(super) fn of_transport(address: &Address, error: &(dyn Error + 'static)) -> Diagnostic {
    match tls_error(error) {
        Some(rustls::Error::InvalidCertificate(fault)) => of_certificate(address, fault),
        Some(rustls::Error::InvalidMessage(_)) => {
            unreachable(address, "it does not speak TLS").help("use `http://`, or give the server a certificate")
        }
        _ => unreachable(address, &root_cause(error)),
    }
}

/// For the first request.
pub(super) fn of_status(address: &Address, status: &Status) -> Diagnostic {
    let url = &address.url;
    match from_status(status, url) {
        _ if status.code() == Code::Unauthenticated => {
            let problem = if address.token.is_some() { "does not accept this token" } else { "wants a token" };
            let error = Diagnostic::invalid(format!("the server at {url} {problem}"))
                .help("give the server's token with `ConnectOptions::token`");
            coded(Code::Unauthenticated, error)
        }
        error if error.kind == ErrorKind::Unavailable && status.details().is_empty() => of_transport(address, status),
        error => error,
    }
}

fn tls_error<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e rustls::Error> {
    // An I/O error leaves what it wraps out of the chain of sources.
    std::iter::successors(Some(error), |&error| error.source())
        .find_map(|error| error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref())
}

fn of_certificate(address: &Address, fault: &CertificateError) -> Diagnostic {
    use CertificateError::*;
    let refusal = |problem: &str| {
        Diagnostic::new(ErrorKind::Unavailable, format!("the certificate of the server at {} {problem}", address.url))
    };
    let trust = "give the PEM of the authority that signed it, or of a self-signed certificate itself, with \
                 `ConnectOptions::authority`";
    match fault {
        UnknownIssuer | BadSignature if address.authority.is_some() => {
            refusal("is not signed by the authority that was given").help(trust)
        }
        UnknownIssuer | BadSignature => {
            refusal("is self-signed, or signed by an authority that this system does not trust").help(trust)
        }
        Other(other) if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) => {
            refusal("is marked as an authority's, so it cannot also identify a server")
                .note("`openssl req -x509` marks a self-signed certificate so, unless it is told otherwise")
                .help(
                    "make it again with `-addext basicConstraints=critical,CA:FALSE -addext subjectAltName=DNS:HOST`, \
                     and give it to the client with `ConnectOptions::authority`",
                )
        }
        Expired | ExpiredContext { .. } => {
            refusal("has expired").help("give the server a new one, unless this machine's clock is wrong")
        }
        NotValidYet | NotValidYetContext { .. } => {
            refusal("is not valid yet").help("check the clocks of this machine and of the one that made it")
        }
        NotValidForName | NotValidForNameContext { .. } => refusal("is for another name or address")
            .note(fault.to_string())
            .help("connect by a name in its subjectAltName, or give the server a certificate that lists this one"),
        _ => refusal(&format!("cannot be used: {fault}"))
            .help("give the server an X.509 version 3 certificate for server authentication, with a subjectAltName"),
    }
}
