//! The arguments and results of a JAX program: what they are called, and which result replaces which argument.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Attribute, Attributes, Module, RegionId, Type, ValueId};
use tandem_jax::attributes::{ALIAS, is_donated, is_on_host};

use super::subject::{Subject, cluster};
use crate::pytree::prefixes;
use crate::units::listed;

pub(super) struct Signature<'a> {
    pub module: &'a Module,
    pub cluster: RegionId,
    pub arguments: Vec<Port>,
    /// As the cluster gives them.
    pub results: Vec<Port>,
    /// Of each argument, its path in the pytrees, as in `state[0]['w']`.
    names: Vec<Option<String>>,
}

pub(super) struct Port {
    pub value: ValueId,
    pub ty: Type,
    /// Of the whole array, over all chips.
    pub bytes: u64,
    attributes: Attributes,
}

impl Port {
    pub(super) fn is_on_host(&self) -> bool {
        is_on_host(&self.attributes)
    }

    pub(super) fn is_donated(&self) -> bool {
        is_donated(&self.attributes)
    }
}

impl<'a> Signature<'a> {
    pub(super) fn of(subject: &'a Subject) -> Option<Self> {
        let module = subject.module().filter(|_| !subject.is_tensorflow())?;
        let (entry, cluster) = (module.entry().ok()?, cluster(module)?);
        let ports = |values: &[ValueId], attributes: &[Attributes]| {
            let port = |(at, &value): (usize, &ValueId)| {
                let (ty, attributes) = (module.ty(value).clone(), attributes.get(at).cloned().unwrap_or_default());
                Port { value, bytes: ty.bytes().unwrap_or(0) as u64, ty, attributes }
            };
            values.iter().enumerate().map(port).collect::<Vec<_>>()
        };
        let arguments = ports(&module[entry.body].arguments, &entry.argument_attributes);
        let mut names: Vec<_> = subject.program.parameters().ok()?.into_iter().map(|it| it.name).collect();
        names.resize(arguments.len(), None);
        let results = ports(&module[cluster].results, &entry.result_attributes);
        Some(Self { module, cluster, arguments, results, names })
    }

    /// The arguments that the user passes, by the Python argument that holds them. Without names, each is alone.
    pub(super) fn pytrees(&self) -> Vec<Vec<usize>> {
        let all = 0..self.arguments.len();
        if self.names.iter().all(Option::is_none) {
            return all.map(|at| vec![at]).collect();
        }
        // Among named arguments, one without a name is an array that the function closes over.
        let root = |at: usize| holders(self.names[at].as_deref()?).next();
        let named: Vec<_> = all.filter(|&at| root(at).is_some()).collect();
        named.chunk_by(|&a, &b| root(a) == root(b)).map(<[_]>::to_vec).collect()
    }

    /// For each argument, a result of its type. What is donated has first choice, and then the largest pytrees.
    pub(super) fn successors(&self) -> Vec<Option<usize>> {
        let stated = |port: &Port| usize::try_from(port.attributes.get(ALIAS)?.as_integer()?).ok();
        let mut successors: Vec<_> = self.arguments.iter().map(stated).collect();
        let mut is_taken = vec![false; self.results.len()];
        successors.iter().flatten().for_each(|&at| is_taken.get_mut(at).into_iter().for_each(|it| *it = true));
        let mut free = FxHashMap::<_, Vec<_>>::default();
        for (at, result) in self.results.iter().enumerate().rev().filter(|&(at, _)| !is_taken[at]) {
            free.entry((&result.ty, result.is_on_host())).or_default().push(at);
        }
        let mut pytrees = self.pytrees();
        pytrees.sort_by_cached_key(|leaves| {
            let ports = leaves.iter().map(|&at| &self.arguments[at]);
            let matching = ports.clone().filter(|port| free.contains_key(&(&port.ty, port.is_on_host())));
            let bytes = matching.fold(0, |sum: u64, port| sum.saturating_add(port.bytes));
            std::cmp::Reverse((ports.clone().any(Port::is_donated), bytes))
        });
        for at in pytrees.into_iter().flatten() {
            let port = &self.arguments[at];
            successors[at] = successors[at].or_else(|| free.get_mut(&(&port.ty, port.is_on_host()))?.pop());
        }
        successors
    }

    /// Names the chosen arguments, which are in order, by as few pytrees as hold no other argument that `counts`.
    pub(super) fn describe(&self, chosen: &[usize], counts: impl Fn(&Port) -> bool) -> String {
        if chosen.iter().any(|&at| self.names[at].is_none()) {
            let span = |run: &[usize]| match run {
                [first, .., last] => format!("{first} to {last}"),
                _ => run[0].to_string(),
            };
            let spans: Vec<_> = chosen.chunk_by(|a, b| a + 1 == *b).map(span).collect();
            let noun = if chosen.len() == 1 { "argument" } else { "arguments" };
            return format!("{noun} {}", listed(spans.into_iter()));
        }
        let others = (0..self.arguments.len()).filter(|at| chosen.binary_search(at).is_err());
        let others = others.filter(|&at| counts(&self.arguments[at])).filter_map(|at| self.names[at].as_deref());
        let mixed: FxHashSet<_> = others.flat_map(holders).collect();
        let names = chosen.iter().filter_map(|&at| self.names[at].as_deref());
        let mut pytrees: Vec<_> =
            names.map(|name| holders(name).find(|it| !mixed.contains(it)).unwrap_or(name)).collect();
        pytrees.dedup();
        listed(pytrees.into_iter().map(|name| format!("`{name}`")))
    }
}

/// The pytrees that hold a leaf, from the Python argument inwards. `*args` is several arguments.
fn holders(name: &str) -> impl Iterator<Item = &str> {
    prefixes(name).filter(move |&prefix| prefix == name || !matches!(prefix, "args" | "kwargs"))
}

/// Sets an attribute of one of the entry function's arguments.
pub(super) fn set_on_argument(module: &mut Module, at: usize, name: &str, value: Attribute) -> Option<()> {
    let entry = module.entry().ok()?;
    let (function, count) = (entry.name.clone(), module[entry.body].arguments.len());
    set(&mut module.function_mut(&function)?.argument_attributes, count, at, name, value)
}

/// Likewise of a result.
pub(super) fn set_on_result(module: &mut Module, at: usize, name: &str, value: Attribute) -> Option<()> {
    let entry = module.entry().ok()?;
    let (function, count) = (entry.name.clone(), entry.result_types.len());
    set(&mut module.function_mut(&function)?.result_attributes, count, at, name, value)
}

fn set(ports: &mut Vec<Attributes>, count: usize, at: usize, name: &str, value: Attribute) -> Option<()> {
    ports.resize(count, Attributes::default());
    ports.get_mut(at)?.set(name, value);
    Some(())
}
