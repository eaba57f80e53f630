//! Copies the entry function into a neutral module, inlining every call on the way.
//!
//! The source is never changed, so a function that is called twice is simply translated twice.

mod cluster;
mod constants;
mod control;
mod halves;
mod marks;
mod plain;
mod schedule;

use rustc_hash::FxHashMap;
use tandem_ir::{
    Attributes, Diagnostic, EntityRef, Function, InlinedSizes, Module, OpId, OpKind, RegionId, Result, Side, Split,
    Symbol, Type, ValueId, ValueMap, Values, limits, threads,
};

use crate::dialect::{self, types};
use constants::Constants;
use marks::MarkCache;
use plain::KindCache;

/// Where the ops being translated stand.
#[derive(Clone, Copy, Default)]
struct Context {
    in_cluster: bool,
    soft_placement: bool,
    /// Whether the cluster spreads each replica over several cores.
    several_cores: bool,
    /// Whether a host mark covers them.
    marked: bool,
    /// The op, opaque to the partitioner, whose function they are.
    applied_by: Option<OpId>,
}

struct Translator<'s> {
    source: &'s Module,
    module: Module,
    /// Which half this is, if the source is split already.
    half: Option<Side>,
    context: Context,
    /// What each value of the source stands for at present.
    values: Vec<Option<ValueId>>,
    /// The ops of the regions being written, outermost first.
    ops: Vec<OpId>,
    /// Loop state that turned out never to change, and its first value.
    unchanging: Vec<(ValueId, ValueId)>,
    /// Exact ops that can fail unless their operands are constants.
    unsure: Vec<OpId>,
    /// What each replica gave for a value that a cluster of the source defines.
    per_replica: FxHashMap<ValueId, Values>,
    /// One op for each named variable, so that one value stands for it everywhere.
    handles: FxHashMap<(&'s str, &'s str), OpId>,
    constants: Constants,
    /// The functions that the host half launches.
    launched: Vec<&'s Function>,
    marks: MarkCache,
    kinds: KindCache,
    /// The regions of the source that are being inlined, and the ops of all that have been.
    depth: usize,
    inlined_ops: usize,
}

pub fn whole(source: &Module, entry: &Function) -> Result<Module> {
    let translate = || {
        let mut translator = Translator::new(source, None);
        translator.function(entry)?;
        Ok(translator.module)
    };
    threads::checked(source.op_count(), || require_limits(source, entry), translate)
}

/// Refuses a program that is recursive or would grow past the limits.
fn require_limits(source: &Module, entry: &Function) -> Result<()> {
    InlinedSizes::of_input().with_callees(dialect::callees).of(source, entry.body).map(drop)
}

pub fn halves(source: &Module, entry: &Function) -> Result<Split> {
    require_limits(source, entry)?;
    let (mut host, mut device) =
        (Translator::new(source, Some(Side::Host)), Translator::new(source, Some(Side::Device)));
    host.function(entry)?;
    device.context.in_cluster = true;
    for function in host.launched {
        if device.module.function(&function.name).is_none() {
            device.function(function)?;
        }
    }
    Ok(Split { host: host.module, device: device.module })
}

impl<'s> Translator<'s> {
    fn new(source: &'s Module, half: Option<Side>) -> Self {
        let mut module = source.empty_like();
        module.reserve(source.op_count());
        Self {
            source,
            module,
            half,
            context: Context::default(),
            values: vec![None; source.value_count()],
            ops: Vec::new(),
            unchanging: Vec::new(),
            unsure: Vec::new(),
            per_replica: FxHashMap::default(),
            handles: FxHashMap::default(),
            constants: Constants::default(),
            launched: Vec::new(),
            marks: MarkCache::default(),
            kinds: KindCache::default(),
            depth: 0,
            inlined_ops: 0,
        }
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        let body = self.region(self.source.types(&self.source[function.body].arguments), |this, arguments| {
            if this.must_compile(function) {
                this.compiled(function.location, |this| this.inline(function.body, arguments))
            } else {
                this.inline(function.body, arguments)
            }
        })?;
        let mut hoisted: Vec<_> = self.handles.drain().map(|(_, op)| op).collect();
        hoisted.sort_unstable();
        hoisted.append(&mut std::mem::take(&mut self.constants).ops);
        self.module[body].ops.splice(..0, hoisted);
        if !self.unchanging.is_empty() {
            // Outer loops come later, and an inner loop may start from their state.
            let mut first = ValueMap::default();
            for (state, initial) in self.unchanging.drain(..).rev() {
                first.insert(state, first.get(initial));
            }
            self.module.rename(body, &first);
            self.revise_traits();
        }
        let mut attributes = function.attributes.clone();
        attributes.remove(cluster::MUST_COMPILE);
        let result_types = self.module.types(&self.module[body].results);
        self.module.add_function(Function { public: true, body, result_types, attributes, ..function.clone() });
        Ok(())
    }

