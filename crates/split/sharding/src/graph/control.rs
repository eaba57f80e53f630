//! The nodes and links of loops, branches, calls and manual computations.

use tandem_ir::op::{ManualComputation, Sharding, ShardingRule, Span};
use tandem_ir::{Function, OpId, OpKind, Result, ValueId};

use super::build::{Builder, Scope};
use super::{Direction, NodeId, Source, Twin};
use crate::spans::Spans;
use crate::tiling::Tiling;

impl Builder<'_> {
    /// Says whether the op was one of those.
    pub fn control_flow(&mut self, id: OpId) -> Result<bool> {
        let op = &self.module[id];
        match (&op.kind, op.kind.callee().and_then(|name| self.module.function(name))) {
            (OpKind::While, _) => self.while_loop(id),
            (OpKind::If | OpKind::Case, _) => self.branches(id),
            (OpKind::OptimizationBarrier, _) => self.barrier(id),
            (OpKind::Cluster { .. }, _) => self.cluster(id),
            (OpKind::Replicate { .. }, _) => self.replicate(id),
            (OpKind::ManualComputation(manual), _) => self.manual_computation(id, manual),
            (_, Some(callee)) if op.attributes.get(ShardingRule::ATTRIBUTE).is_some() => self.call_by_rule(id, callee),
            (_, Some(callee)) => self.call(id, callee),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    /// Makes and binds them.
    fn result_nodes(&mut self, id: OpId) -> Result<Vec<NodeId>> {
        let mut nodes = Vec::new();
        for (&result, tiling) in self.module[id].results.iter().zip(self.stated_for_results(id)?) {
            let node = self.node(result, tiling);
            self.define(result, node);
            nodes.push(node);
        }
        Ok(nodes)
    }

    /// State has one sharding: in the condition, in the body and after the loop.
    fn while_loop(&mut self, id: OpId) -> Result<()> {
        let op = &self.module[id];
        let (initial, state) = (self.read(&op.operands)?, self.result_nodes(id)?);
        for &region in &op.regions {
            for (&argument, &node) in self.module[region].arguments.iter().zip(&state) {
                let has_its_type = self.module.ty(argument) == &self.graph.nodes[node].ty;
                let node = if has_its_type { node } else { self.node(argument, None) };
                self.define(argument, node);
            }
        }
        self.region(op.regions[0])?;
        let next = self.region(op.regions[1])?;
        for (index, node) in state.into_iter().enumerate() {
            let returned = Source::Returned(op.regions[1], index);
            self.edge(&[(initial[index], Source::Operand(id, index)), (next[index], returned)], node);
        }
        Ok(())
    }

    fn branches(&mut self, id: OpId) -> Result<()> {
        let op = &self.module[id];
        self.read(&op.operands)?;
        let returned = op.regions.iter().map(|&branch| self.region(branch)).collect::<Result<Vec<_>>>()?;
        for (index, node) in self.result_nodes(id)?.into_iter().enumerate() {
            let branches = returned.iter().zip(&op.regions);
            let sources: Vec<_> = branches.map(|(slots, &it)| (slots[index], Source::Returned(it, index))).collect();
            self.edge(&sources, node);
        }
        Ok(())
    }

    fn barrier(&mut self, id: OpId) -> Result<()> {
        let operands = self.read(&self.module[id].operands)?;
        for (index, node) in self.result_nodes(id)?.into_iter().enumerate() {
            self.edge(&[(operands[index], Source::Operand(id, index))], node);
        }
        Ok(())
    }

    /// A cluster is only a bracket around some ops.
    fn cluster(&mut self, id: OpId) -> Result<()> {
        let op = &self.module[id];
        let body = &self.module[op.regions[0]];
        self.alias(&body.arguments, &op.operands)?;
        self.ops(op.regions[0])?;
        self.alias(&op.results, &body.results)
    }

    fn alias(&mut self, names: &[ValueId], values: &[ValueId]) -> Result<()> {
        for (&name, &value) in names.iter().zip(values) {
            let slot = self.slot(value)?;
            self.bind(name, slot);
        }
        Ok(())
    }

    /// Each replica has tensors of its own, so nothing passes in or out.
    fn replicate(&mut self, id: OpId) -> Result<()> {
        let body = self.module[id].regions[0];
        for &argument in &self.module[body].arguments {
            let node = self.node(argument, None);
            self.define(argument, node);
        }
        self.region(body)?;
        self.result_nodes(id).map(drop)
    }

    fn call(&mut self, id: OpId, callee: &Function) -> Result<()> {
        let op = &self.module[id];
        self.enter(id, callee, Direction::BOTH)?;
        let returned = self.region(callee.body)?;
        for (index, (&result, on_call)) in op.results.iter().zip(self.stated_for_results(id)?).enumerate() {
            let on_callee = self.stated_for_port(callee, &callee.result_attributes, index, result)?;
            let node = self.node(result, on_call.or(on_callee));
            self.edge(&[(returned[index], Source::Returned(callee.body, index))], node);
            self.define(result, node);
        }
        Ok(())
    }

    /// The rule alone relates the operands and the results. The callee follows them, and has no say.
    fn call_by_rule(&mut self, id: OpId, callee: &Function) -> Result<()> {
        let results = self.plain_op(id)?;
        self.enter(id, callee, Direction::FORWARD)?;
        let returned = self.region(callee.body)?;
        for (index, (&result, node)) in self.module[id].results.iter().zip(results).enumerate() {
            let link = self.edge(&[(returned[index], Source::Returned(callee.body, index))], node);
            self.graph.links[link].allowed = Direction::BACKWARD;
            self.define(result, node);
        }
        Ok(())
    }

    fn enter(&mut self, id: OpId, callee: &Function, allowed: Direction) -> Result<()> {
        let operands = self.read(&self.module[id].operands)?;
        for (index, &argument) in self.module[callee.body].arguments.iter().enumerate() {
            let tiling = self.stated_for_port(callee, &callee.argument_attributes, index, argument)?;
            let node = self.node(argument, tiling);
            let link = self.edge(&[(operands[index], Source::Operand(id, index))], node);
            self.graph.links[link].allowed = allowed;
            self.define(argument, node);
        }
        Ok(())
    }

    fn manual_computation(&mut self, id: OpId, manual: &ManualComputation) -> Result<()> {
        let op = &self.module[id];
        let (region, outside) = (op.regions[0], self.scope);
        let mesh = self.module.mesh_of(manual);
        let spans: Spans = manual.manual_axes.iter().filter_map(|axis| mesh?.axis(axis)).collect();
        let instances = outside.instances.saturating_mul(Span::shards(&spans));
        let inside = Scope { mesh: mesh.map(|mesh| self.graph.meshes.id(mesh)), instances };

        let operands = self.read(&op.operands)?;
        for (index, &argument) in self.module[region].arguments.iter().enumerate() {
            let values = [op.operands[index], argument];
            let [outer, inner] = self.twins(id, &manual.in_shardings[index], &spans, values, instances)?;
            let link = self.edge(&[(operands[index], Source::Operand(id, index))], outer);
            self.constraints.push(link);
            self.define(argument, inner);
        }
        self.scope = inside;
        let returned = self.region(region)?;
        self.scope = outside;
        for (index, &result) in op.results.iter().enumerate() {
            let values = [result, self.module[region].results[index]];
            let [outer, inner] = self.twins(id, &manual.out_shardings[index], &spans, values, instances)?;
            self.edge(&[(returned[index], Source::Returned(region, index))], inner);
            self.define(result, outer);
        }
        Ok(())
    }

    /// The nodes of a whole value outside a manual computation, and of its shard inside.
    fn twins(
        &mut self,
        id: OpId,
        sharding: &Sharding,
        manual: &[Span],
        [whole, shard]: [ValueId; 2],
        instances: usize,
    ) -> Result<[NodeId; 2]> {
        let is_manual = |span: &Span| manual.iter().any(|manual| manual.axis == span.axis);
        let mut outer = self.resolve(sharding, whole, self.module[id].location)?;
        outer.dimensions.iter_mut().for_each(|cut| cut.priority = 0);

        let mut inner: Tiling = outer.clone();
        let lists = inner.dimensions.iter_mut().map(|cut| &mut cut.spans);
        lists.chain([&mut inner.replicated, &mut inner.unreduced]).for_each(|spans| spans.retain(|it| !is_manual(it)));

        let leading: Vec<Spans> =
            outer.dimensions.iter().map(|cut| cut.spans.iter().copied().filter(is_manual).collect()).collect();
        // A manual axis that cuts nothing here is not free for propagation either.
        let is_unused = |span: &&Span| span.size > 1 && !leading.iter().flatten().any(|used| used == *span);
        outer.replicated.extend(manual.iter().filter(is_unused).copied());

        let (outer, inner) = (self.node(whole, Some(outer)), self.node(shard, Some(inner)));
        self.graph.nodes[outer].twin = Some(Twin { node: inner, manual: vec![Spans::new(); leading.len()] });
        self.graph.nodes[inner].twin = Some(Twin { node: outer, manual: leading });
        self.graph.nodes[inner].instances = instances;
        Ok([outer, inner])
    }
}
