//! Binds the saved variables and assets of a converted SavedModel, so that only the user's inputs remain arguments.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{
    Attribute, Attributes, Builder, Diagnostic, Function, Literal, Module, OpId, OpKind, Result, Symbol, Tensor,
    Traits, ValueId, ValueMap,
};

use crate::dialect::{self, INITIALIZER, dictionary, types};

const PREFIX: &str = "tf_saved_model.";

pub fn exported_names(function: &Function) -> impl Iterator<Item = &str> {
    let names = function.attributes.get("tf_saved_model.exported_names").and_then(Attribute::as_array);
    names.unwrap_or_default().iter().filter_map(Attribute::as_str)
}

pub fn is_initializer(function: &Function) -> bool {
    function.attributes.get("tf_saved_model.initializer_type").is_some()
}

/// An input is known by its key in the signature. Inputs that only have a position keep the names they have.
fn with_signature_name(attributes: Attributes) -> Attributes {
    match attributes.get("tf_saved_model.index_path").and_then(Attribute::as_array) {
        Some([key @ Attribute::String(_)]) => attributes.clone().with("tf._user_specified_name", key.clone()),
        _ => attributes,
    }
}

/// The entry first gives each variable its saved value, then runs the model's initializers.
pub fn bind(module: &mut Module, entry: &mut Function) -> Result<()> {
    if module.attributes.get("tf_saved_model.semantics").is_none() && module.globals.is_empty() {
        return Ok(());
    }
    let named = |&op: &OpId| Some((Symbol::from(dialect::text(&module[op], "sym_name")?), op));
    let mut binder = Binder {
        globals: module.globals.iter().filter_map(named).collect(),
        ready: FxHashSet::default(),
        start: vec![],
    };
    let is_wanted = |function: &&Function| is_initializer(function) && function.name != entry.name;
    let initializers: Vec<_> = module.functions().iter().filter(is_wanted).cloned().collect();
    binder.function(module, entry)?;
    for mut initializer in initializers {
        binder.function(module, &mut initializer)?;
        let (call, results) = (OpKind::Call { callee: initializer.name }, initializer.result_types);
        binder.start.push(module.new_op(call, &[], results, &[], initializer.location));
    }
    module[entry.body].ops.splice(..0, binder.start);

    let lists = entry.argument_attributes.iter_mut().chain(&mut entry.result_attributes);
    for attributes in lists.chain([&mut entry.attributes, &mut module.attributes]) {
        let is_kept = |name: &str| !name.starts_with(PREFIX) && name != "tf._input_shapes";
        *attributes = attributes.entries().iter().filter(|(name, _)| is_kept(name)).cloned().collect();
    }
    Ok(())
}

struct Binder {
    globals: FxHashMap<Symbol, OpId>,
    /// The variables that `start` has given their values.
    ready: FxHashSet<Symbol>,
    start: Vec<OpId>,
}

impl Binder {
    fn function(&mut self, module: &mut Module, function: &mut Function) -> Result<()> {
        let (mut arguments, mut attributes) = (Vec::new(), Vec::new());
        let (mut builder, mut bound) = (Builder::new(module, function.location), ValueMap::default());
        for (at, argument) in builder.module[function.body].arguments.clone().into_iter().enumerate() {
            let own = function.argument_attributes.get(at).cloned().unwrap_or_default();
            match own.get("tf_saved_model.bound_input").and_then(Attribute::as_symbol) {
                Some(name) => bound.insert(argument, self.value(&mut builder, name, argument)?),
                None => {
                    arguments.push(argument);
                    attributes.push(with_signature_name(own));
                }
            }
        }
        let ops = builder.ops;
        module[function.body].ops.splice(..0, ops);
        module.rename(function.body, &bound);
        module.set_arguments(function.body, arguments);
        function.argument_attributes = attributes;
        Ok(())
    }

    fn value(&mut self, builder: &mut Builder, name: &Symbol, argument: ValueId) -> Result<ValueId> {
        let global = self.globals.get(name).map(|&global| &builder.module[global]);
        let saved = match global.and_then(|op| dialect::attribute(op, "value").or(dialect::attribute(op, "filename"))) {
            Some(Attribute::Dense(literal)) => Literal::clone(literal),
            Some(Attribute::String(path)) => Literal::new(Tensor::from_strings(&[], vec![path.to_vec()])),
            _ => {
                return Err(Diagnostic::invalid(format!("an argument is bound to `@{name}`, which holds no value"))
                    .at(builder.module.source.place(builder.location))
                    .help("convert the SavedModel with its variables, and pass the text unchanged"));
            }
        };
        let ty = builder.ty(argument);
        if !types::is_resource(&ty) {
            return Ok(builder.literal(saved));
        }
        let names = dictionary([("container", Attribute::string("")), ("shared_name", Attribute::string(name))]);
        let open = dialect::kind("tf.VarHandleOp", names, Traits::UNKNOWN);
        if self.ready.insert(name.clone()) {
            let mut start = Builder::new(builder.module, builder.location);
            let operands = [start.value(open.clone(), &[], ty.clone()), start.literal(saved)];
            let assign = dialect::kind("tf.AssignVariableOp", Attributes::default(), Traits::UNKNOWN);
            let assign = start.module.new_op(assign, &operands, [], &[], start.location);
            start.module[assign].attributes.set(INITIALIZER, Attribute::Unit);
            self.start.extend(start.ops.into_iter().chain([assign]));
        }
        Ok(builder.value(open, &[], ty))
    }
}
