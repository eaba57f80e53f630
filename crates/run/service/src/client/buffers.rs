//! Tensors that stay on a server's device.

use std::sync::Mutex;

use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor, Type};

use super::Client;
use super::per_process::PerProcess;
use super::session::Session;
use crate::wire::CHUNK_BYTES;
use crate::wire::tensors::{self, Arriving};
use crate::{lock, proto};

/// A tensor on a device of the client's first server. Dropping it frees it there.
pub struct RemoteBuffer {
    client: Client,
    ty: Type,
    /// `None` in a forked child, which must neither use nor free what its parent has.
    name: PerProcess<Mutex<Option<Name>>>,
    /// What to upload again, if the buffer is to outlive its session.
    copy: Option<Tensor>,
}

/// What the server knows a buffer by.
struct Name {
    session_id: String,
    buffer_id: String,
}

impl Client {
    /// The buffer is lost if its server restarts.
    pub fn upload(&self, tensor: Tensor) -> Result<RemoteBuffer> {
        self.first().with_session(|session| RemoteBuffer::new(self, session, self.send(session, tensor.clone())?))
    }

    /// Like [`Client::upload`], but holds on to the tensor, and uploads it again whenever a run finds it lost.
    pub fn keep(&self, tensor: Tensor) -> Result<RemoteBuffer> {
        let mut buffer = self.upload(tensor.clone())?;
        buffer.copy = Some(tensor);
        Ok(buffer)
    }

    fn send(&self, session: &Session, tensor: Tensor) -> Result<proto::Buffer> {
        let (header, chunks) = tensors::encode(tensor, &mut { CHUNK_BYTES });
        let first = proto::UploadBufferRequest {
            session_id: session.id().into(),
            label_selector: self.0.options.label_selector.clone(),
            field_selector: self.0.options.field_selector.clone(),
            tensor: Some(header),
            ..Default::default()
        };
        let rest = chunks.map(|chunk| proto::UploadBufferRequest { chunk, ..Default::default() });
        let requests = session.request(tokio_stream::iter(std::iter::once(first).chain(rest)));
        session.wait(session.stub().upload_buffer(requests))?.buffer.ok_or_else(|| session.broke_protocol())
    }
}

impl RemoteBuffer {
    pub(super) fn new(client: &Client, session: &Session, buffer: proto::Buffer) -> Result<Self> {
        let (element, shape) = tensors::decode_type(&buffer.element_type, &buffer.dimensions)?;
        let name = PerProcess::new(Mutex::new(Some(Name { session_id: session.id().into(), buffer_id: buffer.id })));
        Ok(Self { client: client.clone(), ty: Type::tensor(element, &shape), name, copy: None })
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub(super) fn require_usable_by(&self, client: &Client) -> Result<()> {
        let (own, other) = (&self.client.first().address, &client.first().address);
        if own == other {
            return Ok(());
        }
        let error = Diagnostic::invalid(format!("a buffer belongs to another connection, to {}", own.url));
        Err(error.help("download it there and upload it here, or connect with the same URL and credentials"))
    }

    /// Its id in this session of its server.
    pub(super) fn id_in(&self, session: &Session) -> Result<String> {
        let mut name = lock(self.name.get());
        match (&*name, &self.copy) {
            (Some(name), _) if name.session_id == session.id() => Ok(name.buffer_id.clone()),
            (_, Some(copy)) => {
                let buffer_id = self.client.send(session, copy.clone())?.id;
                *name = Some(Name { session_id: session.id().into(), buffer_id: buffer_id.clone() });
                Ok(buffer_id)
            }
            (Some(_), None) => {
                let (ty, url) = (&self.ty, &session.url);
                let message =
                    format!("a buffer of {ty} is lost: the server at {url} restarted, or the connection broke");
                Err(Diagnostic::new(ErrorKind::Unavailable, message).help("upload or compute it again"))
            }
            (None, None) => {
                let message = format!("a buffer of {} belongs to the process that this one was forked from", self.ty);
                Err(Diagnostic::invalid(message).help("download it before the fork"))
            }
        }
    }

    pub fn download(&self) -> Result<Tensor> {
        match &self.copy {
            Some(copy) => Ok(copy.clone()),
            None => self.client.first().with_session(|session| receive(session, self.id_in(session)?)),
        }
    }
}

fn receive(session: &Session, buffer_id: String) -> Result<Tensor> {
    let request = session.request(proto::DownloadBufferRequest { session_id: session.id().into(), buffer_id });
    session.reactor.block_on(async {
        let lost = |status| session.error(status);
        let mut stream = session.stub().download_buffer(request).await.map_err(lost)?.into_inner();
        let header = stream.message().await.map_err(lost)?.and_then(|first| first.tensor);
        let mut arriving = Arriving::new(header.ok_or_else(|| session.broke_protocol())?)?;
        while let Some(response) = stream.message().await.map_err(lost)? {
            arriving.fill(&response.chunk)?;
        }
        arriving.finish()
    })
}

impl Drop for RemoteBuffer {
    fn drop(&mut self) {
        let Some(name) = lock(self.name.get()).take() else { return };
        if let Some(session) = self.client.first().current_session().filter(|session| session.id() == name.session_id) {
            session.free(vec![name.buffer_id]);
        }
    }
}
