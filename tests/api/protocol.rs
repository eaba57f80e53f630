//! A split that breaks the protocol is refused; run all the same, it ends at once with an error.

use tandem::{ErrorKind, Host, Program, Runtime};

use crate::{EXCHANGE, assert_mentions, cpu, every_way, exchange_arguments};

/// The split of the exchange loop, with one piece of its host half replaced.
pub(crate) fn damaged(old: &str, new: &str) -> Program {
    let folder = tempfile::tempdir().unwrap();
    Program::parse(EXCHANGE).unwrap().split(&cpu()).unwrap().save(folder.path()).unwrap();
    let (path, text) =
        (folder.path().join("host.mlir"), std::fs::read_to_string(folder.path().join("host.mlir")).unwrap());
    assert!(text.contains(old), "no {old:?} in:\n{text}");
    std::fs::write(path, text.replace(old, new)).unwrap();
    Program::open(folder.path()).unwrap()
}

#[track_caller]
fn assert_fails(program: Program, parts: &[&str]) {
    assert_eq!(Runtime::embedded().load(program.clone(), &cpu()).err().unwrap().kind, ErrorKind::Unproved);
    for mut options in every_way() {
        options.unchecked = true;
        let mut host = Host::new().bind("cb0", |call| Ok(call.operands.to_vec()));
        let executable = Runtime::embedded().load(program.clone(), &options).unwrap();
        assert_mentions(&executable.run(exchange_arguments(4), &mut host).unwrap_err(), parts);
    }
}

#[test]
fn a_deadlock_says_what_each_side_waits_for() {
    assert_fails(
        damaged("host_compute_channel_0_args", "host_compute_channel_7_args"),
        &[
            "host waits to receive `host_compute_channel_7_args`",
            "device waits to receive `host_compute_channel_0_retvals`",
        ],
    );
}

#[test]
fn a_starved_receive_says_that_the_device_has_returned() {
    assert_fails(
        damaged("dense<0>", "dense<-1>"),
        &["host waits to receive", "iteration 4", "the device has returned"],
    );
}

#[test]
fn a_save_that_fails_leaves_the_earlier_half() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("device.mlir"), "earlier").unwrap();
    std::fs::create_dir(folder.path().join("host.mlir")).unwrap();
    let error = Program::parse(EXCHANGE).unwrap().split(&cpu()).unwrap().save(folder.path()).unwrap_err();
    assert_mentions(&error, &["cannot write", "host.mlir"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("device.mlir")).unwrap(), "earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}
