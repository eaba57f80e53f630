//! Random ops, which give the same numbers as TensorFlow's CPU kernels.

use tandem_ir::{Diagnostic, ElementType, Result, Tensor, Type};

use super::philox::Philox;
use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::{Val, integers};

pub(crate) const PHILOX: i64 = 1;
const AUTO_SELECT: i64 = 3;
/// How far a generator moves on for each number that is drawn.
const BLOCKS_FOR_EACH: f64 = 256.0;

/// Each use of these has a counter. Its rule takes that and a key before the op's own operands.
pub(crate) const STATEFUL: &[&str] = &["RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal"];

pub(super) const RULES: &[Rule] = &[
    many("RandomStandardNormal", |op| stateful(op, |draw| draw.floats(Philox::normal))).writing(1),
    many("RandomUniform", |op| stateful(op, |draw| draw.floats(Philox::uniform))).writing(1),
    many("RandomUniformInt", |op| stateful(op, |draw| draw.integers(2))).writing(1),
    many("TruncatedNormal", |op| stateful(op, |draw| draw.floats(Philox::truncated_normal))).writing(1),
    many("RngReadAndSkip", read_and_skip).writing(1),
    one("StatelessMultinomial", multinomial),
    one("StatelessRandomGetAlg", |op| Ok(op.out.index(PHILOX as usize))),
    many("StatelessRandomGetKeyCounter", |op| Ok(key_and_counter(op.arg()?)?.into())),
    many("StatelessRandomGetKeyCounterAlg", |op| {
        Ok([&key_and_counter(op.arg()?)?[..], &[op.out.index(PHILOX as usize)]].concat())
    }),
    one("StatelessRandomNormal", |op| Draw::seeded(op)?.floats(Philox::normal)),
    one("StatelessRandomNormalV2", |op| Draw::keyed(op)?.floats(Philox::normal)),
    one("StatelessRandomUniform", |op| Draw::seeded(op)?.floats(Philox::uniform)),
    one("StatelessRandomUniformFullInt", |op| Draw::seeded(op)?.integers(0)),
    one("StatelessRandomUniformFullIntV2", |op| Draw::keyed(op)?.integers(0)),
    one("StatelessRandomUniformInt", |op| Draw::seeded(op)?.integers(2)),
    one("StatelessRandomUniformIntV2", |op| Draw::keyed(op)?.integers(2)),
    one("StatelessRandomUniformV2", |op| Draw::keyed(op)?.floats(Philox::uniform)),
    one("StatelessTruncatedNormal", |op| Draw::seeded(op)?.floats(Philox::truncated_normal)),
    one("StatelessTruncatedNormalV2", |op| Draw::keyed(op)?.floats(Philox::truncated_normal)),
];

fn key_and_counter(seed: Val) -> Outcome<[Val; 2]> {
    let types = vec![Type::tensor(ElementType::U64, &[1]), Type::tensor(ElementType::U64, &[2])];
    let state = seed.out.kernel("tf.StatelessRandomGetKeyCounter", &[seed.whole()?.shaped(&[2])?], types, |inputs| {
        let Philox { key, counter } = Philox::seeded(inputs[0].integer(0) as u64, inputs[0].integer(1) as u64);
        Ok(vec![Tensor::new(&[1], &[key]), Tensor::new(&[2], &[counter as u64, (counter >> 64) as u64])])
    });
    Ok([state[0], state[1]])
}

/// From a key and a counter.
fn generator(state: &[Tensor]) -> Philox {
    let word = |tensor: usize, at: usize| state[tensor].integer(at) as u64;
    Philox { key: word(0, 0), counter: u128::from(word(1, 0)) | u128::from(word(1, 1)) << 64 }
}

fn require_philox(algorithm: Val) -> Outcome<()> {
    let algorithm = algorithm.whole()?.single()?;
    let supported = algorithm.eq(PHILOX as f64) | algorithm.eq(AUTO_SELECT as f64);
    algorithm.out.require(supported, &[], |_| "only the Philox algorithm is supported, as on TensorFlow's CPU".into());
    Ok(())
}

/// A request for a tensor of random numbers.
struct Draw<'e> {
    op: Call<'e>,
    ty: Type,
    /// The key, the counter, and any bounds.
    operands: Vec<Val<'e>>,
}

impl<'e> Draw<'e> {
    fn new(op: Call<'e>, shape: Val<'e>, state: [Val<'e>; 2], bounds: &[Val<'e>]) -> Outcome<Self> {
        Ok(Self { op, ty: Type::tensor(op.element(0)?, &shape.as_shape()?), operands: [&state, bounds].concat() })
    }

    fn seeded(op: Call<'e>) -> Outcome<Self> {
        let [shape, seed, bounds @ ..] = op.operands else { return invalid("expected a shape and a seed") };
        Self::new(op, *shape, key_and_counter(*seed)?, bounds)
    }

