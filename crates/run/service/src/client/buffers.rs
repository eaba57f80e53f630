//! Tensors that stay on a server's device.

use std::sync::Arc;

use tandem_ir::{Diagnostic, Result, Tensor, Type};

use super::{Client, Connections};
use crate::proto;
use crate::wire::CHUNK_BYTES;
use crate::wire::tensors::{self, Arriving};

/// A tensor on a device of the client's first server. Dropping it frees it there.
pub struct RemoteBuffer {
    client: Client,
    id: String,
    ty: Type,
}

impl Client {
    pub fn upload(&self, tensor: Tensor) -> Result<RemoteBuffer> {
        let (server, options) = (&self.0.servers[0], &self.0.options);
        let (header, chunks) = tensors::encode(tensor, &mut { CHUNK_BYTES });
        let first = proto::UploadBufferRequest {
            session_id: server.session.session_id.clone(),
            label_selector: options.label_selector.clone(),
            field_selector: options.field_selector.clone(),
            tensor: Some(header),
            ..Default::default()
        };
        let rest = chunks.map(|chunk| proto::UploadBufferRequest { chunk, ..Default::default() });
        let requests = server.request(tokio_stream::iter(std::iter::once(first).chain(rest)));
        let response = self
            .0
            .reactor
            .block_on(server.stub.clone().upload_buffer(requests))
            .map_err(|status| server.error(status))?;
        RemoteBuffer::new(self, response.into_inner().buffer.ok_or_else(|| server.broke_protocol())?)
    }
}

impl RemoteBuffer {
    pub(super) fn new(client: &Client, buffer: proto::Buffer) -> Result<Self> {
        let (element, shape) = tensors::decode_type(&buffer.element_type, &buffer.dimensions)?;
        Ok(Self { client: client.clone(), id: buffer.id, ty: Type::tensor(element, &shape) })
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub(super) fn id_for(&self, client: &Client) -> Result<&str> {
        if Arc::ptr_eq(&self.client.0, &client.0) {
            return Ok(&self.id);
        }
        Err(Diagnostic::invalid("a buffer belongs to another connection").help("download it there, and upload it here"))
    }

    pub fn download(&self) -> Result<Tensor> {
        let (server, reactor) = (&self.client.0.servers[0], &self.client.0.reactor);
        let request =
            proto::DownloadBufferRequest { session_id: server.session.session_id.clone(), buffer_id: self.id.clone() };
        reactor.block_on(async {
            let lost = |status| server.error(status);
            let mut stream =
                server.stub.clone().download_buffer(server.request(request)).await.map_err(lost)?.into_inner();
            let header = stream.message().await.map_err(lost)?.and_then(|first| first.tensor);
            let mut arriving = Arriving::new(header.ok_or_else(|| server.broke_protocol())?)?;
            while let Some(response) = stream.message().await.map_err(lost)? {
                arriving.fill(&response.chunk)?;
            }
            arriving.finish()
        })
    }
}

impl Drop for RemoteBuffer {
    fn drop(&mut self) {
        self.client.0.free(vec![std::mem::take(&mut self.id)]);
    }
}

impl Connections {
    /// Does not wait for the answer: if the call fails, the session is gone and the buffers with it.
    pub(super) fn free(&self, buffer_ids: Vec<String>) {
        let server = &self.servers[0];
        let request = proto::FreeBuffersRequest { session_id: server.session.session_id.clone(), buffer_ids };
        let (mut stub, request) = (server.stub.clone(), server.request(request));
        self.reactor.handle().spawn(async move { drop(stub.free_buffers(request).await) });
    }
}
