//! Chooses the axes along which an op is computed, where its tensors disagree.
//!
//! The cut that most tensors already have wins, since the fewest then have to move. In a layer of FSDP,
//! `x[batch/d, in] @ w[in/d, out] -> y[batch/d, out]`, two tensors have `d` on the batch, so `w` is gathered. In its
//! gradient, both operands have `d` on the contracted batch, so the partial results are summed and scattered.

use std::cmp::Reverse;

use tandem_ir::op::{FactorRole, ShardingRule, Span};

use crate::factors::ByFactor;
use crate::spans::{self, Spans};

/// The axes of each factor. `sizes` has the number of elements of each tensor.
pub(super) fn choose(rule: &ShardingRule, tensors: &[ByFactor], sizes: &[usize]) -> Vec<Spans> {
    let mut candidates: Vec<(usize, &[Span])> = Vec::new();
    for factor in (0..rule.factors.len()).filter(|&it| rule.factors[it].role != FactorRole::NeedReplication) {
        // Results come first, and so win a tie.
        for own in tensors.iter().rev().filter_map(|tensor| tensor.spans(factor)) {
            for candidate in (1..=own.len()).map(|count| (factor, &own[..count])) {
                if !candidates.contains(&candidate) {
                    candidates.push(candidate);
                }
            }
        }
    }
    candidates.sort_by_cached_key(|&(factor, wanted)| {
        let has_it = |tensor: &usize| tensors[*tensor].spans(factor).is_some_and(|own| spans::is_prefix(wanted, own));
        let holders = || (0..tensors.len()).filter(has_it);
        let elements = holders().map(|tensor| sizes[tensor]).fold(0, usize::saturating_add);
        (Reverse(holders().count()), Reverse(elements), rule.factors[factor].role, Reverse(holders().next_back()))
    });

    let mut chosen = vec![Spans::new(); rule.factors.len()];
    for (factor, wanted) in candidates {
        let others = || chosen.iter().enumerate().filter(|&(other, _)| other != factor).map(|(_, taken)| taken);
        let free =
            spans::prefix_while(wanted, |span, _| others().try_fold(span, |it, taken| spans::clear_of(it, taken)));
        if spans::extends(&free, &chosen[factor]) {
            chosen[factor] = free;
        }
    }
    while let Some(factor) = strided(rule, &chosen) {
        chosen[factor].clear();
    }
    chosen
}

/// A factor that is cut although one before it, in some dimension, is not used up.
fn strided(rule: &ShardingRule, chosen: &[Spans]) -> Option<usize> {
    rule.tensors.iter().flatten().find_map(|factors| {
        let is_used_up = |factor: &&usize| Span::shards(&chosen[**factor]) >= rule.factors[**factor].size;
        factors.iter().skip_while(is_used_up).skip(1).copied().find(|&factor| !chosen[factor].is_empty())
    })
}
