//! A tensor's sharding by the factors of one op's rule, and no longer by its dimensions.
//!
//! Reshaping 8 to 2 × 4 has two factors. If the 8 is cut by `x` of size 4, then the first factor is cut by the major
//! half of `x`, and the second by the minor half.

use num_integer::gcd;
use tandem_ir::op::{ShardingRule, Span};

use crate::spans::{self, Spans};
use crate::tiling::Tiling;

/// How one tensor cuts one factor.
#[derive(Clone, Debug, Default)]
pub(crate) struct FactorCut {
    pub spans: Spans,
    /// The rest of the dimension's axes, if they fit neither this factor nor, therefore, the next.
    pub overflow: Spans,
    pub is_open: bool,
    /// Only the last factor of a dimension can be padded, and so be cut by axes that do not divide it.
    pub is_last: bool,
}

pub(crate) struct ByFactor {
    /// `None` for a factor that the tensor lacks.
    pub cuts: Vec<Option<FactorCut>>,
    /// Its replicated and unreduced axes.
    pub reserved: Spans,
}

impl ByFactor {
    /// `tensor` is an index into the rule's tensors.
    pub fn new(rule: &ShardingRule, tensor: usize, tiling: Option<&Tiling>) -> Self {
        let mut cuts = vec![None; rule.factors.len()];
        for (dimension, factors) in rule.tensors[tensor].iter().enumerate() {
            let cut = tiling.map(|tiling| &tiling.dimensions[dimension]);
            let mut rest = cut.map(|cut| cut.spans.clone()).unwrap_or_default();
            let mut is_open = cut.is_none_or(|cut| cut.is_open);
            for (at, &factor) in factors.iter().enumerate() {
                let mut own = FactorCut { is_open, is_last: at + 1 == factors.len(), ..FactorCut::default() };
                if own.is_last {
                    own.spans = std::mem::take(&mut rest);
                } else {
                    own.take_from(&mut rest, rule.factors[factor].size);
                    is_open &= own.overflow.is_empty();
                }
                cuts[factor] = Some(own);
            }
        }
        let reserved = tiling.iter().flat_map(|tiling| tiling.replicated.iter().chain(&tiling.unreduced));
        Self { cuts, reserved: reserved.copied().collect() }
    }

    pub fn spans(&self, factor: usize) -> Option<&[Span]> {
        self.cuts[factor].as_ref().map(|cut| &cut.spans[..])
    }

    /// The axes of a dimension that has these factors.
    pub fn of_dimension(&self, rule: &ShardingRule, factors: &[usize]) -> Spans {
        let mut joined = Spans::new();
        for &factor in factors {
            let Some(cut) = &self.cuts[factor] else { break };
            cut.spans.iter().chain(&cut.overflow).for_each(|&span| spans::push(&mut joined, span));
            // A shard is one stretch of a dimension, so a factor can be cut only if those before it are used up.
            if !cut.overflow.is_empty() || Span::shards(&cut.spans) < rule.factors[factor].size {
                break;
            }
        }
        joined
    }
}

impl FactorCut {
    /// Takes major axes for as long as they divide the factor.
    fn take_from(&mut self, rest: &mut Spans, mut size: usize) {
        while let Some(next) = rest.first_mut() {
            let common = gcd(size, next.size);
            if common == 1 {
                break;
            }
            self.spans.push(spans::major_part(*next, common));
            size /= common;
            next.size /= common;
            if next.size == 1 {
                rest.remove(0);
            }
        }
        if size > 1 {
            self.overflow = std::mem::take(rest);
        }
    }
}
