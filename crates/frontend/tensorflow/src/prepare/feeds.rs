//! Gives a converted GraphDef its arguments and results, as `Session.run` would.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Attribute, Diagnostic, Function, Module, OpId, RegionId, Result, ValueId, ValueMap};

use super::executor::{self, GRAPH, ISLAND};
use crate::ImportOptions;
use crate::dialect::dictionary;

const SIGNATURE: &str = "tf.entry_function";

/// A node of the graph, or an argument or result that the converter has named.
#[derive(Clone)]
struct Node {
    op: Option<OpId>,
    outputs: Vec<ValueId>,
}

/// Without feeds, each placeholder that is needed becomes an argument. Without fetches, everything runs.
pub fn apply(module: &mut Module, entry: &mut Function, options: &ImportOptions) -> Result<()> {
    let body = entry.body;
    open_graph(module, body)?;
    let is_asked = !options.feeds.is_empty() || !options.fetches.is_empty();
    if !is_asked && !module[body].ops.iter().any(|&op| is_placeholder(module, op)) {
        return Ok(());
    }
    let nodes = nodes(module, entry);
    let (mut inputs, mut outputs) = (signature(entry, "inputs"), signature(entry, "outputs"));

    let (mut fed, mut seen) = (ValueMap::default(), FxHashSet::default());
    for name in &options.feeds {
        let Some(value) = find(&nodes, name)?.1.filter(|&value| seen.insert(value)) else {
            return Err(Diagnostic::invalid(format!("`{name}` is fed twice, or has no output to feed"))
                .help("name each tensor once in `ReadOptions::feeds`"));
        };
        if module.producer(value).is_some() {
            fed.insert(value, module.add_argument(body, module.ty(value).clone()));
            inputs.push(name.clone());
        }
    }
    if !options.fetches.is_empty() {
        let fetched = options.fetches.iter().map(|name| find(&nodes, name)).collect::<Result<Vec<_>>>()?;
        module[body].results = fetched.iter().filter_map(|&(_, value)| value).collect();
        let named = options.fetches.iter().zip(&fetched);
        outputs = named.filter(|(_, (_, value))| value.is_some()).map(|(name, _)| name.clone()).collect();
        module.rename(body, &fed);
        prune(module, body, fetched.iter().filter(|(_, value)| value.is_none()).filter_map(|&(op, _)| op).collect());
        entry.result_attributes.clear();
    } else {
        module.rename(body, &fed);
    }

    let mut read = FxHashSet::from_iter(module[body].results.iter().copied());
    module.walk(body, &mut |op| read.extend(&module[op].operands));
    let (placeholders, others) = module[body].ops.iter().partition::<Vec<OpId>, _>(|&&op| is_placeholder(module, op));
    module[body].ops = others;
    for op in placeholders {
        let Some(&value) = module[op].results.first().filter(|value| !seen.contains(value)) else { continue };
        let name = node_name(module, op).map_or_else(|| format!("arg{}", module[body].arguments.len()), str::to_owned);
        if options.feeds.is_empty() {
            fed.insert(value, module.add_argument(body, module.ty(value).clone()));
            inputs.push(name);
        } else if read.contains(&value) {
            return Err(Diagnostic::invalid(format!("the placeholder `{name}` is needed but not fed"))
                .at(module.place(op))
                .help(format!("add {name} to `ReadOptions::feeds`")));
        }
    }
    module.rename(body, &fed);

    entry.argument_attributes.clear();
    entry.result_types = module.types(&module[body].results);
    let names = [("control_outputs", String::new()), ("inputs", inputs.join(",")), ("outputs", outputs.join(","))];
    let names = dictionary(names.map(|(key, list)| (key, Attribute::string(&list))));
    entry.attributes.set(SIGNATURE, Attribute::Dictionary(names));
    Ok(())
}

/// Makes the islands of a graph ops of the function, with their control edges.
fn open_graph(module: &mut Module, body: RegionId) -> Result<()> {
    let Some(at) = module[body].ops.iter().position(|&op| module[op].kind.name() == GRAPH) else { return Ok(()) };
    let (graph, outer, inner) = executor::contents(module, module[body].ops[at])?;
    let (islands, mut fetched) = (module[graph].ops.clone(), ValueMap::default());
    fetched.bind(&outer, &inner);
    module[body].ops.splice(at..=at, islands);
    module.rename(body, &fetched);
    Ok(())
}

