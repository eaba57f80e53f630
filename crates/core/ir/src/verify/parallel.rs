//! Tokens, transfers, collectives and meshes.

use super::site::*;
use crate::op::{Collective, CollectiveKind, ManualComputation, Mesh, Sharding, ShardingOp, Transfer};
use crate::{DYNAMIC, ElementType, OpKind, Result, Shape, Type, ValueId};

impl Site<'_> {
    pub fn after_all(&self) -> Result<Inferred> {
        self.takes(if self.op.kind == OpKind::AfterAll { self.op.operands.len() } else { 0 }, 0)?;
        self.have_types("", "operands", &self.op.operands, &vec![Type::token(); self.op.operands.len()])?;
        Ok(Inferred::one("", Type::token()))
    }

    fn tensors_then_token(&self, values: &[ValueId]) -> Result<()> {
        let types = self.module.types(values);
        let holds =
            types.split_last().is_some_and(|(last, rest)| last.is_token() && rest.iter().all(|ty| ty.dims().is_some()));
        self.require("", holds, "tensors and then a token", &types)
    }

    pub fn send(&self, pairs: &[Vec<i64>]) -> Result<Inferred> {
        self.no_regions()?;
        self.tensors_then_token(&self.op.operands)?;
        self.pairs(pairs)?;
        Ok(Inferred::one("", Type::token()))
    }

    pub fn channel_send(&self, transfer: &Transfer) -> Result<Inferred> {
        const DEVICE_TO_DEVICE: i64 = 1;
        const DEVICE_TO_HOST: i64 = 2;
        let expected = if transfer.is_host_transfer { DEVICE_TO_HOST } else { DEVICE_TO_DEVICE };
        self.require(
            "C5",
            transfer.channel.kind == expected,
            &format!("a channel of type {expected}"),
            &transfer.channel.kind,
        )?;
        self.send(&transfer.source_target_pairs)
    }

    pub fn receive(&self, pairs: &[Vec<i64>]) -> Result<Inferred> {
        self.no_regions()?;
        self.have_types("", "operands", &self.op.operands, &[Type::token()])?;
        self.tensors_then_token(&self.op.results)?;
        self.pairs(pairs)?;
        Ok(self.as_declared())
    }

    pub fn process_id(&self) -> Result<Inferred> {
        self.takes(0, 0)?;
        Ok(Inferred::one("", Type::tensor(ElementType::U32, &[])))
    }

    fn ids(&self, constraint: &str, ids: &[i64]) -> Result<()> {
        ids.iter().try_for_each(|&id| {
            self.require(constraint, id >= 0, "process ids that are not negative", &id)?;
            self.within_replica_limit(id as usize + 1)
        })
    }

    fn pairs(&self, pairs: &[Vec<i64>]) -> Result<()> {
        pairs.iter().try_for_each(|pair| self.length("C1", "each of source_target_pairs", 2, pair.len()))?;
        for (constraint, name, column) in [("C2", "the sources", 0), ("C3", "the targets", 1)] {
            let ids: Vec<_> = pairs.iter().map(|pair| pair[column]).collect();
            self.unique(constraint, name, &[&ids])?;
            self.ids("C4", &ids)?;
        }
        Ok(())
    }

    fn groups(&self, op: &Collective) -> Result<()> {
        use CollectiveKind::*;
        let [on_repeats, on_range, on_channel] = match op.kind {
            Permute => return self.takes(1, 0).and_then(|()| self.pairs(&op.groups)),
            AllGather { .. } => ["C2", "C4", "C5"],
            AllReduce => ["C1", "C3", "C4"],
            AllToAll { .. } => ["C5", "C7", ""],
            Broadcast | Reduce => ["C1", "C2", ""],
            ReduceScatter { .. } => ["C3", "C5", "C6"],
        };
        let ids = op.groups.concat();
        self.unique(on_repeats, "replica_groups", &[&ids])?;
        self.ids(on_range, &ids)?;
        if !matches!(op.kind, Broadcast | Reduce) {
            self.require(on_range, ids.iter().all(|&id| (id as usize) < ids.len()), "every id from 0 up", &op.groups)?;
        }
        if !matches!(op.kind, AllReduce | Broadcast | Reduce) {
            let are_even = op.groups.iter().all(|group| group.len() == op.groups[0].len());
            self.require("", are_even, "groups of one size", &op.groups)?;
        }
        let has_channel = op.channel.is_some_and(|channel| channel.handle > 0);
        self.require(on_channel, has_channel || !op.use_global_device_ids, "a channel above 0", &op.channel)
    }

    pub fn collective(&self, op: &Collective) -> Result<Inferred> {
        use CollectiveKind::*;
        self.groups(op)?;
        let mut operands = self.all_operands()?;
        self.takes(operands.len(), usize::from(matches!(op.kind, AllReduce | Reduce | ReduceScatter { .. })))?;
        if self.op.attributes.get("has_dynamic_root").and_then(|flag| flag.as_bool()) == Some(true) {
            self.sizes_operand("", operands.len() - 1, operands.len() - 1)?;
            operands.pop();
        }
        // With a channel but without global ids, a group also spans the partitions, whose number is not known here.
        let spans_partitions = op.channel.is_some_and(|channel| channel.handle > 0) && !op.use_global_device_ids;
        let group = op.groups.first().map(Vec::len).filter(|&size| size > 0);
        let (mut types, mut constraint) = (Vec::new(), "");
        for operand in operands {
            let (mut dims, mut element) = (Shape::from_slice(operand.dims), operand);
            match op.kind {
                AllGather { dimension } => {
                    self.below("C1", "all_gather_dim", &[dimension], dims.len())?;
                    let group = group.filter(|_| !spans_partitions);
                    dims[dimension] =
                        group.map_or(DYNAMIC, |count| map_size(dims[dimension], |size| size * count as i128));
                    constraint = "C6";
                }
                AllToAll { split_dimension, concat_dimension, split_count } => {
                    self.below("C1", "split_dimension", &[split_dimension], dims.len())?;
                    self.below("C3", "concat_dimension", &[concat_dimension], dims.len())?;
                    self.steps(["", "C4"], "split_count", &[split_count], 1)?;
                    self.equal("C8", "the size of each group", split_count, group.unwrap_or(DYNAMIC))?;
                    dims[split_dimension] =
                        self.divided("C2", "the split dimension", dims[split_dimension], split_count)?;
                    dims[concat_dimension] = map_size(dims[concat_dimension], |size| size * split_count as i128);
                    constraint = "C9";
                }
                ReduceScatter { dimension } => {
                    self.below("C2", "scatter_dimension", &[dimension], dims.len())?;
                    dims[dimension] = match group.filter(|_| !spans_partitions) {
                        Some(count) => self.divided("C1", "the scattered dimension", dims[dimension], count)?,
                        None => DYNAMIC,
                    };
                    (element, constraint) = (self.combiner("C7", 0, &[operand])?[0], "C8, C9");
                }
                AllReduce => (element, constraint) = (self.combiner("C5", 0, &[operand])?[0], "C6, C7"),
                Reduce => (element, constraint) = (self.combiner("C4", 0, &[operand])?[0], "C3"),
                Broadcast => constraint = "C3",
                Permute => constraint = "C5",
            }
            types.push(element.with_dims(&dims));
        }
        Ok(Inferred { constraint, types })
    }

    pub fn mesh(&self, mesh: &Mesh) -> Result<Inferred> {
        self.takes(0, 0)?;
        let (names, sizes): (Vec<_>, Vec<_>) = mesh.axes.iter().map(|(name, size)| (&**name, *size)).unzip();
        self.unique("", "the axes", &[&names])?;
        self.steps([""; 2], "the sizes of the axes", &sizes, sizes.len())?;
        let count = mesh.devices();
        self.within_replica_limit(count)?;
        if !mesh.device_ids.is_empty() {
            self.length("", "device_ids", count, mesh.device_ids.len())?;
        }
        self.unique("", "device_ids", &[&mesh.device_ids])?;
        self.ids("", &mesh.device_ids)?;
        Ok(Inferred::nothing())
    }

    pub fn sharding_op(&self, op: &ShardingOp) -> Result<Inferred> {
        self.takes(1, 0)?;
        let ty = self.module.ty(self.op.operands[0]);
        if let Some(sharding) = op.sharding() {
            sharding.check(self.module, ty).map_err(|problem| self.violates("", problem))?;
        }
        Ok(if matches!(op, ShardingOp::Group(_)) { Inferred::nothing() } else { Inferred::one("", ty.clone()) })
    }

    /// Into how many shards the manual axes cut each dimension.
    fn shards(&self, manual: &ManualComputation, sharding: &Sharding, ty: &Type) -> Result<Shape> {
        let mesh = sharding.check(self.module, ty).map_err(|problem| self.violates("", problem))?;
        self.length("", "a sharding", ty.dims().map_or(0, <[_]>::len), sharding.dimensions.len())?;
        for axis in &manual.manual_axes {
            self.require("", mesh.axis(axis).is_some(), "an axis of the mesh", axis)?;
        }
        for axes in sharding.dimensions.iter().map(|dimension| &dimension.axes) {
            let manual_ones_lead = manual.manual(axes).zip(axes).all(|(manual, axis)| manual == axis);
            self.require("", manual_ones_lead, "the manual axes of a dimension before its free ones", axes)?;
        }
        Ok(sharding.dimensions.iter().map(|dimension| manual.shards(mesh, dimension)).collect())
    }

    pub fn manual_computation(&self, manual: &ManualComputation) -> Result<Inferred> {
        self.takes(manual.in_shardings.len(), 1)?;
        let body = &self.module[self.op.regions[0]];
        self.length("", "out_shardings", body.results.len(), manual.out_shardings.len())?;
        self.unique("", "manual_axes", &[&manual.manual_axes.iter().map(|axis| &**axis).collect::<Vec<_>>()])?;
        let mut all = manual.in_shardings.iter().chain(&manual.out_shardings).map(|sharding| &sharding.mesh);
        let first = all.next();
        all.try_for_each(|mesh| self.require("", Some(mesh) == first, "one mesh for every sharding", mesh))?;
        let whole = |values: &[ValueId], shardings: &[Sharding]| -> Result<Vec<Type>> {
            let types = self.module.types(values).into_iter().zip(shardings).map(|(ty, sharding)| {
                let shards = self.shards(manual, sharding, &ty)?;
                let (Some(shard), Some(dims)) = (ty.as_tensor(), ty.dims()) else { return Ok(ty) };
                let dims = dims.iter().zip(shards).map(|(&size, count)| map_size(size, |size| size * count as i128));
                Ok(tensor(&shard.scalar, &dims.collect::<Shape>()))
            });
            types.collect()
        };
        self.length("", "in_shardings", body.arguments.len(), manual.in_shardings.len())?;
        self.have_types("", "operands", &self.op.operands, &whole(&body.arguments, &manual.in_shardings)?)?;
        Ok(Inferred { constraint: "", types: whole(&body.results, &manual.out_shardings)? })
    }
}
