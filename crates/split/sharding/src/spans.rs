//! Lists of axes, major first. Any axis may be taken in part, so `x` of size 4 has the prefix `x:(1)2`.

use smallvec::SmallVec;
use tandem_ir::op::Span;

pub(crate) type Spans = SmallVec<[Span; 2]>;

/// The major part of a span that has this size.
pub(crate) fn major_part(span: Span, size: usize) -> Span {
    Span { size, stride: span.extent() / size, ..span }
}

/// Whether `part` is `whole`, or a major part of it.
pub(crate) fn begins(part: Span, whole: Span) -> bool {
    part.axis == whole.axis && part.extent() == whole.extent() && whole.size.is_multiple_of(part.size)
}

pub(crate) fn contains(whole: Span, part: Span) -> bool {
    whole.axis == part.axis && whole.stride <= part.stride && part.extent() <= whole.extent()
}

/// The largest major part of a span that can be used beside all of `others`.
pub(crate) fn clear_of(span: Span, others: &[Span]) -> Option<Span> {
    others.iter().try_fold(span, |span, &other| {
        if !span.aligns_with(other) {
            None
        } else if span.overlaps(other) {
            (span.extent() > other.extent()).then(|| major_part(span, span.extent() / other.extent()))
        } else {
            Some(span)
        }
    })
}

/// Joins neighbouring parts of one axis, so that equal shardings have equal lists.
pub(crate) fn push(spans: &mut Spans, minor: Span) {
    match spans.last_mut() {
        Some(last) if last.axis == minor.axis && last.stride == minor.extent() => {
            *last = Span { size: last.size * minor.size, ..minor };
        }
        _ => spans.push(minor),
    }
}

/// The longest prefix that `keep` allows. It is given each span, and how many shards those before it make.
pub(crate) fn prefix_while(spans: &[Span], mut keep: impl FnMut(Span, usize) -> Option<Span>) -> Spans {
    let mut prefix = Spans::new();
    for &span in spans {
        let kept = keep(span, Span::shards(&prefix));
        prefix.extend(kept);
        if kept != Some(span) {
            break;
        }
    }
    prefix
}

pub(crate) fn common_prefix(a: &[Span], b: &[Span]) -> Spans {
    let mut prefix: Spans = a.iter().zip(b).take_while(|(a, b)| a == b).map(|(&span, _)| span).collect();
    if let (Some(&a), Some(&b)) = (a.get(prefix.len()), b.get(prefix.len())) {
        prefix.extend([(a, b), (b, a)].into_iter().find(|&(part, whole)| begins(part, whole)).map(|(part, _)| part));
    }
    prefix
}

pub(crate) fn is_prefix(short: &[Span], long: &[Span]) -> bool {
    let Some((&last, leading)) = short.split_last() else { return true };
    long.starts_with(leading) && long.get(leading.len()).is_some_and(|&next| begins(last, next))
}

/// Whether `long` cuts a dimension as `short` does, and then further.
pub(crate) fn extends(long: &[Span], short: &[Span]) -> bool {
    is_prefix(short, long) && short != long
}
