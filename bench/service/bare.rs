//! Tonic with nothing of tandem's but the service's windows and chunks.

use std::pin::Pin;

use axum::extract::Request;
use bytes::Bytes;
use tokio::runtime::{Builder, Runtime};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::server::StreamingService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Response, Status, Streaming};
use tonic_prost::ProstCodec;

/// The task that reads a message answers it.
pub const ECHO: &str = "/bare/Echo";
/// A thread outside the runtime answers, as one that runs a program has to.
pub const ECHO_FROM_THREAD: &str = "/bare/EchoFromThread";
/// The receiver only counts the bytes.
pub const DISCARD: &str = "/bare/Discard";
/// The receiver ends up with the bytes in one buffer, as it must to use them.
pub const KEEP: &str = "/bare/Keep";

const CHUNK_BYTES: usize = 256 << 10;
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 64 << 20;
const FRAME_BYTES: u32 = 1 << 20;

type Boxed = Pin<Box<dyn Stream<Item = Result<Bytes, Status>> + Send>>;

/// The fastest that tonic can be: no message changes threads.
pub fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().expect("a runtime starts")
}

/// Plain tokio, which the service would use without its reactor.
pub fn workers() -> Runtime {
    Runtime::new().expect("a runtime starts")
}

fn echo_from_thread(mut incoming: Streaming<Bytes>) -> Boxed {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        while let Some(message) = runtime.block_on(incoming.next()) {
            sender.send(message).expect("the stream is open");
        }
    });
    Box::pin(UnboundedReceiverStream::new(receiver))
}

struct Method(String);

impl StreamingService<Bytes> for Method {
    type Response = Bytes;
    type ResponseStream = Boxed;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Boxed>, Status>> + Send>>;

    fn call(&mut self, request: tonic::Request<Streaming<Bytes>>) -> Self::Future {
        let (path, mut incoming) = (self.0.clone(), request.into_inner());
        Box::pin(async move {
            if path == ECHO {
                return Ok(Response::new(Box::pin(incoming) as Boxed));
            } else if path == ECHO_FROM_THREAD {
                return Ok(Response::new(echo_from_thread(incoming)));
            }
            let (mut kept, mut count) = (Vec::with_capacity(if path == KEEP { crate::BUFFER_BYTES } else { 0 }), 0);
            while let Some(chunk) = incoming.message().await? {
                count += chunk.len();
                kept.extend_from_slice(if path == KEEP { &chunk } else { &[] });
            }
            // After the answer, as a buffer of the service is freed after its upload.
            tokio::task::spawn_blocking(move || drop(std::hint::black_box(kept)));
            Ok(Response::new(Box::pin(tokio_stream::once(Ok(count.to_string().into()))) as Boxed))
        })
    }
}

/// Serves on a thread of its own, and gives the URL.
pub fn serve(runtime: Runtime) -> String {
    let incoming = runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) }).expect("a port is free");
    let url = format!("http://{}", incoming.local_addr().expect("it is bound"));
    let router = axum::Router::new().fallback(|request: Request| async {
        let method = Method(request.uri().path().into());
        tonic::server::Grpc::new(ProstCodec::<Bytes, Bytes>::default()).streaming(method, request).await
    });
    let server = (Server::builder().max_frame_size(FRAME_BYTES))
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .add_routes(router.into());
    std::thread::spawn(move || runtime.block_on(server.serve_with_incoming(incoming.with_nodelay(Some(true)))));
    url
}

pub struct Client {
    channel: Channel,
    runtime: Runtime,
}

impl Client {
    pub fn connect(url: &str, runtime: Runtime) -> Self {
        let endpoint = (Endpoint::from_shared(url.to_owned()).expect("it is a URL").max_frame_size(FRAME_BYTES))
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        Self { channel: runtime.block_on(endpoint.connect()).expect("the server answers"), runtime }
    }

    async fn open(&self, path: &'static str, requests: impl Stream<Item = Bytes> + Send + 'static) -> Streaming<Bytes> {
        let (mut grpc, path) = (tonic::client::Grpc::new(self.channel.clone()), path.parse().expect("it is a path"));
        grpc.ready().await.expect("the channel is open");
        grpc.streaming(tonic::Request::new(requests), path, ProstCodec::default())
            .await
            .expect("the call starts")
            .into_inner()
    }

    pub fn ping_pong(&self, trips: usize, path: &'static str) {
        self.runtime.block_on(async {
            let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
            let mut answers = self.open(path, UnboundedReceiverStream::new(receiver)).await;
            for _ in 0..trips {
                sender.send(Bytes::from_static(&[1; 8])).expect("the stream is open");
                assert!(matches!(answers.next().await, Some(Ok(answer)) if answer.len() == 8));
            }
            drop(sender);
            assert!(answers.next().await.is_none());
        });
    }

    pub fn stream(&self, bytes: &Bytes, path: &'static str) {
        let chunks: Vec<_> = bytes.chunks(CHUNK_BYTES).map(|chunk| bytes.slice_ref(chunk)).collect();
        let count = self.runtime.block_on(async { self.open(path, tokio_stream::iter(chunks)).await.next().await });
        assert!(matches!(count, Some(Ok(count)) if count == bytes.len().to_string()));
    }
}
