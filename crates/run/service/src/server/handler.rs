//! The gRPC methods of one connection. Whatever computes or streams becomes a job.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use tandem_pipeline::ReadOptions;
use tokio_stream::wrappers::WatchStream;
use tokio_stream::{Stream, StreamExt};
use tonic::{Request, Response, Status, Streaming};

use super::job::{Job, Responses};
use super::sessions::Session;
use super::{Phase, Shared, buffers, execute, programs, shutting_down};
use crate::outbox::Parcel;
use crate::proto::tandem_service_server::TandemService;
use crate::proto::*;
use crate::reactor::Reactor;
use crate::wire::errors::to_status;
use crate::wire::{VERSION, programs::encode_options};

type Answer<T> = Result<Response<T>, Status>;
type Boxed<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;
type Work<In, Out> = fn(&mut Job<In, Out>) -> tandem_ir::Result<()>;

pub(super) struct Handler {
    pub shared: Arc<Shared>,
    pub reactor: Arc<Reactor>,
}

impl Handler {
    fn refuse(&self, method: &'static str, error: &tandem_ir::Diagnostic) -> Status {
        self.shared.metrics.record(method, Instant::now(), Some(error));
        to_status(error)
    }

    /// For a call that is answered on the spot.
    fn brief<T>(&self, method: &'static str, answer: impl FnOnce() -> tandem_ir::Result<T>) -> Answer<T> {
        let (start, answer) = (Instant::now(), answer());
        self.shared.metrics.record(method, start, answer.as_ref().err());
        answer.map(Response::new).map_err(|error| to_status(&error))
    }

    fn job<In: Send + 'static, Out: Parcel>(
        &self,
        method: &'static str,
        request: Request<Streaming<In>>,
        work: Work<In, Out>,
    ) -> Result<Responses<Out>, Status> {
        let (metadata, _, incoming) = request.into_parts();
        Job::spawn(&self.shared, &self.reactor, method, &metadata, Some(incoming), work)
            .map_err(|error| self.refuse(method, &error))
    }
}

fn many<T: 'static + Send>(responses: Responses<T>) -> Answer<Boxed<T>> {
    Ok(Response::new(Box::pin(responses)))
}

/// Waits for the end of the job too, so that its memory is free when the client hears.
async fn one<T>(mut responses: Responses<T>) -> Answer<T> {
    let mut last = None;
    while let Some(response) = responses.next().await {
        last = Some(response?);
    }
    last.map(Response::new)
        .ok_or_else(|| to_status(&tandem_ir::Diagnostic::internal("a call ended without a response")))
}

#[tonic::async_trait]
impl TandemService for Handler {
    type SplitProgramStream = Boxed<SplitProgramResponse>;
    type ExplainProgramStream = Boxed<ExplainProgramResponse>;
    type ExecuteStream = Boxed<ExecuteResponse>;
    type OpenSessionStream = Boxed<OpenSessionResponse>;
    type DownloadBufferStream = Boxed<DownloadBufferResponse>;

    async fn split_program(
        &self,
        request: Request<Streaming<SplitProgramRequest>>,
    ) -> Answer<Self::SplitProgramStream> {
        many(self.job("SplitProgram", request, programs::split)?)
    }

    async fn check_program(&self, request: Request<Streaming<CheckProgramRequest>>) -> Answer<CheckProgramResponse> {
        one(self.job("CheckProgram", request, programs::check)?).await
    }

    async fn explain_program(
        &self,
        request: Request<Streaming<ExplainProgramRequest>>,
    ) -> Answer<Self::ExplainProgramStream> {
        many(self.job("ExplainProgram", request, programs::explain)?)
    }

    async fn load_program(&self, request: Request<Streaming<LoadProgramRequest>>) -> Answer<LoadProgramResponse> {
        one(self.job("LoadProgram", request, programs::load)?).await
    }

    async fn execute(&self, request: Request<Streaming<ExecuteRequest>>) -> Answer<Self::ExecuteStream> {
        many(self.job("Execute", request, execute::execute)?)
    }

    async fn list_devices(&self, request: Request<ListDevicesRequest>) -> Answer<ListDevicesResponse> {
        self.brief("ListDevices", || self.shared.devices.list(request.get_ref(), self.shared.phase() != Phase::Serving))
    }

    async fn open_session(&self, _: Request<OpenSessionRequest>) -> Answer<Self::OpenSessionStream> {
        self.brief("OpenSession", || {
            let shared = &self.shared;
            shared.require_serving()?;
            let session = Session::open(shared)?;
            let opened = OpenSessionResponse {
                session_id: session.id.clone(),
                server_id: shared.id.clone(),
                version: VERSION.into(),
                client_wait_milliseconds: shared.limits.client_wait.as_millis().try_into().unwrap_or(u64::MAX),
                defaults: Some(encode_options(&shared.defaults, &ReadOptions::default())),
            };
            // The stream owns the session, so the session ends however the stream does.
            let end = WatchStream::new(shared.phase.subscribe()).filter_map(move |phase| {
                let _session = &session;
                (phase == Phase::Stopped).then(|| Err(to_status(&shutting_down())))
            });
            Ok(Box::pin(tokio_stream::once(Ok(opened)).chain(end)) as Self::OpenSessionStream)
        })
    }

    async fn upload_buffer(&self, request: Request<Streaming<UploadBufferRequest>>) -> Answer<UploadBufferResponse> {
        one(self.job("UploadBuffer", request, buffers::upload)?).await
    }

    async fn download_buffer(&self, request: Request<DownloadBufferRequest>) -> Answer<Self::DownloadBufferStream> {
        let (method, (metadata, _, request)) = ("DownloadBuffer", request.into_parts());
        let job = Job::spawn(&self.shared, &self.reactor, method, &metadata, None, move |job| {
            buffers::download(job, &request)
        });
        many(job.map_err(|error| self.refuse(method, &error))?)
    }

    async fn free_buffers(&self, request: Request<FreeBuffersRequest>) -> Answer<FreeBuffersResponse> {
        let FreeBuffersRequest { session_id, buffer_ids } = request.get_ref();
        self.brief("FreeBuffers", || {
            self.shared.sessions.remove(session_id, buffer_ids).map(|_| FreeBuffersResponse {})
        })
    }
}
