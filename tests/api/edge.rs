//! The chip `edge`: what it accepts, and what becomes of the rest.

use tandem::{Chip, Host, Options, Program, Tensor};

use crate::{EXCHANGE, assert_mentions, cpu, exchange_arguments, load};

fn edge() -> Options {
    let mut options = Options::default();
    options.chip = Chip::named("edge").unwrap();
    options
}

/// A model of one op. An operand is a type, or `value: type` for a constant. Each 8-bit tensor is quantized.
fn one_op(name: &str, options: &str, operands: &[&str], result: &str) -> String {
    let (mut constants, mut arguments, mut names, mut types) = (String::new(), Vec::new(), Vec::new(), Vec::new());
    for (at, operand) in operands.iter().enumerate() {
        let (value, ty) = operand.split_once(": ").map_or((None, *operand), |(value, ty)| (Some(value), ty));
        let ty = format!("tensor<{ty}>");
        match value {
            Some(value) => {
                constants += &format!("%v{at} = \"tf.Const\"() {{value = dense<{value}> : {ty}}} : () -> {ty}\n")
            }
            None => arguments.push((format!("%v{at}"), ty.clone())),
        }
        names.push(format!("%v{at}"));
        types.push(ty);
    }
    let result = format!("tensor<{result}>");
    let scale = |ty: &String| if ty.ends_with("i8>") { "!quant.uniform<i8:f32, 0.5:3>" } else { "unit" };
    let scales: Vec<_> = types.iter().chain([&result]).map(scale).collect();
    let attributes =
        format!("quantization = [{}]{}{options}", scales.join(", "), if options.is_empty() { "" } else { ", " });
    let declared: Vec<_> = arguments.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
    let (given, taken): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
    let [declared, given, taken, names, types] = [declared, given, taken, names, types].map(|list| list.join(", "));
    format!(
        "module attributes {{tandem.tflite, tf.versions = {{producer = 0 : i32}}}} {{
           func.func @main({declared}) -> {result} {{
             %r = func.call @model({given}) {{_XlaMustCompile = true}} : ({taken}) -> {result}
             return %r : {result}
           }}
           func.func private @model({declared}) -> {result} {{
             {constants}
             %r = \"tfl.{name}\"({names}) {{{attributes}}} : ({types}) -> {result}
             return %r : {result}
           }}
         }}"
    )
}

/// Why the chip refuses an op of the program, or nothing.
fn refusal(text: &str, chip: &Chip) -> String {
    let mut options = Options::default();
    (options.chip, options.strict) = (chip.clone(), true);
    let outcome = Program::parse(text).unwrap().split(&options);
    outcome
        .err()
        .map(|error| error.message.split_once(": the chip ").expect(&error.message).1.into())
        .unwrap_or_default()
}

