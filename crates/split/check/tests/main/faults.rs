//! Each kind of fault, and the near misses that a careless proof would accept.

use tandem_ir::ErrorKind;

use super::*;

#[track_caller]
fn wrong(verdict: Verdict, words: &str) {
    assert!(matches!(&verdict, Verdict::Wrong(error) if error.message.contains(words)), "{verdict}");
}

#[track_caller]
fn not_proved(verdict: Verdict, words: &str) {
    assert!(matches!(&verdict, Verdict::NotProved(error) if error.message.contains(words)), "{verdict}");
}

#[test]
fn keys_that_lack_an_end() {
    wrong(verdict("", "send k %a I"), "the device sends `k`, which the host never receives");
    wrong(verdict("", "%x = recv k I"), "the device receives `k`, which the host never sends");
    wrong(verdict("", "send k %a I; %x = recv k I"), "`k`");
    wrong(verdict("%x = recv k I; %y = recv k I", "send k %a I"), "the host waits to receive `k`");
    wrong(verdict("%x = recv k I", "send k %a I; send k %a I"), "`k` is left unread");
}

#[test]
fn types_that_differ() {
    wrong(verdict("%x = recv k I", "send k %f F"), "sends [tensor<f32>] as `k`, but the host expects [tensor<i32>]");
    wrong(verdict("%x = recv k I; %y = recv k F", "send k %a I; send k %f F"), "two kinds of message");
    let launch = r#""tandem.launch"() <{function = @main}> : () -> ()"#;
    wrong(verdict_of_whole(&format!("{launch}; {JOIN}"), "", ""), "the launch has []");
}

#[test]
fn a_missing_launch_or_join() {
    wrong(verdict_of_whole(LAUNCH, "", ""), "no join");
    wrong(verdict_of_whole(JOIN, "", ""), "without a launch");
    wrong(verdict(LAUNCH, ""), "in the middle of a launch");
}

#[test]
fn a_hang_shows_both_lines_and_the_path() {
    let looping = |body| format!("%end = for %i < %a {{; {body}; }} step %i %c1");
    let verdict = verdict(&looping("%x = recv up I; send down %x I"), &looping("%x = recv down I; send up %x I"));
    wrong(verdict.clone(), "the device waits to receive `down`, while the host waits to receive `up`");
    let error = verdict.into_result().unwrap_err();
    let places: Vec<_> = error.labels.iter().map(|label| (&*label.place.file, label.place.line)).collect();
    assert_eq!((error.kind, &places[..]), (ErrorKind::Unproved, &[("device.mlir", 3), ("host.mlir", 4)][..]));
    assert_eq!(error.notes, ["in the body of the loop at device.mlir:2:1"]);
}

#[test]
fn an_order_that_needs_a_deeper_queue() {
    wrong(
        verdict("%z = recv q I; %x = recv p I; %y = recv p I", "send p %a I; send p %a I; send q %a I"),
        "room to send `p`",
    );
}

#[test]
fn paths_that_differ_on_some_input() {
    wrong(counted_verdict("%n = add %a %c2", "%n = add %a %c1"), "the host waits to receive `k`");
    wrong(verdict("%x = recv k I", "%p = less %a %b I; if %p {; send k %a I; } end"), "the host waits to receive `k`");
}

#[test]
fn predicates_that_may_differ_are_not_called_wrong() {
    not_proved(counted_verdict("%n = add %a %c1", "%n = add %b %c1"), "not the same computation");
    let rounded = "%n = stablehlo.convert %f : (F) -> I";
    not_proved(counted_verdict(rounded, rounded), "floats");
    not_proved(counted_verdict("%n = ask I", "%n = ask I"), "two machines may disagree");
    not_proved(counted_verdict("%n = remainder %a %b", "%n = remainder %a %b"), "may be 0 or -1");
    not_proved(sharded_verdict("x", "y"), "different numbers of trips");
}

#[test]
fn induction_looks_at_the_step_and_at_which_loop_counts() {
    let stepping = |by| format!("%n = for %j < %a {{; }} step %j {by}");
    assert!(!counted_verdict(&stepping("%c1"), &stepping("%c2")).is_proved());
    let nest = |counter, transfer| {
        format!(
            "%x = for %i < %a {{; %y = for %j < %a {{; %p = less {counter} %c1 I; if %p {{; {transfer}; }} end; }} step %j %c1; }} step %i %c1"
        )
    };
    assert!(verdict(&nest("%i", "%m = recv k I"), &nest("%i", "send k %a I")).is_proved());
    not_proved(verdict(&nest("%i", "%m = recv k I"), &nest("%j", "send k %a I")), "different branches around `k`");
}

#[test]
fn a_branch_result_equals_a_value_only_if_every_branch_gives_it() {
    let chosen = |other| {
        format!(
            r#"%m = "stablehlo.case"(%a) ({{ stablehlo.return %a : I }}, {{ stablehlo.return {other} : I }}) : (I) -> I; %n = add %m %c1"#
        )
    };
    assert!(counted_verdict("%n = add %a %c1", &chosen("%a")).is_proved());
    not_proved(counted_verdict("%n = add %a %c1", &chosen("%b")), "`k`");
}
