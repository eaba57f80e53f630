use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_cpu::Isa;

use crate::check;

/// One spatial dimension.
#[derive(Clone, Copy)]
struct Along {
    inputs: usize,
    taps: usize,
    padding: [i64; 2],
    stride: usize,
    input_dilation: usize,
    tap_dilation: usize,
    is_reversed: bool,
}

fn same(inputs: usize, taps: usize) -> Along {
    let padding = [taps as i64 / 2; 2];
    Along { inputs, taps, padding, stride: 1, input_dilation: 1, tap_dilation: 1, is_reversed: false }
}

impl Along {
    fn positions(&self) -> usize {
        let padded = ((self.inputs - 1) * self.input_dilation + 1) as i64 + self.padding[0] + self.padding[1];
        let room = padded - ((self.taps - 1) * self.tap_dilation + 1) as i64;
        usize::try_from(room).map_or(0, |room| room / self.stride + 1)
    }
}

#[derive(Clone)]
struct Convolution {
    spatial: Vec<Along>,
    /// These three are for one group.
    batch: usize,
    features: usize,
    outputs: usize,
    feature_groups: usize,
    batch_groups: usize,
    features_first: bool,
}

fn plain(spatial: &[Along], features: usize, outputs: usize) -> Convolution {
    let spatial = spatial.to_vec();
    Convolution { spatial, batch: 1, features, outputs, feature_groups: 1, batch_groups: 1, features_first: false }
}

impl Convolution {
    fn arranged<T>(&self, first: T, spatial: impl Fn(usize) -> T, feature: T) -> Vec<T> {
        let mut all: Vec<T> = [first].into_iter().chain((0..self.spatial.len()).map(spatial)).collect();
        all.insert(if self.features_first { 1 } else { all.len() }, feature);
        all
    }

    fn check(&self, isa: Isa) {
        let Self { spatial, feature_groups, batch_groups, .. } = self;
        let labels = |first: &str, last: &str| self.arranged(first.into(), |at| at.to_string(), last.into()).join(", ");
        let list = |entry: fn(&Along) -> String| spatial.iter().map(entry).collect::<Vec<_>>().join(", ");
        let op = format!(
            "stablehlo.convolution(%a, %b) dim_numbers = [{0}]x[{1}]->[{0}],
              window = {{stride = [{2}], pad = [{3}], lhs_dilate = [{4}], rhs_dilate = [{5}], reverse = [{6}]}}
              {{batch_group_count = {batch_groups} : i64, feature_group_count = {feature_groups} : i64}}",
            labels("b", "f"),
            labels("o", "i"),
            list(|along| along.stride.to_string()),
            list(|along| format!("{:?}", along.padding)),
            list(|along| along.input_dilation.to_string()),
            list(|along| along.tap_dilation.to_string()),
            list(|along| along.is_reversed.to_string()),
        );
        let outputs = self.outputs * feature_groups * batch_groups;
        let input = self.arranged(self.batch * batch_groups, |at| spatial[at].inputs, self.features * feature_groups);
        let kernel = self.arranged(outputs, |at| spatial[at].taps, self.features);
        let result = self.arranged(self.batch, |at| spatial[at].positions(), outputs);
        check(&op, [&input, &kernel, &result], isa);
    }
}

#[test]
fn windows_are_not_copied() {
    let cases = [
        plain(&[same(48, 9); 2], 1, 1),
        plain(&[same(24, 7); 2], 8, 3),
        plain(&[same(16, 5); 2], 32, 1),
        plain(&[same(10, 5); 3], 2, 2),
        plain(&[Along { stride: 2, tap_dilation: 3, ..same(4000, 65) }], 1, 1),
        Convolution { feature_groups: 32, ..plain(&[same(14, 5); 2], 1, 1) },
        Convolution { feature_groups: 3, batch: 2, ..plain(&[same(24, 7); 2], 1, 1) },
        Convolution { feature_groups: 2, ..plain(&[same(20, 5); 2], 6, 2) },
        // Gradients of the weights, whose windows are as large as the image.
        plain(&[Along { padding: [2, 2], ..same(40, 40) }; 2], 4, 2),
        Convolution { batch_groups: 4, ..plain(&[Along { padding: [2, 2], ..same(30, 30) }; 2], 2, 1) },
    ];
    for (case, features_first) in cases.into_iter().zip([true, false].into_iter().cycle()) {
        Convolution { features_first, ..case }.check(Isa::default());
    }
}

