//! One link, applied once: finds the axes that each factor wants, and gives each tensor as many of them as it can take.

use std::cmp::Reverse;

use num_integer::gcd;
use tandem_ir::op::{Factor, ShardingRule, Span};

use crate::factors::{ByFactor, FactorCut};
use crate::graph::{Class, Direction, Graph, Link, NodeId};
use crate::spans::{self, Spans};
use crate::tiling::{Tiling, rank};

/// The nodes that get more axes, with their new shardings.
pub(super) fn grown(graph: &Graph, link: &Link, direction: impl Fn(&Factor) -> Direction) -> Vec<(NodeId, Tiling)> {
    let rule = &*link.rule;
    let known = || link.nodes.iter().filter_map(|&node| graph.tiling(node));
    let is_open = |&node: &NodeId| match graph.tiling(node) {
        Some(tiling) => tiling.dimensions.iter().any(|cut| cut.is_open),
        None => rank(&graph.nodes[node].ty) > 0,
    };
    let may_grow = known().any(|tiling| tiling.shards() > 1)
        && link.nodes.iter().any(is_open)
        && rule.factors.iter().any(|factor| direction(factor) != Direction::NONE);
    let Some(mesh) = graph.meshes.common(known()).filter(|_| may_grow) else { return Vec::new() };

    let by_factor = |(tensor, &node): (usize, &NodeId)| ByFactor::new(rule, tensor, graph.tiling(node));
    let mut step = Step { rule, tensors: link.nodes.iter().enumerate().map(by_factor).collect() };
    let changed = step.run(&direction, link.class == Class::Elementwise);

    let rebuilt = |tensor: usize| {
        let node = link.nodes[tensor];
        let mut tiling = graph.tiling(node).cloned().unwrap_or_else(|| Tiling::open(mesh, rule.tensors[tensor].len()));
        tiling.mesh = mesh;
        for (cut, factors) in tiling.dimensions.iter_mut().zip(&rule.tensors[tensor]) {
            cut.spans = step.tensors[tensor].of_dimension(rule, factors);
        }
        (node, tiling)
    };
    (0..changed.len()).filter(|&tensor| changed[tensor]).map(rebuilt).collect()
}

struct Step<'a> {
    rule: &'a ShardingRule,
    tensors: Vec<ByFactor>,
}

impl Step<'_> {
    /// Says for each tensor whether it changed.
    fn run(&mut self, direction: &dyn Fn(&Factor) -> Direction, is_elementwise: bool) -> Vec<bool> {
        let factors = self.rule.factors.iter().enumerate();
        let mut wishes: Vec<_> = factors.map(|(index, factor)| (index, self.wish(index, direction(factor)))).collect();
        wishes.retain(|(_, wanted)| !wanted.is_empty());
        // Two factors may want the same axis. The one from the larger tensor gets it, so that less has to move.
        wishes.sort_by_cached_key(|(factor, wanted)| {
            let (size, tensor) = self.largest_source(*factor, wanted);
            (Reverse(size), Reverse(if is_elementwise { Span::shards(wanted) } else { 0 }), tensor)
        });

        let (operands, count) = (self.rule.operand_count, self.tensors.len());
        let mut changed = vec![false; count];
        for tensor in (operands..count).chain(0..operands) {
            for (factor, wanted) in &wishes {
                let mut offer = self.acceptable(tensor, *factor, wanted);
                // There is no gain in cutting an operand more finely than the result will be.
                let results = self.tensors[operands..].iter().filter(|_| is_elementwise && tensor < operands);
                for coarser in results.filter_map(|result| result.spans(*factor)) {
                    if spans::extends(&offer, coarser) {
                        offer = coarser.into();
                    }
                }
                if let Some(cut) = &mut self.tensors[tensor].cuts[*factor]
                    && spans::extends(&offer, &cut.spans)
                {
                    (cut.spans, changed[tensor]) = (offer, true);
                }
            }
        }
        changed
    }

    /// The most axes that agree with how every tensor already cuts a factor. Only the tensors that propagation comes
    /// from can add any.
    fn wish(&self, factor: usize, direction: Direction) -> Spans {
        let (operands, results) = self.tensors.split_at(self.rule.operand_count);
        let sides = match direction {
            Direction::NONE => return Spans::new(),
            Direction::BACKWARD => [(results, true), (operands, false)],
            _ => [(operands, true), (results, direction.backward)],
        };
        let (mut wanted, mut has_conflict) = (Spans::new(), false);
        for (tensors, may_add) in sides {
            for own in tensors.iter().filter_map(|tensor| tensor.spans(factor)) {
                if spans::is_prefix(&wanted, own) {
                    if may_add && !has_conflict {
                        wanted = own.into();
                    }
                } else if !spans::is_prefix(own, &wanted) {
                    (wanted, has_conflict) = (spans::common_prefix(&wanted, own), true);
                }
            }
        }
        wanted
    }

    /// The size and the index of the largest tensor that already has these axes.
    fn largest_source(&self, factor: usize, wanted: &[Span]) -> (usize, usize) {
        let has_them =
            |tensor: &usize| self.tensors[*tensor].spans(factor).is_some_and(|it| spans::is_prefix(wanted, it));
        let size = |tensor: usize| {
            let factors = self.rule.tensors[tensor].iter().flatten();
            factors.fold(1, |size: usize, &factor| size.saturating_mul(self.rule.factors[factor].size))
        };
        let sources = (0..self.tensors.len()).rev().filter(has_them).map(|tensor| (size(tensor), tensor));
        sources.max_by_key(|&(size, _)| size).unwrap_or_default()
    }

    /// As much of the wanted axes as one tensor can take along a factor.
    fn acceptable(&self, tensor: usize, factor: usize, wanted: &[Span]) -> Spans {
        let tensor = &self.tensors[tensor];
        let Some(own) = &tensor.cuts[factor] else { return Spans::new() };
        let others = || tensor.cuts.iter().enumerate().filter(|&(other, _)| other != factor).flat_map(|(_, cut)| cut);
        spans::prefix_while(wanted, |span, shards| {
            let span = spans::clear_of(span, &tensor.reserved)?;
            let span = fitting_part(own, self.rule.factors[factor].size, span, shards)?;
            others()
                .try_fold(span, |span, other| spans::clear_of(spans::clear_of(span, &other.overflow)?, &other.spans))
        })
    }
}

/// The part of a span that can cut a factor of this size, after the factor has been cut into `shards`.
fn fitting_part(cut: &FactorCut, size: usize, span: Span, shards: usize) -> Option<Span> {
    let can_grow = cut.is_open && cut.overflow.is_empty();
    if cut.spans.iter().any(|&own| spans::contains(own, span)) || (can_grow && cut.is_last) {
        return Some(span);
    }
    let common = if size.is_multiple_of(shards) { gcd(size / shards, span.size) } else { 1 };
    if can_grow && common > 1 {
        return Some(spans::major_part(span, common));
    }
    cut.spans.last().copied().filter(|&last| spans::begins(last, span))
}
