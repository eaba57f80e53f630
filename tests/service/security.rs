//! TLS, tokens, and what one client or one program cannot reach.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, SanType, date_time_ymd};
use tandem::{ConnectOptions, ErrorKind, Tls};
use tandem_service::proto::{self, open::Mode};

use crate::tools::{http, is_serving};
use crate::*;

const TOKEN: &str = "a-test-token";

fn identity() -> Tls {
    identity_with(|_| ())
}

fn identity_with(change: fn(&mut CertificateParams)) -> Tls {
    let mut parameters = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    change(&mut parameters);
    let key = KeyPair::generate().unwrap();
    Tls { certificate: parameters.self_signed(&key).unwrap().pem().into(), key: key.serialize_pem().into() }
}

fn connect_as(url: &str, token: Option<&str>, authority: Option<&Tls>) -> tandem::Result<Runtime> {
    let mut options = ConnectOptions::default();
    (options.token, options.authority) = (token.map(Into::into), authority.map(|tls| tls.certificate.clone()));
    Runtime::connect_with(&[url], &options)
}

#[test]
fn tls_works_with_the_right_authority_and_token_only() {
    let tls = identity();
    let server = serve(|options| (options.tls, options.token) = (Some(tls.clone()), Some(TOKEN.into())));
    let executable = load(&connect_as(server.url(), Some(TOKEN), Some(&tls)).unwrap(), EXCHANGE);
    assert_eq!(executable.run(exchange_arguments(2), &mut echo()).unwrap().results[0].values::<f32>(), [4.0, -12.0]);

    assert_refused(connect_as(server.url(), Some("a-wrong-token"), Some(&tls)), Code::Unauthenticated, "token");
    assert_refused(connect_as(server.url(), None, Some(&tls)), Code::Unauthenticated, "token");
    assert_refused(connect_as(server.url(), Some(TOKEN), Some(&identity())), Code::Unavailable, "not signed by");
    assert_refused(connect_as(server.url(), Some(TOKEN), None), Code::Unavailable, "is self-signed");
    assert_refused(
        connect_as(&format!("http://{}", server.address()), Some(TOKEN), None),
        Code::Unavailable,
        "https://",
    );
}

#[test]
fn what_is_wrong_with_a_certificate_is_said_in_words() {
    for (tls, problem, next_step) in [
        (identity_with(|it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)), "an authority's", "CA:FALSE"),
        (identity_with(|it| it.not_after = date_time_ymd(2001, 1, 1)), "has expired", "a new one"),
        (identity_with(|it| it.not_before = date_time_ymd(4000, 1, 1)), "not valid yet", "clocks"),
        (
            identity_with(|it| it.subject_alt_names = vec![SanType::DnsName("tandem.invalid".try_into().unwrap())]),
            "another name",
            "subjectAltName",
        ),
    ] {
        let server = serve(|options| options.tls = Some(tls.clone()));
        let error = connect_as(server.url(), None, Some(&tls)).err().unwrap();
        assert!(error.message.contains(problem) && error.help.as_ref().unwrap().contains(next_step), "{error}");
    }
    let plain = serve(|_| ());
    assert_refused(connect_as(&format!("https://{}", plain.address()), None, None), Code::Unavailable, "use `http://`");
}

#[test]
fn only_health_answers_without_the_token() {
    let server = serve(|options| options.token = Some(TOKEN.into()));
    let raw = Raw::connect(server.url());
    assert!(is_serving(&raw));
    assert_status(raw.load(EXCHANGE), Code::Unauthenticated, "token");
    assert_status(
        raw.call(raw.stub().list_devices(proto::ListDevicesRequest::default())),
        Code::Unauthenticated,
        "token",
    );
    assert!(http(&server, "GET /metrics", "").starts_with("HTTP/1.1 401"));
    assert!(http(&server, "GET /metrics", &format!("Authorization: Bearer {TOKEN}\r\n")).starts_with("HTTP/1.1 200"));
}

#[test]
fn what_a_web_page_could_post_is_not_a_call() {
    let response = http(&serve(|_| ()), "POST /tandem.v1.TandemService/OpenSession", "Content-Type: text/plain\r\n");
    assert!(response.starts_with("HTTP/1.1 415"), "{response}");
}

