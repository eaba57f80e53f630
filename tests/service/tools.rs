//! The calls that run nothing: the partitioner, devices, health, reflection and metrics.

use std::io::{Read, Write};

use prost::Message;
use tandem_service::proto::{self, *};
use tokio_stream::once;
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1 as reflection;

use crate::{Code, EXCHANGE, Raw, Server, assert_status, occupy, raw, serve};

/// The responses of a stream add up, which is how protobuf merges messages.
fn merged<T: Message + Default>(raw: &Raw, mut stream: tonic::Streaming<T>) -> Result<T, tonic::Status> {
    let mut all = T::default();
    while let Some(response) = raw.next(&mut stream)? {
        all.merge(&response.encode_to_vec()[..]).unwrap();
    }
    Ok(all)
}

fn split(raw: &Raw, text: &str) -> Result<SplitProgramResponse, tonic::Status> {
    merged(raw, raw.call(raw.stub().split_program(once(SplitProgramRequest { program: raw::program(text) })))?)
}

pub fn is_serving(raw: &Raw) -> bool {
    let request = HealthCheckRequest { service: "tandem.v1.TandemService".into() };
    raw.call(HealthClient::new(raw.channel.clone()).check(request)).unwrap().status() == ServingStatus::Serving
}

pub fn http(server: &Server, request_line: &str, header: &str) -> String {
    let mut socket = std::net::TcpStream::connect(server.address()).unwrap();
    let request = format!("{request_line} HTTP/1.1\r\nHost: localhost\r\n{header}Connection: close\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_split_comes_back_as_files_that_check() {
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    let SplitProgramResponse { keys, mut files } = split(&raw, EXCHANGE).unwrap();
    assert_eq!(
        (&*keys[0].name, keys[0].receiver(), &*keys[0].types[0]),
        (raw::TO_DEVICE, Side::Device, "tensor<2xf32>")
    );
    files.sort_by_key(|file| file.name != "host.mlir");
    let check = |files: &[FileChunk]| {
        let program = Some(ProgramChunk { options: None, files: files.into() });
        raw.call(raw.stub().check_program(once(CheckProgramRequest { program }))).unwrap()
    };
    assert_eq!(check(&files).verdict(), Verdict::Proved);
    files[0].text = files[0].text.replace("channel_0_args", "channel_7_args");
    let wrong = check(&files);
    assert_eq!(wrong.verdict(), Verdict::Wrong);
    assert!(wrong.diagnostic.unwrap().labels.iter().any(|label| label.place.as_ref().unwrap().file == "host.mlir"));
}

#[test]
fn a_tflite_model_may_come_as_bytes_in_chunks() {
    let model = include_bytes!("../tflite/models/layers_int8.tflite");
    let split_within = |program_bytes| {
        let server = serve(|options| options.limits.program_bytes = program_bytes);
        let raw = Raw::connect(server.url());
        let chunk = |data: &[u8]| FileChunk { name: "model".into(), data: data.to_vec().into(), ..Default::default() };
        let program = Some(ProgramChunk { options: None, files: model.chunks(1000).map(chunk).collect() });
        merged(&raw, raw.call(raw.stub().split_program(once(SplitProgramRequest { program })))?)
    };
    assert!(split_within(1 << 20).unwrap().files[0].text.contains("tfl.conv_2d"));
    // The limit is on the text that it becomes.
    assert_eq!(split_within(model.len() as u64).unwrap_err().code(), Code::ResourceExhausted);
}

#[test]
fn a_diagnostic_comes_back_structured() {
    let server = serve(|_| ());
    let status = split(&Raw::connect(server.url()), &EXCHANGE.replace("%x, %x", "%x, %y")).unwrap_err();
    let diagnostic = ErrorStatus::decode(status.details()).unwrap().details.remove(0).diagnostic.unwrap();
    assert_eq!((status.code(), diagnostic.kind()), (Code::InvalidArgument, proto::ErrorKind::Invalid));
    let place = diagnostic.labels[0].place.as_ref().unwrap();
    assert!((&*place.file, place.line) == ("program.mlir", 10) && place.excerpt.contains("%y"), "{diagnostic:?}");
}

#[test]
fn an_explanation_names_each_host_op_and_crossing() {
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    let stream = raw.call(raw.stub().explain_program(once(ExplainProgramRequest { program: raw::program(EXCHANGE) })));
    let explained = merged(&raw, stream.unwrap()).unwrap();
    let callback = explained.host_ops.iter().find(|op| op.reason == "only the host can run it").unwrap();
    assert_eq!(callback.site.as_ref().unwrap().place.as_ref().unwrap().line, 11);
    assert_eq!(explained.crossings.iter().map(|crossing| crossing.bytes).collect::<Vec<_>>(), [Some(8); 2]);
    assert!(explained.report.contains(raw::TO_DEVICE));
}

#[test]
fn an_explanation_quotes_none_of_the_servers_files() {
    let (server, folder) = (serve(|_| ()), tempfile::tempdir().unwrap());
    let file = folder.path().join("settings.py");
    std::fs::write(&file, "only_for_the_server = 1\n").unwrap();
    let text = format!(
        "func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {{
           %y = stablehlo.tanh %x : tensor<8xf32> loc({file:?}:1:0)
           return %y : tensor<8xf32>
         }}"
    );
    let raw = Raw::connect(server.url());
    let stream = raw.call(raw.stub().explain_program(once(ExplainProgramRequest { program: raw::program(&text) })));
    let report = merged(&raw, stream.unwrap()).unwrap().report;
    assert!(report.contains("settings.py:1") && !report.contains("only_for_the_server"), "{report}");
}