/// The op that an island wraps, or else the op itself.
fn wrapped(module: &Module, op: OpId) -> OpId {
    match module[op].regions[..] {
        [body] if module[op].kind.name() == ISLAND && module[body].ops.len() == 1 => module[body].ops[0],
        _ => op,
    }
}

fn is_placeholder(module: &Module, op: OpId) -> bool {
    matches!(module[wrapped(module, op)].kind.name(), "tf.Placeholder" | "tf.PlaceholderV2")
}

fn node_name(module: &Module, op: OpId) -> Option<&str> {
    let origin = [op, wrapped(module, op)].into_iter().find_map(|op| module.source.origin(module[op].location))?;
    origin.name.split('@').next().filter(|name| !name.is_empty())
}

fn signature(entry: &Function, list: &str) -> Vec<String> {
    let names = entry.attributes.get(SIGNATURE).and_then(|names| names.as_dictionary()?.get(list)?.as_str());
    names.unwrap_or_default().split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn nodes(module: &Module, entry: &Function) -> FxHashMap<String, Node> {
    let body = &module[entry.body];
    let mut nodes = FxHashMap::default();
    for (list, values) in [("outputs", &body.results), ("inputs", &body.arguments)] {
        for (name, &value) in signature(entry, list).iter().zip(values) {
            nodes.insert(name.trim_end_matches(":0").to_owned(), Node { op: None, outputs: vec![value] });
        }
    }
    for &op in &body.ops {
        if let Some(name) = node_name(module, op) {
            let node = Node { op: Some(op), outputs: executor::tensors(module, &module[op].results) };
            nodes.insert(name.to_owned(), node);
        }
    }
    nodes
}

/// The node that `node` or `node:index` names, and its output unless it has none.
fn find(nodes: &FxHashMap<String, Node>, name: &str) -> Result<(Option<OpId>, Option<ValueId>)> {
    let indexed = name.rsplit_once(':').and_then(|(node, index)| Some((node, Some(index.parse::<usize>().ok()?))));
    let (stem, index) = indexed.filter(|_| !nodes.contains_key(name)).unwrap_or((name, None));
    let Some(node) = nodes.get(stem) else {
        const SHOWN: usize = 8;
        let mut known: Vec<_> = nodes.keys().map(String::as_str).collect();
        let shared = |other: &str| other.bytes().zip(stem.bytes()).take_while(|(a, b)| a == b).count();
        known.sort_by_key(|&other| (std::cmp::Reverse(shared(other)), other.len(), other));
        known.truncate(SHOWN);
        let help = if nodes.is_empty() {
            "the text holds no named node: convert the graph with show_debug_info=True, and with pass_pipeline=\"\", \
             since the default passes drop every node that has no effect"
                .to_owned()
        } else if nodes.values().all(|node| node.op.is_none()) {
            "the text holds no node names: convert the graph with show_debug_info=True".to_owned()
        } else {
            format!("the closest names are {}", known.join(", "))
        };
        return Err(Diagnostic::invalid(format!("the graph has no node named `{stem}`")).help(help));
    };
    match (index, node.outputs.get(index.unwrap_or(0))) {
        (Some(index), None) => {
            Err(Diagnostic::invalid(format!("`{stem}` has no output {index}: it has {}", node.outputs.len()))
                .help("outputs count from 0"))
        }
        (_, output) => Ok((node.op, output.copied())),
    }
}

/// Keeps the targets, and what they and the results depend on.
fn prune(module: &mut Module, body: RegionId, targets: FxHashSet<OpId>) {
    let mut needed = FxHashSet::from_iter(module[body].results.iter().copied());
    let mut kept = Vec::new();
    for &op in module[body].ops.iter().rev() {
        if targets.contains(&op) || module[op].results.iter().any(|result| needed.contains(result)) {
            needed.extend(module.inputs(op));
            kept.push(op);
        }
    }
    kept.reverse();
    module[body].ops = kept;
}