/// This only validates options: nothing is bound.
#[test]
fn any_address_but_loopback_needs_both_tls_and_a_token() {
    let validate = |address: &str, has_tls: bool, token: Option<&str>| {
        let mut options = ServerOptions::default();
        (options.listen, options.tls, options.token) =
            (address.parse().unwrap(), has_tls.then(identity), token.map(Into::into));
        options.validate()
    };
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:0"] {
        for (has_tls, token) in [(false, None), (true, None), (false, Some(TOKEN))] {
            assert_refused(validate(address, has_tls, token), Code::InvalidArgument, "needs TLS and a token");
        }
        assert_refused(validate(address, true, Some("")), Code::InvalidArgument, "not empty");
        validate(address, true, Some(TOKEN)).unwrap();
    }
    validate("[::1]:0", false, None).unwrap();
    assert!(ServerOptions::default().listen.ip().is_loopback());
}

#[test]
fn one_client_cannot_reach_the_buffers_or_see_the_runs_of_another() {
    let server = serve(|_| ());
    let (owner, other) = (Raw::connect(server.url()), Raw::connect(server.url()));
    let ((owners, _open), (others, _also_open)) = (owner.session().unwrap(), other.session().unwrap());
    let (buffer, loaded) = (owner.upload(&owners, raw::floats(&[1.0, 2.0])).unwrap().id, owner.load(EXCHANGE).unwrap());
    let download = |raw: &Raw, session: &str| {
        let request = proto::DownloadBufferRequest { session_id: session.into(), buffer_id: buffer.clone() };
        raw.next(&mut raw.call(raw.stub().download_buffer(request))?)
    };
    let using = |session: &str| {
        let both = proto::BothHalves { buffer_ids: vec![buffer.clone(), String::new()], keep_results: false };
        proto::Open { session_id: session.into(), mode: Some(Mode::BothHalves(both)), ..raw::open(&loaded) }
    };
    let steps = || raw::exchange_arguments(1).split_off(1);
    let mut run = owner.execute(using(&owners), steps()).unwrap();
    let run_id = run.opened().run_id;
    let visible_run = |raw: &Raw, session: &str| {
        let request = proto::ListDevicesRequest { session_id: session.into(), ..Default::default() };
        raw.call(raw.stub().list_devices(request))
            .unwrap()
            .devices
            .into_iter()
            .map(|device| device.run_id)
            .collect::<String>()
    };

    for session in [&*others, ""] {
        let free = proto::FreeBuffersRequest { session_id: session.into(), buffer_ids: vec![buffer.clone()] };
        assert_status(other.call(other.stub().free_buffers(free)), Code::NotFound, "session");
        assert_status(download(&other, session), Code::NotFound, "session");
        assert_status(other.execute(using(session), steps()).unwrap().end(), Code::NotFound, "session");
        assert_eq!(visible_run(&other, session), "");
    }
    assert_eq!(visible_run(&owner, &owners), run_id);
    assert_eq!(download(&owner, &owners).unwrap().unwrap().tensor, Some(raw::floats(&[1.0, 2.0])));

    let elsewhere = serve(|_| ());
    let foreign = connect(&elsewhere).upload(Tensor::new(&[2], &[1f32, 2.0])).unwrap();
    let error = load(&connect(&server), EXCHANGE)
        .run_on_device(vec![foreign, Tensor::scalar(1).into()], &mut echo())
        .unwrap_err();
    assert_eq!(error.kind, ErrorKind::Invalid);
}

#[test]
fn a_program_cannot_make_the_server_touch_a_file() {
    let (server, folder) = (serve(|_| ()), tempfile::tempdir().unwrap());
    let (raw, present, absent) = (Raw::connect(server.url()), folder.path().join("a.mlir"), folder.path().join("b"));
    std::fs::write(&present, EXCHANGE).unwrap();

    let named = proto::FileChunk { name: present.display().to_string(), ..Default::default() };
    let request = proto::LoadProgramRequest {
        program: Some(proto::ProgramChunk { options: None, files: vec![named] }),
        ..Default::default()
    };
    assert_eq!(
        raw.call(raw.stub().load_program(tokio_stream::once(request))).unwrap_err().code(),
        Code::InvalidArgument
    );

    for (path, op) in [
        (&present, r#"%text = "tf.ReadFile"(%path) : (TEXT) -> TEXT"#),
        (&absent, r#""tf.WriteFile"(%path, %path) : (TEXT, TEXT) -> () %text = "tf.Identity"(%path) : (TEXT) -> TEXT"#),
    ] {
        let constant = format!(r#"%path = "tf.Const"() <{{value = dense<{path:?}> : TEXT}}> : () -> TEXT"#);
        let text = format!("func.func @main() -> TEXT {{\n{constant}\n{op}\nreturn %text : TEXT\n}}");
        let run = raw.load(&text.replace("TEXT", "tensor<!tf_type.string>"));
        assert_status(
            run.and_then(|loaded| raw.execute(raw::open(&loaded), Vec::new())?.end()),
            Code::Unimplemented,
            "File",
        );
    }
    assert!(!absent.exists());
}