#[test]
fn each_limit_refuses_an_op_that_breaks_it_and_no_other() {
    const IMAGE: &str = "?x8x8x4xi8";
    const FILTER: &str = "1: 4x1x1x4xi8";
    let dilated = |across| format!("dilation_h_factor = 2 : i32, dilation_w_factor = {across} : i32");
    let fused = |activation| format!("fused_activation_function = \"{activation}\"");
    let sliced = |strides| ["2x8xi8", "0: 2xi32", "[2, 8]: 2xi32", strides];
    let cases: &[(&str, &str, &[&str], &str, &str)] = &[
        ("tanh", "", &[IMAGE], IMAGE, ""),
        ("sin", "", &[IMAGE], IMAGE, "has no sin"),
        ("tanh", "", &["4xf32"], "4xf32", "has no f32"),
        ("tanh", "", &["4xi16"], "4xi16", "has no i16"),
        ("add", "", &["i32", "1: i32"], "i32", "takes i32 only in constants"),
        ("tanh", "", &["2x1x2x2x2xi8"], "2x1x2x2x2xi8", ""),
        ("tanh", "", &["1x2x2x2x2xi8"], "1x2x2x2x2xi8", "takes at most 3 dimensions besides the batch"),
        ("max_pool_2d", &fused("NONE"), &[IMAGE], IMAGE, ""),
        ("max_pool_2d", &fused("RELU"), &[IMAGE], IMAGE, "needs fused_activation_function = \"NONE\""),
        ("conv_2d", &dilated(2), &[IMAGE, FILTER, "[1, 2, 3, 4]: 4xi32"], IMAGE, ""),
        ("conv_2d", &dilated(1), &[IMAGE, FILTER], IMAGE, "needs equal dilations"),
        ("conv_2d", &dilated(2), &[IMAGE, "4x1x1x4xi8"], IMAGE, "needs constant weights"),
        ("fully_connected", "", &["2x16xi8", "1: 16x16xi8"], "2x16xi8", ""),
        ("fully_connected", "", &["2x3x4xi8", "1: 4x4xi8"], "2x3x4xi8", "needs a result of rank 1, besides the batch"),
        ("softmax", "", &["2x16000xi8"], "2x16000xi8", ""),
        ("softmax", "", &["1x16001xi8"], "1x16001xi8", "takes at most 16000 elements, besides the batch"),
        ("mean", "", &[IMAGE, "[1, -1]: 2xi32"], "?x8xi8", ""),
        ("mean", "", &[IMAGE, "-4: 1xi32"], "8x8x4xi8", "does not reduce along the batch"),
        ("mean", "", &["1x6xi8", "1: i32"], "1xi8", "reduces a last dimension only if it is a multiple of 4"),
        ("pad", "", &["1x2xi8", "[[0, 0], [1, 1]]: 2x2xi32"], "1x4xi8", ""),
        ("pad", "", &["1x2xi8", "[[0, 1], [0, 0]]: 2x2xi32"], "2x2xi8", "does not pad the batch"),
        ("pack", "axis = 1 : i32", &["1x4xi8", "1x4xi8"], "1x2x4xi8", ""),
        ("pack", "axis = 0 : i32", &["1x4xi8", "1x4xi8"], "2x1x4xi8", "does not pack along the batch"),
        ("split", "", &["1: i32", "2x4xi8"], "2x4xi8", ""),
        ("split", "", &["0: i32", "2x4xi8"], "2x4xi8", "does not split the batch"),
        ("concatenation", "", &["1x4xi8", "3: 1x2xi8"], "1x6xi8", ""),
        ("concatenation", "", &["1x4xi8", "0: 1x2xi8"], "1x6xi8", "joins a constant only if it pads one tensor"),
        ("prelu", "", &[IMAGE, "1: 1x1x4xi8"], IMAGE, ""),
        ("prelu", "", &[IMAGE, "1: 8x8x4xi8"], IMAGE, "needs weights that vary only along the last dimension"),
        ("squeeze", "", &["1x1x5x9xi8"], "1x5x9xi8", ""),
        ("squeeze", "", &["1x5x1x9xi8"], "1x5x9xi8", "drops only leading dimensions"),
        ("strided_slice", "", &sliced("1: 2xi32"), "2x8xi8", ""),
        ("strided_slice", "", &sliced("[1, 2]: 2xi32"), "2x4xi8", "needs strides of 1"),
        ("reshape", "", &["2x8xi8", "1xi32"], "16xi8", "takes i32 only in constants"),
    ];
    let chip = edge().chip;
    for &(name, options, operands, result, expected) in cases {
        assert_eq!(refusal(&one_op(name, options, operands, result), &chip), expected, "{name} of {operands:?}");
    }
    let unscaled = one_op("add", "", &["4xi8", "4xi8"], "4xi8").replace("!quant.uniform<i8:f32, 0.5:3>", "unit");
    assert_eq!(refusal(&unscaled, &chip), "takes i8 only if it is quantized");
}

#[test]
fn a_file_adds_ops_and_types_to_those_of_its_base() {
    let chip = "base = 'edge'\n[accepts]\ntypes = ['i8', 'f32']\n[accepts.ops]\n'tfl.sin' = {}\n'tfl.tanh' = false";
    let chip = Chip::from_toml(chip).unwrap();
    let reasons = ["sin", "logistic", "tanh"].map(|name| refusal(&one_op(name, "", &["4xf32"], "4xf32"), &chip));
    assert_eq!(reasons, ["", "", "has no tanh"]);
}