    /// A new region whose ops `fill` writes from its arguments, returning its results.
    fn region(
        &mut self,
        types: Vec<Type>,
        fill: impl FnOnce(&mut Self, &[ValueId]) -> Result<Values>,
    ) -> Result<RegionId> {
        let (region, start) = (self.module.new_region(types), self.ops.len());
        let arguments = Values::from_slice(&self.module[region].arguments);
        self.module[region].results = fill(self, &arguments)?.into_vec();
        self.module[region].ops = self.ops.split_off(start);
        if let Some(&last) = self.module[region].ops.last() {
            self.module[region].location = self.module[last].location;
        }
        Ok(region)
    }

    /// Adds the ops of a region of the source to the region being written, and gives its results.
    fn inline(&mut self, region: RegionId, arguments: &[ValueId]) -> Result<Values> {
        let block = &self.source[region];
        self.depth += 1;
        self.inlined_ops += block.ops.len();
        // `require_limits` may still be running. It fails on such a program too, and says why.
        if self.depth > limits::NESTING + limits::ADDED_NESTING || self.inlined_ops > limits::INLINED_OPS {
            return Err(Diagnostic::limit("the program is too large or too deep with its calls inlined"));
        }
        self.bind(&block.arguments, arguments);
        if self.forms_clusters(region) {
            self.clusters(region)?;
        } else {
            block.ops.iter().try_for_each(|&op| self.op(op))?;
        }
        self.depth -= 1;
        self.all(&block.results)
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        let outer = self.context;
        self.enter_marks(id)?;
        let done = match op.kind.name() {
            _ if dialect::kernel_of(op).is_some() => self.plain(id),
            "tf.Const" => self.constant(id),
            "tf.NoOp" => Ok(()),
            "tf.While" | "tf.StatelessWhile" | "tf.WhileRegion" => self.while_loop(id),
            "tf.If" | "tf.StatelessIf" | "tf.IfRegion" => self.branches(id, OpKind::If),
            "tf.Case" | "tf.StatelessCase" | "tf.CaseRegion" => self.branches(id, OpKind::Case),
            "func.call" | "tf.StatefulPartitionedCall" | "tf.PartitionedCall" | "tf.LegacyCall" => self.call(id),
            "tf.XlaLaunch" | "tf.XlaLaunchV2" | "tf.TPUPartitionedCall" => self.call(id),
            "tf_device.launch" => self.launch(id),
            "tf_device.cluster" => self.ready_made_cluster(id),
            "tf_device.replicate" => self.replicate(id),
            "tf.TPUReplicateMetadata" => Err(self.misplaced_cluster(id)),
            "tf.TPUReplicatedInput" => self.replicated_input(id),
            "tf.TPUReplicatedOutput" => self.replicated_output(id),
            "tf.TPUCompilationResult" => self.compilation_result(id),
            "tf.VarHandleOp" => self.variable_handle(id),
            "tf_device.parallel_execute" => self.parallel_execute(id),
            "tf_device.cluster_func" => self.cluster_func(id, &[]),
            // They only say which program and replica a transfer belongs to.
            "tf._XlaCompileMlirPlaceholderProgramKey" | "tf._TPUDeviceOrdinalPlaceholder" => Ok(()),
            "tf.TPUOrdinalSelector" => Ok(()),
            "tf._XlaHostComputeMlir" | "tf.XlaHostCompute" => self.device_transfer(id, "send_key", "recv_key"),
            "tf.XlaSendToHost" | "tf.XlaRecvFromHost" => self.device_transfer(id, "key", "key"),
            "tf._XlaRecvAtHost" | "tf._XlaSendFromHost" => self.host_transfer(id, 1),
            "tf._XlaRecvAtHostV2" | "tf._XlaSendFromHostV2" => self.host_transfer(id, 2),
            _ => self.plain(id),
        };
        self.context = outer;
        done
    }