#[test]
fn devices_are_listed_by_selector_and_by_page() {
    let server = serve(|options| {
        options.labels = ["zone=a", "4-7:zone=b", "1-6:pool=ci"].map(|label| label.parse().unwrap()).into()
    });
    let raw = Raw::connect(server.url());
    let _run = occupy(&raw);
    let list = |labels: &str, fields: &str, token: &str| {
        let (label_selector, field_selector, page_token) = (labels.into(), fields.into(), token.into());
        let request =
            ListDevicesRequest { label_selector, field_selector, page_token, page_size: 3, ..Default::default() };
        let page = raw.call(raw.stub().list_devices(request))?;
        Ok::<_, tonic::Status>((
            page.devices.iter().map(|device| &*device.id).collect::<String>(),
            page.next_page_token,
        ))
    };
    let (first, token) = list("pool", "", "").unwrap();
    assert_eq!((&*first, list("pool", "", &token).unwrap()), ("123", ("456".into(), String::new())));
    assert_eq!(list("zone notin (a),!pool", "chip=v5e", "").unwrap().0, "7");
    assert_eq!(list("", "id>4,id<7", "").unwrap().0, "56");
    assert_eq!(list("", "state=busy", "").unwrap().0, "0");
    assert_status(list("zone", "", &token), Code::InvalidArgument, "page token");
    assert_status(list("zone in a", "", ""), Code::InvalidArgument, "selector");
    assert_status(list("", "colour=red", ""), Code::InvalidArgument, "colour");
}

#[test]
fn a_health_watch_gives_each_change_and_stays_open_for_an_unknown_service() {
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    let mut health = HealthClient::new(raw.channel.clone());
    let request = |service: &str| HealthCheckRequest { service: service.into() };
    assert_status(raw.call(health.check(request("absent"))), Code::NotFound, "only service");

    let [mut known, mut unknown] = ["", "absent"].map(|service| raw.call(health.watch(request(service))).unwrap());
    let next = |stream: &mut tonic::Streaming<HealthCheckResponse>| raw.next(stream).map(|it| it.unwrap().status());
    assert_eq!(next(&mut known).unwrap(), ServingStatus::Serving);
    assert_eq!(next(&mut unknown).unwrap(), ServingStatus::ServiceUnknown);
    server.stop(std::time::Duration::ZERO);
    assert_eq!(next(&mut known).unwrap(), ServingStatus::NotServing);
    assert_status(next(&mut known), Code::Unavailable, "shutting down");
    assert_status(next(&mut unknown), Code::Unavailable, "shutting down");
}

#[test]
fn health_reflection_and_metrics_answer() {
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    assert!(is_serving(&raw));

    let message_request = Some(reflection::server_reflection_request::MessageRequest::ListServices(String::new()));
    let request = once(reflection::ServerReflectionRequest { host: String::new(), message_request });
    let mut client = reflection::server_reflection_client::ServerReflectionClient::new(raw.channel.clone());
    let services = raw.next(&mut raw.call(client.server_reflection_info(request)).unwrap()).unwrap();
    assert!(format!("{services:?}").contains("tandem.v1.TandemService"));

    let _run = occupy(&raw);
    let metrics = http(&server, "GET /metrics", "");
    for line in ["tandem_busy_devices 1", "tandem_calls_total{method=\"LoadProgram\",code=\"Ok\"} 1"] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }
}