#[test]
fn a_program_for_a_tpu_runs_on_the_host_and_gives_the_same_results() {
    let run = |options: &Options| {
        let mut host = Host::new().bind_others(|call| Ok(call.zeros()));
        load(EXCHANGE, options).run(exchange_arguments(3), &mut host).unwrap()
    };
    let outcome = run(&edge());
    assert_eq!(outcome.results, run(&cpu()).results);
    assert_eq!((outcome.traffic.messages, outcome.tpu.unwrap().peak_bytes), (0, 0));
}

#[test]
fn a_split_for_another_chip_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    Program::parse(EXCHANGE).unwrap().split(&Options::default()).unwrap().save(folder.path()).unwrap();
    let error = Program::open(folder.path()).unwrap().split(&edge()).err().unwrap();
    assert_mentions(&error, &["on the device, which is edge: the chip has no", "split the program again"]);
}

#[test]
fn hundreds_of_stretches_do_not_flood_the_first_screen() {
    const TYPE: &str = "(tensor<4xi8>) -> tensor<4xi8>";
    let scales = "{quantization = [!quant.uniform<i8:f32, 0.5:3>, !quant.uniform<i8:f32, 0.5:3>]}";
    let layer = |at: usize| {
        let name = if at.is_multiple_of(2) { "tanh" } else { "hard_swish" };
        format!("%v{} = \"tfl.{name}\"(%v{at}) {scales} : {TYPE}\n", at + 1)
    };
    let layers: String = (0..120).map(layer).collect();
    let text = one_op("tanh", "", &["4xi8"], "4xi8")
        .replace("%r = \"tfl.tanh\"(%v0)", &format!("{layers}%r = \"tfl.tanh\"(%v120)"));
    let report = tandem::explain(Program::parse(text).unwrap(), &edge(), None, &mut Host::new()).unwrap();
    let screen = report.to_string();
    assert!(screen.lines().count() <= 50 && screen.contains("(the first 12 of 243)"), "{screen}");
    assert!(screen.contains("61 on the chip, with 61 ops; 60 on the host"), "{screen}");
    assert_eq!(report.details().matches("-> host  message").count(), 60);
}

#[test]
fn advice_never_proposes_it_as_a_larger_chip() {
    let mut options = Options::default();
    options.chip = Chip::from_toml("base = 'v5e'\nhbm_gib = 1e-7").unwrap();
    let report = tandem::explain(Program::parse(EXCHANGE).unwrap(), &options, None, &mut Host::new()).unwrap();
    let larger = report.advice().iter().find(|advice| advice.kind == "chip").unwrap();
    assert_eq!(larger.after.chip, "v5e");
}

#[test]
fn a_branch_costs_a_round_trip_only_in_the_arm_that_the_chip_lacks() {
    let arm = |name: &str| {
        format!(
            "{{ %y = \"tfl.{name}\"(%v0) {{quantization = [$Q, $Q]}} : ($T) -> $T
                \"tf.Yield\"(%y) : ($T) -> () }}"
        )
    };
    let branch = format!(
        "%b = \"tf.IfRegion\"(%v1) ({}, {}) {{is_stateless = true}} : (tensor<i1>) -> $T
         %r = \"tfl.relu\"(%b) {{quantization = [$Q, $Q]}} : ($T) -> $T //",
        arm("tanh"),
        arm("hard_swish")
    );
    let branch = branch.replace("$Q", "!quant.uniform<i8:f32, 0.125:0>").replace("$T", "tensor<4xi8>");
    let text = one_op("relu", "", &["4xi8", "i1"], "4xi8").replace("%r = \"tfl.relu\"", &branch);
    let mut whole = cpu();
    whole.whole = true;
    for (takes_tanh, round_trips) in [(true, 0), (false, 1)] {
        let arguments = vec![Tensor::new(&[4], &[-20i8, 3, 9, 40]), Tensor::from_bools(&[], &[takes_tanh])];
        let run = |options: &Options| load(&text, options).run(arguments.clone(), &mut Host::new()).unwrap();
        let outcome = run(&edge());
        assert_eq!((outcome.results, outcome.traffic.round_trips), (run(&whole).results, round_trips));
    }
}
