//! A blocking client of one or more servers.

mod buffers;
mod devices;
mod executable;
mod link;
mod run;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tandem_ir::{Diagnostic, ErrorKind, Result};
use tandem_pipeline::Options;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status, Streaming};

pub use self::buffers::RemoteBuffer;
pub use self::devices::{Device, DeviceState};
pub use self::executable::{Input, RemoteExecutable};
use crate::proto::{self, tandem_service_client::TandemServiceClient};
use crate::reactor::Reactor;
use crate::wire::errors::{from_status, root_cause};
use crate::wire::programs::decode_options;
use crate::wire::{CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW, VERSION};

/// A server that has died without closing its connections is given up after the sum of these.
const PING_EVERY: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A program with very many keys has a long description.
const LARGEST_RESPONSE: usize = 64 << 20;
/// Where systems keep the authorities that they trust.
const SYSTEM_AUTHORITIES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// How to reach servers, and which of their devices to use. Start from `ConnectOptions::default()` and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ConnectOptions {
    pub token: Option<String>,
    /// As PEM: whom to trust for `https://` servers, in place of the system's authorities.
    pub authority: Option<Vec<u8>>,
    /// In Kubernetes' syntax, such as `pool=ci,zone in (a,b)`.
    pub label_selector: String,
    /// The same, over `id` and `chip`; when listing, `state` too.
    pub field_selector: String,
    /// How long one run may take, with its wait for devices.
    pub deadline: Option<Duration>,
}

/// A session on each of some servers; cheap to clone. Its buffers are freed when the last clone is dropped.
#[derive(Clone)]
pub struct Client(Arc<Connections>);

struct Connections {
    servers: Vec<Connection>,
    options: ConnectOptions,
    reactor: Reactor,
}

struct Connection {
    url: String,
    stub: TandemServiceClient<Channel>,
    authorization: Option<AsciiMetadataValue>,
    session: proto::OpenSessionResponse,
    /// The session lasts as long as this.
    _stream: Mutex<Streaming<proto::OpenSessionResponse>>,
}

impl Client {
    /// Replicas are dealt out over the servers. A program without replicas, and every buffer, goes to the first.
    pub fn connect(urls: &[impl AsRef<str>], options: &ConnectOptions) -> Result<Self> {
        let urls: Vec<_> = urls.iter().map(AsRef::as_ref).collect();
        Connections::open(&urls, options).map(|connections| Self(Arc::new(connections)))
    }

    /// The usual options, with the first server's backend and chip.
    pub fn default_options(&self) -> Result<Options> {
        let theirs = self.0.servers[0].session.defaults.clone().unwrap_or_default();
        Ok(decode_options(theirs, &Options::default())?.0)
    }
}

impl Connections {
    fn open(urls: &[&str], options: &ConnectOptions) -> Result<Self> {
        if urls.is_empty() {
            return Err(Diagnostic::invalid("no server was named"));
        }
        let reactor =
            Reactor::new().map_err(|error| Diagnostic::new(ErrorKind::Io, format!("cannot connect: {error}")))?;
        let mut servers = Vec::<Connection>::new();
        for url in urls {
            let open = async { tokio::time::timeout(CONNECT_TIMEOUT, Connection::open(url, options)).await };
            let server = reactor.block_on(open).map_err(|_| unreachable_server(url, "it does not answer"))??;
            // Named twice, a server would have a run queue behind its own first claim.
            if servers.iter().all(|known| known.session.server_id != server.session.server_id) {
                servers.push(server);
            }
        }
        Ok(Self { servers, options: options.clone(), reactor })
    }
}

fn unreachable_server(url: &str, why: &str) -> Diagnostic {
    Diagnostic::new(ErrorKind::Unavailable, format!("cannot reach a server at {url}: {why}"))
        .help("start one with `tandem serve`; one with TLS needs `https://`, and perhaps `ConnectOptions::authority`")
}

fn endpoint(url: &str, options: &ConnectOptions) -> Result<Endpoint> {
    let misnamed = || {
        Diagnostic::invalid(format!("{url:?} is not a server's URL"))
            .help("write http://HOST:PORT or https://HOST:PORT")
    };
    let full = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let endpoint = (Endpoint::from_shared(full).map_err(|_| misnamed())?)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT);
    let host = endpoint.uri().host().ok_or_else(misnamed)?.trim_matches(['[', ']']).to_owned();
    let is_local = host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    match endpoint.uri().scheme_str() {
        Some("http") if options.token.is_some() && !is_local => {
            Err(Diagnostic::invalid(format!("the token would travel to {url} unencrypted")).help("use https://"))
        }
        Some("http") => Ok(endpoint),
        Some("https") => {
            let system = || SYSTEM_AUTHORITIES.iter().find_map(|path| std::fs::read(path).ok());
            let authority = options.authority.clone().or_else(system).map(Certificate::from_pem);
            (endpoint.tls_config(ClientTlsConfig::new().domain_name(host).ca_certificates(authority)))
                .map_err(|error| Diagnostic::invalid(format!("cannot set up TLS: {}", root_cause(&error))))
        }
        _ => Err(misnamed()),
    }
}

fn authorized<T>(message: T, authorization: Option<&AsciiMetadataValue>) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(authorization) = authorization {
        request.metadata_mut().insert("authorization", authorization.clone());
    }
    request
}

impl Connection {
    async fn open(url: &str, options: &ConnectOptions) -> Result<Self> {
        let authorization = options.token.as_ref().map(|token| format!("Bearer {token}").parse::<AsciiMetadataValue>());
        let mut authorization =
            authorization.transpose().map_err(|_| Diagnostic::invalid("a token must be printable ASCII"))?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));

        let channel =
            endpoint(url, options)?.connect().await.map_err(|error| unreachable_server(url, &root_cause(&error)))?;
        let mut stub = TandemServiceClient::new(channel).max_decoding_message_size(LARGEST_RESPONSE);
        let refused = |status: Status| match from_status(&status, url) {
            error if error.kind == ErrorKind::Unavailable && status.details().is_empty() => {
                unreachable_server(url, &root_cause(&status))
            }
            error => error,
        };
        let request = authorized(proto::OpenSessionRequest {}, authorization.as_ref());
        let mut stream = stub.open_session(request).await.map_err(refused)?.into_inner();
        let session =
            stream.message().await.map_err(refused)?.ok_or_else(|| unreachable_server(url, "it gave no session"))?;
        if session.version != VERSION {
            let message =
                format!("the server at {url} has tandem {}, and this is {VERSION}", session.version.escape_debug());
            return Err(Diagnostic::unsupported(message).help("use the same version on both"));
        }
        Ok(Self { url: url.into(), stub, authorization, session, _stream: Mutex::new(stream) })
    }

    fn request<T>(&self, message: T) -> Request<T> {
        authorized(message, self.authorization.as_ref())
    }

    fn error(&self, status: Status) -> Diagnostic {
        from_status(&status, &self.url)
    }

    fn broke_protocol(&self) -> Diagnostic {
        Diagnostic::internal(format!("the server at {} gave an answer that makes no sense here", self.url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_never_sent_off_this_machine_in_the_clear() {
        let options = ConnectOptions { token: Some("secret".into()), ..ConnectOptions::default() };
        assert!(endpoint("http://tandem.invalid:1", &options).unwrap_err().message.contains("unencrypted"));
        for url in ["127.0.0.1:1", "http://localhost:1", "http://[::1]:1"] {
            assert!(endpoint(url, &options).is_ok(), "{url}");
        }
        assert!(endpoint("ftp://localhost:1", &options).is_err());
    }
}