    /// Adds an op that stands for one of the source.
    fn push(
        &mut self,
        like: OpId,
        kind: OpKind,
        operands: &[ValueId],
        types: impl IntoIterator<Item = Type>,
        regions: &[RegionId],
    ) -> OpId {
        let op = self.module.new_op(kind, operands, types, regions, self.source[like].location);
        self.module[op].mark = self.context.marked.then_some(Side::Host);
        self.ops.push(op);
        op
    }

    /// Like `push`, with the same results as the source's op.
    fn replace(&mut self, id: OpId, kind: OpKind, operands: &[ValueId], regions: &[RegionId]) -> OpId {
        let source = self.source;
        let op = self.push(id, kind, operands, source[id].results.iter().map(|&r| source.ty(r).clone()), regions);
        self.bind_results(id, op);
        op
    }

    fn bind_results(&mut self, id: OpId, op: OpId) {
        for (old, &new) in self.source[id].results.iter().zip(&self.module[op].results) {
            self.values[old.index()] = Some(new);
        }
    }

    fn bind(&mut self, old: &[ValueId], new: &[ValueId]) {
        old.iter().zip(new).for_each(|(old, &new)| self.values[old.index()] = Some(new));
    }

    #[inline]
    fn value(&self, value: ValueId) -> Result<ValueId> {
        self.values[value.index()].ok_or_else(|| self.without_value(value))
    }

    #[cold]
    fn without_value(&self, value: ValueId) -> Diagnostic {
        match self.source.producer(value) {
            Some(op) if self.source[op].kind.name() == "tf.TPUReplicatedInput" => self
                .invalid(op, "has a value for each replica, but an op outside its cluster reads it")
                .help("read one of its operands there instead"),
            Some(op) => self.invalid(op, "gives a value that only transfers and launches can read"),
            None => Diagnostic::internal("an argument was read outside its region"),
        }
    }

    fn all(&self, values: &[ValueId]) -> Result<Values> {
        let mut all = Values::from_slice(values);
        for value in &mut all {
            *value = self.value(*value)?;
        }
        Ok(all)
    }

    /// Requires values of the new module to fit those that the source declares. In a loop only the elements must.
    fn require_fit(&self, op: OpId, what: &str, found: &[ValueId], declared: &[ValueId], shapes: bool) -> Result<()> {
        let fit = if shapes { types::compatible } else { types::same_element };
        let pairs = found.iter().zip(declared).map(|(&a, &b)| (self.module.ty(a), self.source.ty(b)));
        if found.len() == declared.len() && pairs.clone().all(|(a, b)| fit(a, b)) {
            return Ok(());
        }
        let (expected, found) = (self.source.types(declared), self.module.types(found));
        Err(self.invalid(op, &format!("has the wrong {what}: expected {expected:?}, found {found:?}")))
    }

    /// The function that an attribute names.
    fn callee(&self, op: OpId, attribute: &str) -> Result<&'s Function> {
        let name = dialect::attribute(&self.source[op], attribute).and_then(dialect::function_name);
        name.and_then(|name| self.source.function(name))
            .ok_or_else(|| self.invalid(op, &format!("needs a function in its attribute `{attribute}`")))
    }

    fn only_region(&self, op: OpId) -> Result<RegionId> {
        match self.source[op].regions[..] {
            [region] => Ok(region),
            _ => Err(self.invalid(op, "needs exactly one region")),
        }
    }

    fn key(&self, op: OpId, attribute: &str) -> Result<Symbol> {
        let key = dialect::text(&self.source[op], attribute).filter(|key| !key.is_empty());
        key.map(Symbol::from).ok_or_else(|| self.invalid(op, &format!("needs a key in its attribute `{attribute}`")))
    }

    /// The op's own attributes and properties, as one dictionary.
    fn settings(&self, op: OpId) -> Attributes {
        let op = &self.source[op];
        let mut settings = dialect::properties(op).cloned().unwrap_or_default();
        op.attributes.entries().iter().for_each(|(name, value)| settings.set(name, value.clone()));
        settings
    }

    fn invalid(&self, op: OpId, fault: &str) -> Diagnostic {
        Diagnostic::invalid(format!("`{}` {fault}", self.source[op].kind.name()))
            .at(self.source.place(op))
            .help("export the program again, and pass the text unchanged")
    }

    fn unsupported(&self, op: OpId, fault: &str) -> Diagnostic {
        Diagnostic::unsupported(format!("`{}` {fault}", self.source[op].kind.name())).at(self.source.place(op))
    }
}
