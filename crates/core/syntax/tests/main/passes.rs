//! The passes that stages share: inlining, pruning, finding a mesh, and verifying what a pass left.

use tandem_ir::{Aliases, Inlining, Module, OpKind, Side, verify};

use crate::{function, read};

fn with_scalars(text: &str) -> Module {
    read(&text.replace('T', "tensor<i32>")).unwrap()
}

fn names(module: &Module) -> Vec<&str> {
    let mut names = Vec::new();
    module.walk(module.entry().unwrap().body, &mut |op| names.push(module[op].kind.name()));
    names.into_iter().map(|name| name.trim_start_matches("stablehlo.")).collect()
}

#[test]
fn inlining_copies_a_callee_for_each_call_and_hands_marks_down() {
    let mut module = with_scalars(
        r#"func.func @main(%x: T) -> T {
             %0 = call @outer(%x) {tandem.mark = "host"} : (T) -> T
             %1 = call @outer(%0) : (T) -> T
             return %1 : T
           }
           func.func private @outer(%x: T) -> T {
             %0 = call @same(%x) : (T) -> T
             %1 = stablehlo.negate %0 : T
             return %1 : T
           }
           func.func private @same(%x: T) -> T { return %x : T }"#,
    );
    let body = module.entry().unwrap().body;
    let copy_all = |module: &Module, op, _| {
        let op: &tandem_ir::Op = &module[op];
        Ok(op.kind.callee().map_or(Inlining::Enter, |name| Inlining::Copy(module.function(name).unwrap().body)))
    };
    module.inline(body, &mut Aliases::default(), copy_all).unwrap();
    verify(&module).unwrap();
    assert_eq!(names(&module), ["negate", "negate"]);
    let [first, second] = [0, 1].map(|at| &module[module[body].ops[at]]);
    assert_eq!((first.mark, second.mark), (Some(Side::Host), None));
    assert_eq!((&second.operands, &second.results[..]), (&first.results, &module[body].results[..]));
}

#[test]
fn pruning_drops_dead_state_and_keeps_effects() {
    let mut module = with_scalars(
        r#"func.func @main(%x: T, %go: tensor<i1>) -> T {
             %dead = stablehlo.not %x : T
             %0:3 = stablehlo.while(%read = %x, %unread = %dead, %logged = %x) : T, T, T
             cond { stablehlo.return %go : tensor<i1> } do {
               %a = stablehlo.negate %read : T
               %b = stablehlo.abs %unread : T
               %c = stablehlo.sign %logged : T
               "my.log"(%logged) : (T) -> ()
               stablehlo.return %a, %b, %c : T, T, T
             }
             return %0#0 : T
           }"#,
    );
    let body = module.entry().unwrap().body;
    module.prune(&[body], |module, op| Ok(module.traits(op).has_effect)).unwrap();
    verify(&module).unwrap();
    assert_eq!(names(&module), ["while", "negate", "sign", "my.log"]);
    assert_eq!(module[module[body].ops[0]].operands.len(), 2);
}

#[test]
fn shards_that_name_no_mesh_use_the_first_with_their_axes() {
    let op =
        r#"sdy.manual_computation() in_shardings=[] out_shardings=[] manual_axes={"y"} () { sdy.return } : () -> ()"#;
    let module = read(&format!(r#"sdy.mesh @a = <["x"=2]> sdy.mesh @b = <["y"=4]> {}"#, function("", op))).unwrap();
    let OpKind::ManualComputation(manual) = &module[module.all_ops()[0]].kind else { panic!("the only op") };
    assert_eq!(module.mesh_of(manual).map(|mesh| (&*mesh.name, mesh.devices())), Some(("b", 4)));
}

#[test]
#[cfg(debug_assertions)]
fn a_pass_that_breaks_a_module_is_named() {
    use tandem_ir::{ErrorKind, verify_after};
    let mut module = with_scalars(&function("%x: T", "%0 = stablehlo.not %x : T\n%1 = stablehlo.not %0 : T"));
    verify_after("reverse", &module).unwrap();
    let body = module.entry().unwrap().body;
    module[body].ops.reverse();
    let error = verify_after("reverse", &module).unwrap_err();
    assert!(error.message.starts_with("the pass `reverse` left an invalid program: value 0"), "{error}");
    assert_eq!((error.kind, error.labels[0].place.line), (ErrorKind::Internal, 3));
}
