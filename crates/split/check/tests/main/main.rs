//! Pairs of halves that the checker must prove, and pairs that it must not.
//!
//! The halves are in a shorthand, which `expand` turns into the neutral form. Both see the integers `%a` and `%b` and
//! the float `%f`, and have the constants `%c0` to `%c3`.

mod faults;
mod proofs;

use tandem_check::{Verdict, check};
use tandem_ir::{Module, Source, Split};

const ARGUMENTS: &str = "%a: tensor<i32>, %b: tensor<i32>, %f: tensor<f32>";
const LAUNCH: &str = r#""tandem.launch"(%a, %b, %f) <{function = @main}> : (I, I, F) -> ()"#;
const JOIN: &str = r#""tandem.join"() : () -> ()"#;

fn expand(line: &str) -> String {
    let words: Vec<_> = line.split_whitespace().collect();
    match words[..] {
        ["send", key, value, ty] => format!(r#""tandem.send"({value}) <{{key = "{key}"}}> : ({ty}) -> ()"#),
        [value, "=", "recv", key, ty] => format!(r#"{value} = "tandem.recv"() <{{key = "{key}"}}> : () -> {ty}"#),
        [value, "=", "less", x, y, ty] => format!("{value} = stablehlo.compare LT, {x}, {y} : ({ty}, {ty}) -> B"),
        [value, "=", "ask", ty] => format!(r#"{value} = "tandem.host_call"() <{{name = "cb0"}}> : () -> {ty}"#),
        [value, "=", op @ ("add" | "remainder"), x, y] => format!("{value} = stablehlo.{op} {x}, {y} : I"),
        // `%end = for %i < %n {` counts from 0, and its body ends with `} step %i %c1`.
        [value, "=", "for", i, "<", limit, "{"] => format!(
            "{value} = stablehlo.while({i} = %c0) : I cond {{ {} stablehlo.return {i}_more : B }} do {{",
            expand(&format!("{i}_more = less {i} {limit} I"))
        ),
        ["}", "step", i, by] => format!("{i}_next = stablehlo.add {i}, {by} : I stablehlo.return {i}_next : I }}"),
        ["if", pred, "{"] => format!(r#""stablehlo.if"({pred}) ({{"#),
        ["}", "end"] => "stablehlo.return }, { stablehlo.return }) : (B) -> ()".into(),
        _ => line.into(),
    }
}

/// Statements are separated by `;`. `others` is any more of the module.
fn half(name: &str, statements: &str, others: &str) -> Module {
    let constants: String = (0..4).map(|n| format!("%c{n} = stablehlo.constant dense<{n}> : I ")).collect();
    let body: Vec<_> = statements.split(';').map(expand).collect();
    let text = format!("func.func @main({ARGUMENTS}) {{ {constants}\n{}\nreturn }}\n{others}", body.join("\n"));
    let types = [("I", "tensor<i32>"), ("F", "tensor<f32>"), ("B", "tensor<i1>")];
    let spell = |word: &'_ str| {
        types.iter().find(|(short, _)| *short == word).map_or(word.to_string(), |(_, ty)| ty.to_string())
    };
    let words = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    let text: String = words.map(|word| spell(std::str::from_utf8(word).unwrap())).collect();
    tandem_syntax::parse(Source::new(name, text)).unwrap()
}

fn verdict_of_whole(host: &str, device: &str, others: &str) -> Verdict {
    check(&Split { host: half("host.mlir", host, others), device: half("device.mlir", device, others) })
}

/// `host` is what stands between the launch and the join.
fn verdict(host: &str, device: &str) -> Verdict {
    verdict_of_whole(&format!("{LAUNCH}; {host}; {JOIN}"), device, "")
}

/// The host receives `k` and the device sends it, each in a loop that counts to its own `%n`.
fn counted(host: &str, device: &str) -> (String, String) {
    (
        format!("{host}; %end = for %i < %n {{; %x = recv k F; }} step %i %c1"),
        format!("{device}; %end = for %i < %n {{; send k %f F; }} step %i %c1"),
    )
}

fn counted_verdict(host: &str, device: &str) -> Verdict {
    let (host, device) = counted(host, device);
    verdict(&host, &device)
}

/// Each half cuts the constant `[1, 2]` into shards, and loops as often as its shard says.
fn sharded_verdict(host_axis: &str, device_axis: &str) -> Verdict {
    let shards = |axis: &str, inner: String| {
        format!(
            r#"%all = stablehlo.constant dense<[1, 2]> : tensor<2xi32>;
            sdy.manual_computation(%all) in_shardings=[<@mesh, [{{"{axis}"}}]>] out_shardings=[] manual_axes={{"x", "y"}}
            (%own: tensor<1xi32>) {{; {inner}; sdy.return }} : (tensor<2xi32>) -> ()"#
        )
    };
    let limit = "%n = stablehlo.reshape %own : (tensor<1xi32>) -> I";
    let (host, device) = counted(limit, limit);
    let host = format!("{LAUNCH}; {}; {JOIN}", shards(host_axis, host));
    verdict_of_whole(&host, &shards(device_axis, device), r#"sdy.mesh @mesh = <["x"=2, "y"=2]>"#)
}