    fn keyed(op: Call<'e>) -> Outcome<Self> {
        let [shape, key, counter, algorithm, bounds @ ..] = op.operands else {
            return invalid("expected a shape, a key, a counter and an algorithm");
        };
        require_philox(*algorithm)?;
        Self::new(op, *shape, [key.whole()?.shaped(&[1])?, counter.whole()?.flatten().narrow(0, 0, 2)], bounds)
    }

    fn fill(
        self,
        fill: impl Fn(&[Tensor], ElementType, &[usize]) -> Result<Tensor> + Send + Sync + 'static,
    ) -> Outcome<Val<'e>> {
        let (element, dims) = (self.op.element(0)?, self.ty.dims().unwrap_or_default().to_vec());
        let draw = move |inputs: &[Tensor]| Ok(vec![fill(inputs, element, &dims)?]);
        Ok(self.op.out.kernel("tf.StatelessRandom", &self.operands, vec![self.ty], draw)[0])
    }

    fn floats(self, distribution: fn(Philox, ElementType, &[usize]) -> Tensor) -> Outcome<Val<'e>> {
        if !matches!(self.op.element(0)?, ElementType::F16 | ElementType::BF16 | ElementType::F32 | ElementType::F64) {
            return invalid(format!("expected to give floats of 16 bits or more, not {}", self.ty));
        }
        self.fill(move |state, element, dims| Ok(distribution(generator(state), element, dims)))
    }

    fn integers(self, bounds: usize) -> Outcome<Val<'e>> {
        let element = self.op.element(0)?;
        if !element.is_integer() || element.bits() < 32 || self.operands.len() != 2 + bounds {
            return invalid(format!("expected {bounds} bounds and integers of 32 or 64 bits"));
        }
        self.operands[2..].iter().try_for_each(|bound| bound.whole()?.single().map(drop))?;
        self.fill(|inputs, element, dims| {
            let (low, range) = match &inputs[2..] {
                [low, high] if low.integer(0) >= high.integer(0) => {
                    return Err(Diagnostic::failed(format!("expected minval below maxval, found {low} and {high}")));
                }
                [low, high] => (low.integer(0) as u64, Some(((high.integer(0) - low.integer(0)) as u64).max(1))),
                _ => (0, None),
            };
            Ok(generator(inputs).integers(element, dims, low, range))
        })
    }
}

fn stateful<'e>(op: Call<'e>, draw: fn(Draw<'e>) -> Outcome<Val<'e>>) -> Outcome<Vec<Val<'e>>> {
    let [used, key, shape, bounds @ ..] = op.operands else { return invalid("expected a shape") };
    let stream = op.out.integers(ElementType::U64, &[1], &[op.integer("seed2", 0)?]);
    let numbers =
        draw(Draw::new(op, *shape, [key.expand(0), op.out.concatenate(&[used.expand(0), stream], 0)], bounds)?)?;
    Ok(vec![numbers, *used + numbers.count() as f64 * BLOCKS_FOR_EACH])
}

fn multinomial(op: Call) -> Outcome<Val> {
    let [logits, count, seed] = op.args()?;
    let ([batch, classes], count, element) = (logits.floating()?.ranked()?, count.as_size()?, op.element(0)?);
    let [key, counter] = key_and_counter(seed)?;
    let types = vec![Type::tensor(element, &[batch, count])];
    Ok(op.out.kernel("tf.StatelessMultinomial", &[key, counter, logits], types, move |inputs| {
        let (mut words, mut samples) = (generator(inputs).words(), Vec::new());
        for row in 0..batch {
            let logits = (0..classes).map(|class| inputs[2].number(row * classes + class));
            let peak = logits.clone().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
            let weights = logits.map(|logit| if logit.is_finite() { (logit - peak).exp() } else { 0.0 });
            let totals: Vec<f64> =
                weights.scan(0.0, |sum, weight| Some(*sum + weight).inspect(|new| *sum = *new)).collect();
            for _ in 0..count {
                let target = words.double() * totals.last().unwrap_or(&0.0);
                samples.push(totals.partition_point(|&total| total <= target) as i64);
            }
        }
        Ok(vec![integers(element, &[batch, count], &samples)])
    })[0])
}

/// A `tf.random.Generator` gives its state, and moves its counter past what the caller may draw.
fn read_and_skip(op: Call) -> Outcome<Vec<Val>> {
    let [state, algorithm, count] = op.args()?;
    require_philox(algorithm)?;
    let words = state.whole()?.shaped(&[3])?.cast(ElementType::U64);
    let low = words.narrow(0, 0, 1) + count.single()?.cast(ElementType::U64) * BLOCKS_FOR_EACH;
    let high = words.narrow(0, 1, 1) + low.lt(words.narrow(0, 0, 1)).cast(ElementType::U64);
    Ok(vec![state, op.out.concatenate(&[low, high, words.narrow(0, 2, 1)], 0).cast(state.element())])
}
