//! Donation: a result takes the memory of an argument that the caller no longer needs.

use tandem_ir::{Attribute, ElementType};
use tandem_jax::attributes::ALIAS;

use super::Change;
use crate::advice::arguments::{Signature, set_on_argument};

/// A pytree that would save less than this share of what the best one saves is not worth losing.
const LEAST_SHARE: f64 = 0.01;

pub(in crate::advice) fn propose(signature: &Signature) -> Option<Change> {
    let successors = signature.successors();
    let gain = |&at: &usize| {
        let port = &signature.arguments[at];
        if successors[at].is_some() && !port.is_donated() && !port.is_on_host() { port.bytes as f64 } else { 0.0 }
    };
    // JAX donates whole pytrees.
    let pytrees: Vec<(f64, _)> = signature.pytrees().into_iter().map(|it| (it.iter().map(gain).sum(), it)).collect();
    let most = pytrees.iter().map(|(gain, _)| *gain).fold(0.0, f64::max);
    let worthy = pytrees.into_iter().filter(|(gain, _)| *gain > LEAST_SHARE * most);
    let chosen: Vec<_> = worthy.flat_map(|(_, leaves)| leaves).collect();
    if chosen.is_empty() {
        return None;
    }
    let names = signature.describe(&chosen, |_| true);
    let sentence = format!("Donate {names} with `donate_argnums`, so that results reuse that memory.");
    let change = Change::new("donate", sentence, move |module| {
        let mut pairs = chosen.iter().filter_map(|&at| Some((at, successors[at]? as i64)));
        pairs.try_for_each(|(at, result)| {
            set_on_argument(module, at, ALIAS, Attribute::integer(result, ElementType::I32))
        })
    });
    Some(change.noting("A donated array cannot be used after the call."))
}
