//! Where a server is, and the credentials for it.

use std::time::Duration;

use tandem_ir::{Diagnostic, Result};
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use super::ConnectOptions;
use crate::wire::errors::root_cause;
use crate::wire::{CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW};

const TOKEN_VARIABLE: &str = "TANDEM_TOKEN";
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that has died without closing its connections is given up after the sum of these.
const PING_EVERY: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(4);
/// Where systems keep the authorities that they trust.
const SYSTEM_AUTHORITIES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// Clients with equal addresses share a connection, so nobody gains from another's token or trust.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Address {
    /// With its scheme, and without a final slash.
    pub url: String,
    pub token: Option<String>,
    pub authority: Option<Vec<u8>>,
}

impl Address {
    pub(super) fn new(url: &str, options: &ConnectOptions) -> Self {
        let url = url.strip_suffix('/').unwrap_or(url);
        Self {
            url: if url.contains("://") { url.to_owned() } else { format!("http://{url}") },
            token: options.token.clone().or_else(token_from_environment),
            authority: options.authority.clone(),
        }
    }

    pub(super) fn authorization(&self) -> Result<Option<AsciiMetadataValue>> {
        let Some(token) = &self.token else { return Ok(None) };
        let mut value: AsciiMetadataValue =
            format!("Bearer {token}").parse().map_err(|_| Diagnostic::invalid("a token must be printable ASCII"))?;
        value.set_sensitive(true);
        Ok(Some(value))
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint> {
        let url = &self.url;
        let misnamed = || {
            Diagnostic::invalid(format!("{url:?} is not a server's URL"))
                .help("write http://HOST:PORT or https://HOST:PORT")
        };
        let endpoint = (Endpoint::from_shared(url.clone()).map_err(|_| misnamed())?)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT);
        let host = endpoint.uri().host().ok_or_else(misnamed)?.trim_matches(['[', ']']).to_owned();
        let is_local =
            host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
        match endpoint.uri().scheme_str() {
            Some("http") if self.token.is_some() && !is_local => {
                Err(Diagnostic::invalid(format!("the token would travel to {url} unencrypted")).help("use https://"))
            }
            Some("http") => Ok(endpoint),
            Some("https") => {
                let system = || SYSTEM_AUTHORITIES.iter().find_map(|path| std::fs::read(path).ok());
                let authority = self.authority.clone().or_else(system).map(Certificate::from_pem);
                (endpoint.tls_config(ClientTlsConfig::new().domain_name(host).ca_certificates(authority)))
                    .map_err(|error| Diagnostic::invalid(format!("cannot set up TLS: {}", root_cause(&error))))
            }
            _ => Err(misnamed()),
        }
    }
}

fn token_from_environment() -> Option<String> {
    let token = std::env::var(TOKEN_VARIABLE).ok()?.trim().to_owned();
    (!token.is_empty()).then_some(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This only makes endpoints: nothing is connected.
    #[test]
    fn a_token_is_never_sent_off_this_machine_in_the_clear() {
        let options = ConnectOptions { token: Some("secret".into()), ..ConnectOptions::default() };
        let endpoint = |url| Address::new(url, &options).endpoint();
        assert!(endpoint("http://tandem.invalid:1").unwrap_err().message.contains("unencrypted"));
        for url in ["127.0.0.1:1", "http://localhost:1", "http://[::1]:1"] {
            assert!(endpoint(url).is_ok(), "{url}");
        }
        assert!(endpoint("ftp://localhost:1").is_err());
    }
}
