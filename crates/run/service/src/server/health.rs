//! `grpc.health.v1`, answered from the server's phase.

use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use super::{Phase, shutting_down};
use crate::proto::tandem_service_server::SERVICE_NAME;
use crate::wire::errors::to_status;

pub(super) struct Health(pub watch::Sender<Phase>);

/// The empty name stands for the whole server.
fn status(service: &str, phase: Phase) -> ServingStatus {
    match (service, phase) {
        ("" | SERVICE_NAME, Phase::Serving) => ServingStatus::Serving,
        ("" | SERVICE_NAME, Phase::Draining | Phase::Stopped) => ServingStatus::NotServing,
        _ => ServingStatus::ServiceUnknown,
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = ReceiverStream<Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        match status(&request.get_ref().service, *self.0.borrow()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found(format!("the only service is {SERVICE_NAME}"))),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    /// Gives the status, and then each change of it. Unlike `check`, it stays open for a name that it does not know.
    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let (service, mut phases) = (request.into_inner().service, self.0.subscribe());
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut last = None;
            loop {
                let phase = *phases.borrow_and_update();
                let now = status(&service, phase);
                if last.replace(now) != Some(now) {
                    let _ = sender.send(Ok(HealthCheckResponse { status: now.into() })).await;
                }
                if phase == Phase::Stopped {
                    return drop(sender.send(Err(to_status(&shutting_down()))).await);
                }
                tokio::select! {
                    Ok(()) = phases.changed() => {}
                    () = sender.closed() => return,
                }
            }
        });
        Ok(Response::new(ReceiverStream::new(receiver)))
    }
}