#[test]
fn depthwise_convolutions_whose_channels_do_not_fill_the_last_vector() {
    let strided = Along { stride: 2, is_reversed: true, ..same(37, 3) };
    let cases = [
        Convolution { feature_groups: 19, batch: 2, ..plain(&[same(13, 3); 2], 1, 1) },
        Convolution { feature_groups: 40, ..plain(&[strided; 2], 1, 1) },
    ];
    for (case, isa) in cases.iter().flat_map(|case| Isa::available().into_iter().map(move |isa| (case, isa))) {
        case.check(isa);
    }
}

#[test]
fn the_gradient_of_depthwise_weights_with_the_channels_last() {
    let op = "stablehlo.convolution(%a, %b) dim_numbers = [f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f],
        window = {pad = [[1, 1], [2, 0]]} {batch_group_count = 21 : i64, feature_group_count = 1 : i64}";
    for isa in Isa::available() {
        check(op, [&[3, 17, 15, 21], &[3, 17, 15, 21], &[3, 3, 1, 21]], isa);
        // Two of the batch in each group, and then two outputs.
        check(op, [&[3, 17, 15, 42], &[3, 17, 15, 21], &[3, 3, 2, 21]], isa);
        check(op, [&[3, 17, 15, 21], &[3, 17, 15, 42], &[3, 3, 1, 42]], isa);
    }
}

#[test]
fn wide_padding_and_holes_are_not_written_out() {
    let transposed = Along { input_dilation: 8, ..same(6, 8) };
    let its_gradient = Along { input_dilation: 4, padding: [2, 1], ..same(10, 37) };
    let dilated = Along { tap_dilation: 12, padding: [12, 12], ..same(13, 3) };
    let sparse = Along { stride: 1 << 20, padding: [1 << 20, 1 << 20], ..same(5, 2) };
    for (along, outputs) in [(transposed, 2), (transposed, 1), (its_gradient, 2), (dilated, 2), (sparse, 2)] {
        plain(&[along; 2], 128, outputs).check(Isa::default());
    }
}

#[test]
fn random_convolutions_with_many_holes() {
    for (seed, isa) in (0..90).zip(Isa::available().into_iter().cycle()) {
        let random = &mut Pcg64::seed_from_u64(seed);
        let rank = random.random_range(1..=3);
        let wide = [300, 12, 5][rank - 1];
        let mut along = || loop {
            let along = Along {
                inputs: random.random_range(1..6),
                taps: random.random_range(1..5),
                padding: [random.random_range(-2..2 * wide as i64), random.random_range(-2..wide as i64)],
                stride: *[1, 2, 3, wide / 2, wide].choose(random).unwrap(),
                input_dilation: *[1, 2, wide / 2, wide, wide].choose(random).unwrap(),
                tap_dilation: *[1, 1, 2, wide / 2, wide].choose(random).unwrap(),
                is_reversed: random.random(),
            };
            if along.positions() > 0 {
                break along;
            }
        };
        let spatial: Vec<_> = (0..rank).map(|_| along()).collect();
        let [feature_groups, batch_groups] = *[[1, 1], [2, 1], [1, 2]].choose(random).unwrap();
        let base = plain(&spatial, 40, random.random_range(1..4));
        let batch = random.random_range(1..3);
        Convolution { feature_groups, batch_groups, batch, features_first: random.random(), ..base }.check(isa);
    }
}
