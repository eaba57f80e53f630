//! Runs a product with a vast result, and the work that boils that down again, one band of rows at a time.
//!
//! Attention is the usual case. Its scores, their softmax and the second product become a loop, in which a band of
//! scores stays in the cache, and the whole of them is never written. Each row is computed as before.

mod chain;
mod cut;
mod rewrite;

use cranelift_entity::SecondaryMap;
use tandem_ir::Module;
use tandem_kernels::product::Product;

use super::prune::liveness;
use crate::graph::{Graph, NodeId, Op, Special};

/// A band of about this size fits the caches of two cores.
const BAND_BYTES: usize = 1 << 20;
const FEWEST_BANDS: usize = 4;
/// Each band packs the right operand again, which must be little work beside its rows.
const FEWEST_ROWS: usize = 192;

pub fn cut_into_bands(graph: &mut Graph, module: &Module) {
    let starts: Vec<_> = graph.nodes.keys().filter(|&node| vast_product(graph, node).is_some()).collect();
    if starts.is_empty() {
        return;
    }
    let live = liveness(graph, module);
    let mut uses = SecondaryMap::<NodeId, u32>::new();
    for block in graph.blocks.values_mut() {
        block.nodes.retain(|&node| live[node]);
        let arguments = block.nodes.iter().flat_map(|&node| &graph.nodes[node].arguments);
        arguments.chain(&block.results).for_each(|&node| uses[node] += 1);
    }
    for start in starts {
        let counts = vast_product(graph, start).map(band_counts).unwrap_or_default();
        if let Some(chain) = counts.into_iter().find_map(|bands| chain::find(graph, start, bands, &uses)) {
            rewrite::as_loop(graph, &chain);
        }
    }
}

/// One whose result is several times larger than its operands, and than the cache.
fn vast_product(graph: &Graph, node: NodeId) -> Option<&Product> {
    let Op::Special(special) = &graph[node].op else { return None };
    let Special::MatMul(product) = &**special else { return None };
    let operands: usize = graph[node].arguments.iter().map(|&argument| graph.count(argument)).sum();
    (graph[node].ty.bytes() >= FEWEST_BANDS * BAND_BYTES && graph.count(node) >= 2 * operands).then_some(product)
}

/// The numbers of bands to try, the best first.
fn band_counts(product: &Product) -> Vec<usize> {
    let [batch, rows, _] = product.left.sizes();
    let row_bytes = product.right.lines.count() * product.arithmetic.sum().size();
    let largest_divisor = |whole: usize, most: usize| (1..=most.min(whole)).rfind(|&it| whole.is_multiple_of(it));
    let of_whole_matrices = batch / largest_divisor(batch, BAND_BYTES / (rows * row_bytes)).unwrap_or(1);
    let band_rows = largest_divisor(rows, (BAND_BYTES / row_bytes).max(2 * FEWEST_ROWS - 1));
    let of_rows = band_rows.filter(|own| (FEWEST_ROWS..rows).contains(own)).map(|own| batch * (rows / own));
    of_rows.into_iter().chain([of_whole_matrices]).filter(|&bands| bands >= FEWEST_BANDS).collect()
}
