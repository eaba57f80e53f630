//! `serve`, `devices` and `run --server`, as separate processes.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};

use crate::{assert_refused, command, tandem};

/// Killed when it is dropped.
struct Process(Child);

impl Process {
    /// With the first line that it prints.
    fn start(line: &str) -> (Self, String) {
        let (mut child, mut first) = (command(line).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut first).unwrap();
        (Self(child), first)
    }

    fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status().unwrap().success());
    }

    /// The exit status and standard error.
    fn end(&mut self) -> (Option<i32>, String) {
        let mut text = String::new();
        self.0.stderr.take().unwrap().read_to_string(&mut text).unwrap();
        (self.0.wait().unwrap().code(), text)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// With its URL.
fn serve(flags: &str) -> (Process, String) {
    let (server, line) = Process::start(&format!("serve --listen 127.0.0.1:0 {flags}"));
    (server, format!("http://{}", line.strip_prefix("listening on ").unwrap().trim()))
}

fn run_for_ever(url: &str) -> Process {
    Process::start(&format!("run tests/programs/endless.mlir --arg arg0=1 --server {url}")).0
}

#[test]
fn a_server_is_listed_used_and_stopped() {
    let (mut server, url) = serve("--devices 3 --label 1-2:pool=ci --chip v4 --log json");
    let (status, table, _) = tandem(&format!("devices --server {url} -l pool=ci --field-selector id!=1"), b"");
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!((status, rows.len(), &rows[1][1..3], rows[1].last()), (0, 2, &["2", "v4"][..], Some(&"pool=ci")));

    let run = |flags: &str| tandem(&format!("run examples/train.mlir --inputs examples/train.npz {flags}"), b"");
    let (remote, embedded) = (run(&format!("--server {url}")), run("--chip v4"));
    assert_eq!((remote.0, &remote.1), (0, &embedded.1));
    assert!(remote.2.contains("500 round trips") && remote.2.contains("simulated v4"), "{}", remote.2);
    assert!(run(&format!("--server {url} --chip v6e")).2.contains("simulated v6e"));
    let on_edge =
        |flags: &str| tandem(&format!("run tests/programs/edge/loop.tflite --inputs random --chip edge {flags}"), b"");
    let remote = on_edge(&format!("--server {url}"));
    assert!(remote.1 == on_edge("").1 && remote.2.contains("12 round trips"), "{}", remote.2);

    server.signal("TERM");
    let (status, log) = server.end();
    let events: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        status == Some(0) && events.iter().any(|event| event["method"] == "Execute" && event["code"] == "Ok"),
        "{log}"
    );
}

#[test]
fn a_killed_client_leaves_its_device_to_the_next() {
    let (_server, url) = serve("--devices 1 --log off");
    let client = run_for_ever(&url);
    assert!(tandem(&format!("devices --server {url} --json"), b"").1.contains("busy"));
    drop(client);
    let (status, _, message) =
        tandem(&format!("run examples/train.mlir --inputs random --server {url} --deadline 20"), b"");
    assert_eq!(status, 0, "{message}");
}

/// A stopped process keeps its sockets open, like a machine that has lost power: only the pings show that it is gone.
#[test]
fn a_client_gets_an_error_when_its_server_dies_or_freezes() {
    for signal in ["KILL", "STOP"] {
        let (server, url) = serve("--log off");
        let mut client = run_for_ever(&url);
        server.signal(signal);
        let (status, message) = client.end();
        assert!(status == Some(1) && message.contains("lost the server"), "{message}");
    }
}

#[test]
fn wrong_server_flags_are_refused() {
    assert_refused("serve --listen 127.0.0.1:0 --devices 2 --label 2:a=b", b"", &["device 2"]);
    assert_eq!(tandem("serve --listen 127.0.0.1:0 --label a", b"").0, 2);
    assert_eq!(tandem("devices", b"").0, 2);
}
