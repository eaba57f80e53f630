//! An open connection to a server, and the session on it that owns this process's buffers.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use tandem_ir::{Diagnostic, Result};
use tokio_stream::Stream;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Channel;
use tonic::{Request, Response, Status, Streaming};

use super::address::{Address, CONNECT_TIMEOUT};
use super::refusals;
use crate::lock;
use crate::proto::{self, tandem_service_client::TandemServiceClient};
use crate::reactor::Reactor;
use crate::wire::VERSION;
use crate::wire::errors::from_status;

/// A program with very many keys has a long description.
const LARGEST_RESPONSE: usize = 64 << 20;

pub(super) struct Session {
    pub url: String,
    pub opened: proto::OpenSessionResponse,
    stub: TandemServiceClient<Channel>,
    authorization: Option<AsciiMetadataValue>,
    /// The session lasts as long as this. `None` once it has ended.
    stream: Mutex<Option<Streaming<proto::OpenSessionResponse>>>,
    pub reactor: Arc<Reactor>,
}

impl Session {
    pub(super) fn open(address: &Address, reactor: Arc<Reactor>) -> Result<Self> {
        let open = async { tokio::time::timeout(CONNECT_TIMEOUT, Self::connect(address, reactor.clone())).await };
        reactor.block_on(open).map_err(|_| refusals::unreachable(address, "it does not answer"))?
    }

    async fn connect(address: &Address, reactor: Arc<Reactor>) -> Result<Self> {
        let (url, authorization) = (address.url.clone(), address.authorization()?);
        let channel = address.endpoint()?.connect().await.map_err(|error| refusals::of_transport(address, &error))?;
        let mut stub = TandemServiceClient::new(channel).max_decoding_message_size(LARGEST_RESPONSE);

        let refused = |status: Status| refusals::of_status(address, &status);
        let request = authorized(proto::OpenSessionRequest {}, authorization.as_ref());
        let mut stream = stub.open_session(request).await.map_err(refused)?.into_inner();
        let opened = stream.message().await.map_err(refused)?;
        let opened = opened.ok_or_else(|| refusals::unreachable(address, "it gave no session"))?;
        if opened.version != VERSION {
            let message =
                format!("the server at {url} has tandem {}, and this is {VERSION}", opened.version.escape_debug());
            return Err(Diagnostic::unsupported(message).help("use the same version on both"));
        }
        Ok(Self { url, opened, stub, authorization, stream: Mutex::new(Some(stream)), reactor })
    }

    pub(super) fn id(&self) -> &str {
        &self.opened.session_id
    }

    /// As far as is known without asking the server.
    pub(super) fn has_ended(&self) -> bool {
        let mut stream = lock(&self.stream);
        // Nothing but the end follows the first response.
        stream.take_if(|stream| Pin::new(stream).poll_next(&mut Context::from_waker(Waker::noop())).is_ready());
        stream.is_none()
    }

    pub(super) fn stub(&self) -> TandemServiceClient<Channel> {
        self.stub.clone()
    }

    pub(super) fn request<T>(&self, message: T) -> Request<T> {
        authorized(message, self.authorization.as_ref())
    }

    /// Waits for the response to a call.
    pub(super) fn wait<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        self.reactor.block_on(call).map(Response::into_inner).map_err(|status| self.error(status))
    }

    /// Does not wait for the answer: if the call fails, the session is gone and the buffers with it.
    pub(super) fn free(&self, buffer_ids: Vec<String>) {
        let request = self.request(proto::FreeBuffersRequest { session_id: self.id().into(), buffer_ids });
        let mut stub = self.stub();
        self.reactor.handle().spawn(async move { drop(stub.free_buffers(request).await) });
    }

    pub(super) fn error(&self, status: Status) -> Diagnostic {
        from_status(&status, &self.url)
    }

    pub(super) fn broke_protocol(&self) -> Diagnostic {
        Diagnostic::internal(format!("the server at {} gave an answer that makes no sense here", self.url))
    }
}

fn authorized<T>(message: T, authorization: Option<&AsciiMetadataValue>) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(authorization) = authorization {
        request.metadata_mut().insert("authorization", authorization.clone());
    }
    request
}
