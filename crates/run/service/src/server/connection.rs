//! One client's connection, on a reactor of its own, so that no client's traffic delays another's.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_stream::StreamExt;
use tonic::service::Routes;
use tonic::transport::server::{Connected, Server};

use super::gate::{Gate, admit};
use super::handler::Handler;
use super::quota::Share;
use super::{Phase, Shared};
use crate::proto::tandem_service_server::TandemServiceServer;
use crate::reactor::Reactor;

/// How long a connection has to make an authorized request.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// How long a server that has stopped lets a connection deliver its last statuses.
pub(super) const LAST_WORDS: Duration = Duration::from_millis(500);

/// Serves the connection until it ends. `common` has the services that all connections share.
pub(super) fn serve(
    shared: &Arc<Shared>,
    server: Server,
    common: Routes,
    stream: TcpStream,
    place: Share,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (peer, stream, reactor) = (stream.peer_addr()?, stream.into_std()?, Arc::new(Reactor::new()?));
    let stream = {
        let _context = reactor.handle().enter();
        TcpStream::from_std(stream)?
    };
    let gate = Arc::new(Gate::new(shared.clone()));
    let routes =
        common.add_service(TandemServiceServer::new(Handler { shared: shared.clone(), reactor: reactor.clone() }));
    let routes =
        Routes::from(routes.into_axum_router().layer(axum::middleware::from_fn_with_state(gate.clone(), admit)));
    let server = server.trace_fn(move |_| tracing::info_span!("client", %peer));

    let (mut cord, cut) = oneshot::channel::<()>();
    let incoming = tokio_stream::once(io::Result::Ok(Socket { stream, cut: Some(cut) })).chain(tokio_stream::pending());
    reactor.handle().spawn(async move {
        let stopped = || async { drop(gate.shared.phase.subscribe().wait_for(|&phase| phase == Phase::Stopped).await) };
        tokio::select! {
            _ = server.serve_with_incoming_shutdown(routes, incoming, stopped()) => {}
            () = cord.closed() => {}
            () = gate.unwelcome(FIRST_REQUEST) => {}
            () = async { stopped().await; sleep(LAST_WORDS).await } => {}
        }
        drop(place);
    });
    Ok(())
}

/// A socket tied to a cord: the holder of the cord sees when the socket is dropped, and breaks it by letting go.
struct Socket {
    stream: TcpStream,
    cut: Option<oneshot::Receiver<()>>,
}

impl Socket {
    fn stream(self: Pin<&mut Self>, context: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        let Self { stream, cut } = self.get_mut();
        cut.take_if(|cut| Pin::new(cut).poll(context).is_ready());
        if cut.is_some() { Ok(Pin::new(stream)) } else { Err(io::ErrorKind::ConnectionAborted.into()) }
    }
}

impl Connected for Socket {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write(context, bytes)
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.stream(context)?.poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
