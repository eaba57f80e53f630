//! A blocking client that knows only the generated stubs, and so can say wrong things too.

use tandem_service::proto::packet::Kind;
use tandem_service::proto::tandem_service_client::TandemServiceClient;
use tandem_service::proto::*;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status, Streaming};

pub const EXCHANGE: &str = include_str!("../programs/exchange.mlir");
pub const TO_DEVICE: &str = "host_compute_channel_0_retvals";

/// Dropping it closes its socket without a word, as the death of its process would.
pub struct Raw {
    pub channel: Channel,
    runtime: Runtime,
}

pub struct Execution<'r> {
    raw: &'r Raw,
    requests: UnboundedSender<ExecuteRequest>,
    responses: Streaming<ExecuteResponse>,
    batch: std::vec::IntoIter<Packet>,
}

/// The exchange loop with a callback that returns nothing.
pub fn one_way_exchange() -> String {
    EXCHANGE.replace("%answer = ", "").replace("-> tensor<2xf32>\n", "-> ()\n").replace("%answer", "%doubled")
}

pub fn program(text: &str) -> Option<ProgramChunk> {
    Some(ProgramChunk {
        options: None,
        files: vec![FileChunk { name: "program.mlir".into(), text: text.into(), ..Default::default() }],
    })
}

pub fn tensor(element_type: &str, dimensions: &[u64], data: Vec<u8>) -> Tensor {
    Tensor { element_type: element_type.into(), dimensions: dimensions.into(), data: data.into(), remaining_bytes: 0 }
}

pub fn floats(values: &[f32]) -> Tensor {
    tensor("f32", &[values.len() as u64], values.iter().flat_map(|value| value.to_le_bytes()).collect())
}

pub fn exchange_arguments(steps: i32) -> Vec<Tensor> {
    vec![floats(&[1.0, -3.0]), tensor("i32", &[], steps.to_le_bytes().into())]
}

pub fn open(loaded: &LoadProgramResponse) -> Open {
    Open { program_key: loaded.program_key.clone(), ..Open::default() }
}

pub fn device_half(loaded: &LoadProgramResponse) -> Open {
    Open { mode: Some(open::Mode::DeviceHalf(DeviceHalf::default())), ..open(loaded) }
}

pub fn keyed(key: &str) -> Kind {
    Kind::KeyedMessage(KeyedMessage { key: key.into(), replica: None })
}

impl Raw {
    pub fn connect(url: &str) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let endpoint = Endpoint::from_shared(url.to_owned()).unwrap();
        Self { channel: runtime.block_on(endpoint.connect()).unwrap(), runtime }
    }

    pub fn stub(&self) -> TandemServiceClient<Channel> {
        TandemServiceClient::new(self.channel.clone())
    }

    pub fn call<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Status> {
        self.runtime.block_on(call).map(Response::into_inner)
    }

    pub fn next<T>(&self, stream: &mut Streaming<T>) -> Result<Option<T>, Status> {
        self.runtime.block_on(stream.message())
    }

    pub fn load(&self, text: &str) -> Result<LoadProgramResponse, Status> {
        let request = LoadProgramRequest { program: program(text), device_half_only: false };
        self.call(self.stub().load_program(tokio_stream::once(request)))
    }

    /// The id, and the stream that keeps the session open.
    pub fn session(&self) -> Result<(String, Streaming<OpenSessionResponse>), Status> {
        let mut stream = self.call(self.stub().open_session(OpenSessionRequest {}))?;
        Ok((self.next(&mut stream)?.unwrap().session_id, stream))
    }

    pub fn upload(&self, session: &str, tensor: Tensor) -> Result<Buffer, Status> {
        let request = UploadBufferRequest { session_id: session.into(), tensor: Some(tensor), ..Default::default() };
        Ok(self.call(self.stub().upload_buffer(tokio_stream::once(request)))?.buffer.unwrap())
    }

    pub fn execute(&self, open: Open, arguments: Vec<Tensor>) -> Result<Execution<'_>, Status> {
        let (requests, stream) = unbounded_channel();
        let responses = self.call(self.stub().execute(UnboundedReceiverStream::new(stream)))?;
        let execution = Execution { raw: self, requests, responses, batch: Vec::new().into_iter() };
        execution.send(Kind::Open(Box::new(open)), arguments);
        Ok(execution)
    }
}

impl Execution<'_> {
    pub fn send(&self, kind: Kind, tensors: Vec<Tensor>) {
        // If the run has already failed, its status says so.
        let _ =
            self.requests.send(ExecuteRequest { packets: vec![Packet { tensors, picoseconds: 0, kind: Some(kind) }] });
    }

    /// The next packet other than progress.
    pub fn receive(&mut self) -> Result<(Kind, Vec<Tensor>), Status> {
        loop {
            match self.batch.next() {
                Some(Packet { kind: Some(Kind::Progress(_)), .. }) => {}
                Some(packet) => return Ok((packet.kind.unwrap(), packet.tensors)),
                None => {
                    self.batch =
                        self.raw.next(&mut self.responses)?.expect("no packet follows `done`").packets.into_iter()
                }
            }
        }
    }

    pub fn into_streams(self) -> (UnboundedSender<ExecuteRequest>, Streaming<ExecuteResponse>) {
        (self.requests, self.responses)
    }

    pub fn opened(&mut self) -> Opened {
        match self.receive() {
            Ok((Kind::Opened(opened), _)) => opened,
            other => panic!("{other:?}"),
        }
    }

    /// Reads on to the end of the stream, and gives the results without their chunks.
    pub fn end(&mut self) -> Result<Vec<Tensor>, Status> {
        loop {
            if let (Kind::Done(_), results) = self.receive()? {
                while self.raw.next(&mut self.responses)?.is_some() {}
                return Ok(results);
            }
        }
    }
}
