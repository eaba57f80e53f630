//! Each way in which two halves can be known to agree.

use super::*;

#[track_caller]
fn proved(verdict: Verdict) {
    assert!(verdict.is_proved(), "{verdict}");
}

#[test]
fn a_queue_holds_one_message_while_others_pass() {
    proved(verdict("send p %a I; %x = recv q I", "send q %a I; %x = recv p I"));
    let (host, device) = counted("%n = add %a %b", "send early %a I; %n = add %a %b");
    proved(verdict(&format!("{host}; %late = recv early I"), &device));
}

#[test]
fn exact_arithmetic_on_arguments_constants_and_messages() {
    proved(counted_verdict("%m = add %a %c1; %n = remainder %m %c3", "%m = add %a %c1; %n = remainder %m %c3"));
    proved(counted_verdict("%m = ask I; send m %m I; %n = add %m %b", "%m = recv m I; %n = add %m %b"));
}

#[test]
fn a_predicate_that_is_sent_at_each_test() {
    let looping = |test, body| {
        format!("stablehlo.while() cond {{; {test}; stablehlo.return %p : B }} do {{; {body}; stablehlo.return }}")
    };
    proved(verdict(
        &looping("%p = recv p B", "%x = recv k F"),
        &looping("%p = less %f %f F; send p %p B", "send k %f F"),
    ));
}

#[test]
fn a_predicate_that_is_loop_state() {
    let looping = |body| {
        format!(
            "%first = less %a %b I; %end = stablehlo.while(%p = %first) : B cond {{ stablehlo.return %p : B }} do {{; {body}; stablehlo.return %next : B }}"
        )
    };
    proved(verdict(&looping("%next = ask B; send p %next B"), &looping("%next = recv p B")));
}

#[test]
fn results_of_loops_and_branches_without_transfers() {
    let looped = "%n = for %j < %a {; } step %j %c2";
    proved(counted_verdict(looped, looped));
    let chosen = r#"%n = "stablehlo.case"(%a) ({ stablehlo.return %b : I }, { stablehlo.return %c2 : I }) : (I) -> I"#;
    proved(counted_verdict(chosen, chosen));
}

#[test]
fn a_value_that_only_one_half_passes_through_control_flow() {
    let swapped = "%r:2 = stablehlo.while(%u = %a, %v = %a) : I, I cond {; %p = less %f %f F; stablehlo.return %p : B }
        do { stablehlo.return %v, %u : I, I }; %n = add %r#1 %b";
    proved(counted_verdict("%n = add %a %b", swapped));
}

#[test]
fn arithmetic_and_transfers_inside_calls() {
    let functions = format!(
        "func.func private @sum(%x: I, %y: I) -> I {{ {} return %z : I }} func.func private @tell(%x: F) {{ {} return }}",
        expand("%z = add %x %y"),
        expand("send k %x F")
    );
    let device = |y| {
        format!(
            "%n = call @sum(%a, {y}) : (I, I) -> I; %e = for %i < %n {{; call @tell(%f) : (F) -> (); }} step %i %c1"
        )
    };
    let host = format!("{LAUNCH}; {}; {JOIN}", counted("%n = add %a %b", "").0);
    proved(verdict_of_whole(&host, &device("%b"), &functions));
    assert!(!verdict_of_whole(&host, &device("%a"), &functions).is_proved());
}

#[test]
fn a_launch_in_a_host_loop() {
    let (host, device) = counted("%n = add %trip %c1", "%n = add %a %c1");
    let launch = LAUNCH.replace("(%a", "(%trip");
    proved(verdict_of_whole(
        &format!("%all = for %trip < %b {{; {launch}; {host}; {JOIN}; }} step %trip %c1"),
        &device,
        "",
    ));
}

#[test]
fn equal_shards_of_a_common_value() {
    proved(sharded_verdict("x", "x"));
}
