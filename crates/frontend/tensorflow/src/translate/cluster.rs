//! Device programs and their replicas: marked ops, ready-made clusters, and functions that must be compiled.

use tandem_ir::{
    Attribute, Attributes, Diagnostic, EntityRef, Function, Location, OpId, OpKind, RegionId, Result, Symbol, ValueId,
    Values, limits,
};

use super::schedule::{self, Group, METADATA, Step};
use super::{Context, Translator};
use crate::dialect::{self, dictionary, types};

pub const MUST_COMPILE: &str = "tf._XlaMustCompile";

impl Translator<'_> {
    pub(super) fn can_start_cluster(&self) -> bool {
        !self.context.in_cluster && self.half.is_none() && self.context.applied_by.is_none()
    }

    pub(super) fn must_compile(&self, function: &Function) -> bool {
        self.can_start_cluster() && function.attributes.get(MUST_COMPILE).and_then(Attribute::as_bool) == Some(true)
    }

    /// Why a cluster cannot start at this op.
    pub(super) fn misplaced_cluster(&self, id: OpId) -> Diagnostic {
        match self.context.applied_by {
            _ if self.context.in_cluster => self
                .unsupported(id, "starts a cluster inside another cluster")
                .help("call the inner function directly, without tpu.rewrite or tpu.replicate"),
            Some(owner) => self
                .unsupported(id, "starts a cluster in a function that another op applies")
                .label(self.source.place(owner), "applied here")
                .help("split that function by itself, with `ReadOptions::entry`"),
            None if self.half.is_some() => self
                .unsupported(id, "starts a cluster that is not split, in a module where others are")
                .help("give tandem the program as it was before any pass of TensorFlow's bridge"),
            None => self.invalid(id, "does not name its cluster in `_tpu_replicate` or `_replication_info`"),
        }
    }

    /// The cluster that an op is a member of. Clusters share constants, and the marks on some ops only name one.
    pub(super) fn membership(&mut self, op: OpId) -> Option<Symbol> {
        let op = &self.source[op];
        let name = self.marks.get(&op.attributes).cluster.as_ref()?;
        let is_member = match op.kind.name() {
            "tf.Const" | "tf.VarHandleOp" | "tf.TPUCompilationResult" => false,
            "tf.TPUReplicatedInput" | "tf.TPUReplicatedOutput" => false,
            other => !other.starts_with("tf_device."),
        };
        is_member.then(|| name.clone())
    }

    pub(super) fn forms_clusters(&mut self, region: RegionId) -> bool {
        self.can_start_cluster() && self.source[region].ops.iter().any(|&op| self.membership(op).is_some())
    }

    /// Translates a block in which ops carry cluster marks.
    pub(super) fn clusters(&mut self, region: RegionId) -> Result<()> {
        let clusters = self.source[region].ops.iter().map(|&op| self.membership(op)).collect();
        schedule::schedule(self.source, region, clusters)?.into_iter().try_for_each(|step| match step {
            Step::Op(op) => self.op(op),
            Step::Cluster(group) => self.marked_cluster(&group),
        })
    }

    fn marked_cluster(&mut self, group: &Group) -> Result<()> {
        let (source, head) = (self.source, group.metadata.unwrap_or(group.first));
        let mut settings = group.metadata.map(|op| self.settings(op)).unwrap_or_default();
        settings.remove("_tpu_replicate");
        settings.set("_replication_info", Attribute::string(&group.name));
        let count = settings.remove("num_replicas").map_or(Some(1), |count| count.as_integer());
        let replicas = self.replica_count(head, count)?;
        if group.metadata.is_none()
            && group.members.iter().all(|&op| dialect::flag(&source[op], "_XlaMustCompile") == Some(true))
        {
            settings.set("allow_soft_placement", Attribute::Bool(true));
        }

        let (mut operands, mut replicated) = (Values::new(), Values::new());
        for input in group.inputs.iter().copied() {
            let (given, is_packed) = (source[input].operands.len(), dialect::flag(&source[input], "is_packed"));
            let expected = if is_packed == Some(true) { 1 } else { replicas };
            if given != expected {
                return Err(self
                    .wrong_count(input, "operands", expected, given)
                    .label(source.place(head), "the cluster"));
            }
            if given > 1 {
                operands.extend(self.all(&source[input].operands)?);
                replicated.push(source[input].results[0]);
            }
        }
        let run = |this: &mut Self| {
            this.cluster(source[head].location, settings, |this| {
                group.members.iter().try_for_each(|&op| this.op(op))?;
                this.all(&group.escaping)
            })
        };
        let results = if replicas == 1 {
            run(self)?
        } else {
            let types = operands.iter().step_by(replicas).zip(&replicated).map(|(&first, &declared)| {
                let first = self.module.ty(first);
                if types::is_resource(first) { first } else { source.ty(declared) }.clone()
            });
            let body = self.region(types.collect(), |this, own| {
                this.bind(&replicated, own);
                run(this)
            })?;
            replicated.iter().for_each(|value| self.values[value.index()] = None);
            self.push_replicate(head, replicas, &operands, body)
        };
        for (&value, each) in group.escaping.iter().zip(results.chunks(replicas)) {
            self.bind(&[value], each);
            self.per_replica.insert(value, each.into());
        }
        Ok(())
    }

    /// Adds a cluster whose ops `fill` writes, and gives what stands for their results outside it.
    fn cluster(
        &mut self,
        location: Location,
        settings: Attributes,
        fill: impl FnOnce(&mut Self) -> Result<Values>,
    ) -> Result<Values> {
        let soft_placement = settings.get("allow_soft_placement").and_then(Attribute::as_bool) == Some(true);
        let several_cores = settings.get("num_cores_per_replica").and_then(Attribute::as_integer) > Some(1);
        let inside = Context { in_cluster: true, soft_placement, several_cores, ..Context::default() };
        let (outside, first_own) = (std::mem::replace(&mut self.context, inside), self.module.value_count());
        let body = self.region(Vec::new(), |this, _| fill(this))?;
        self.context = outside;

        let op = self.module.new_op(OpKind::Cluster { soft_placement }, &[], [], &[body], location);
        self.module[op].attributes = settings;
        self.ops.push(op);
        let mut results = Values::from_vec(std::mem::take(&mut self.module[body].results));
        for value in &mut results {
            if value.index() >= first_own && !self.is_hoisted(*value) {
                self.module[body].results.push(*value);
                *value = self.module.add_result(op, self.module.ty(*value).clone());
            }
        }
        Ok(results)
    }

    /// Constants and the handles of named variables stand at the start of the function, wherever they were written.
    fn is_hoisted(&self, value: ValueId) -> bool {
        let is_handle = || self.handles.values().any(|&handle| self.module.producer(value) == Some(handle));
        self.module.constant(value).is_some() || (types::is_resource(self.module.ty(value)) && is_handle())
    }

    /// `jit_compile` records no marks, so whatever XLA cannot run has to move by itself.
    pub(super) fn compiled(
        &mut self,
        location: Location,
        fill: impl FnOnce(&mut Self) -> Result<Values>,
    ) -> Result<Values> {
        self.cluster(location, dictionary([("allow_soft_placement", Attribute::Bool(true))]), fill)
    }

    pub(super) fn ready_made_cluster(&mut self, id: OpId) -> Result<()> {
        if !self.can_start_cluster() {
            return Err(self.misplaced_cluster(id));
        }
        let (op, body) = (&self.source[id], self.only_region(id)?);
        let mut settings = self.settings(id);
        if let Some(name) = settings.remove("_tpu_replicate") {
            settings.set("_replication_info", name);
        }
        let results = self.cluster(op.location, settings, |this| {
            this.inline_call(id, body, &[])?;
            this.all(&op.results)
        })?;
        self.bind(&op.results, &results);
        Ok(())
    }

    /// `tf_device.replicate` takes `n` operands for each of its first arguments, then one for each packed argument.
    pub(super) fn replicate(&mut self, id: OpId) -> Result<()> {
        let source = self.source;
        let (op, block) = (&source[id], self.only_region(id)?);
        if self.context.in_cluster {
            return Err(self.misplaced_cluster(id));
        }
        let (replicas, declared) = (self.replica_count(id, dialect::integer(op, "n"))?, &source[block].arguments);
        let operands = self.all(&op.operands)?;
        let own = operands.len().saturating_sub(declared.len()) / (replicas - 1).max(1);
        if own > declared.len() || operands.len() != own * replicas + declared.len() - own {
            return Err(self.invalid(id, &format!("needs {replicas} operands for each argument that is not packed")));
        }
        let (replicated, packed) = operands.split_at(own * replicas);
        let body =
            self.region(source.types(&declared[..own]), |this, own| this.inline(block, &[own, packed].concat()))?;
        let results = self.push_replicate(id, replicas, replicated, body);
        self.require_fit(id, "results", &results, &op.results, true)?;
        self.bind(&op.results, &results);
        Ok(())
    }

    fn push_replicate(&mut self, like: OpId, replicas: usize, operands: &[ValueId], body: RegionId) -> Values {
        let types = self.module.types(&self.module[body].results);
        let types = types.into_iter().flat_map(|ty| std::iter::repeat_n(ty, replicas));
        let op = self.push(like, OpKind::Replicate { replicas }, operands, types, &[body]);
        self.module[op].results.clone()
    }

    fn replica_count(&self, id: OpId, count: Option<i64>) -> Result<usize> {
        match count.and_then(|count| usize::try_from(count).ok()) {
            None | Some(0) => Err(self.invalid(id, "needs a number of replicas above 0")),
            Some(count @ ..=limits::REPLICAS) => Ok(count),
            Some(count) => {
                Err(Diagnostic::limit(format!("{count} replicas are over the limit of {}", limits::REPLICAS))
                    .at(self.source.place(id))
                    .help("use fewer replicas"))
            }
        }
    }

    /// With several operands it has a value only inside a cluster.
    pub(super) fn replicated_input(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        for &operand in &op.operands {
            self.require_fit(id, "operand", &[self.value(operand)?], &op.results, true)?;
        }
        if let [operand] = op.operands[..] {
            self.bind(&op.results, &[self.value(operand)?]);
        }
        Ok(())
    }

    pub(super) fn replicated_output(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        let [operand] = op.operands[..] else { return Err(self.invalid(id, "needs exactly one operand")) };
        let each = match self.per_replica.get(&operand) {
            Some(each) if each.len() == op.results.len() => each.clone(),
            Some(each) => return Err(self.wrong_count(id, "results", each.len(), op.results.len())),
            None => Values::from_elem(self.value(operand)?, op.results.len()),
        };
        self.require_fit(id, "results", &each, &op.results, true)?;
        self.bind(&op.results, &each);
        Ok(())
    }

    fn wrong_count(&self, id: OpId, what: &str, expected: usize, found: usize) -> Diagnostic {
        self.invalid(id, &format!("has the wrong number of {what}: expected {expected}, found {found}"))
            .note(format!("it needs one for each of the `num_replicas` in its cluster's `{METADATA}`"))
    }
}
