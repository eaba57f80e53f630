//! The calls that move a buffer.

use tandem_ir::{Diagnostic, Result};

use super::job::Job;
use super::sessions::Stored;
use crate::outbox::Parcel;
use crate::proto;
use crate::wire::CHUNK_BYTES;
use crate::wire::tensors::{self, Arriving};

impl Parcel for proto::UploadBufferResponse {}
impl Parcel for proto::DownloadBufferResponse {}

pub(super) fn upload(job: &mut Job<proto::UploadBufferRequest, proto::UploadBufferResponse>) -> Result<()> {
    let (first, shared) = (job.receive()?.unwrap_or_default(), job.shared.clone());
    let header = first.tensor.ok_or_else(|| Diagnostic::invalid("the first request of an upload has no tensor"))?;
    shared.sessions.require(&first.session_id)?;
    let candidates = shared.devices.candidates(&first.label_selector, &first.field_selector, 1)?;
    let device = candidates.into_iter().min_by_key(|&device| shared.devices.all[device].memory.used());

    let mut arriving = Arriving::new(header)?;
    arriving.fill(&first.chunk)?;
    while let Some(request) = job.receive()? {
        arriving.fill(&request.chunk)?;
    }
    let tensor = arriving.finish()?;
    job.account.close();
    let stored = Stored::new(&shared, tensor, device.expect("there is a candidate"))?;
    job.outbox
        .push(proto::UploadBufferResponse { buffer: shared.sessions.add(&first.session_id, vec![stored])?.pop() });
    Ok(())
}

pub(super) fn download(
    job: &mut Job<(), proto::DownloadBufferResponse>,
    request: &proto::DownloadBufferRequest,
) -> Result<()> {
    let stored = job.shared.sessions.get(&request.session_id, &request.buffer_id)?;
    // Numbers are sent from where they are, but strings are copied.
    job.account.charge(stored.tensor.strings().iter().map(|string| 8 + string.len() as u64).sum())?;
    let (header, chunks) = tensors::encode(stored.tensor.clone(), &mut { CHUNK_BYTES });
    job.outbox.push(proto::DownloadBufferResponse { tensor: Some(header), ..Default::default() });
    chunks.for_each(|chunk| job.outbox.push(proto::DownloadBufferResponse { tensor: None, chunk }));
    // While `stored` still counts the memory.
    job.drain(0)
}
