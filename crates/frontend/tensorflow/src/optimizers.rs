//! The steps of TensorFlow's common optimizers, for whatever writes or computes arithmetic.
//!
//! Each formula takes its operations in the order of TensorFlow's CPU kernel, so that it rounds as the kernel does.

use std::ops::{Add, Div, Mul, Sub};

/// A tensor in a formula. A scalar goes with a tensor of any shape.
pub trait Term: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    /// The scalar 1 of the same element type.
    fn one(self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn max(self, other: Self) -> Self;

    fn complement(self) -> Self {
        self.one() - self
    }

    /// With two roundings, as in the kernels, and not with the one of `rsqrt`.
    fn inverse_root(self) -> Self {
        self.one() / self.sqrt()
    }
}

/// The op `ResourceApply` followed by this name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimizer {
    GradientDescent,
    Momentum,
    KerasMomentum,
    Adagrad,
    AdagradV2,
    Adadelta,
    Adam,
    AdaMax,
    RMSProp,
    CenteredRMSProp,
}

/// The attributes of those names.
#[derive(Clone, Copy)]
pub struct Flags {
    pub use_nesterov: bool,
    pub update_slots: bool,
}

impl Optimizer {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "GradientDescent" => Self::GradientDescent,
            "Momentum" => Self::Momentum,
            "KerasMomentum" => Self::KerasMomentum,
            "Adagrad" => Self::Adagrad,
            "AdagradV2" => Self::AdagradV2,
            "Adadelta" => Self::Adadelta,
            "Adam" => Self::Adam,
            "AdaMax" => Self::AdaMax,
            "RMSProp" => Self::RMSProp,
            "CenteredRMSProp" => Self::CenteredRMSProp,
            _ => return None,
        })
    }

    /// How many of the first operands are variables.
    pub const fn variables(self) -> usize {
        match self {
            Self::GradientDescent => 1,
            Self::Momentum | Self::KerasMomentum | Self::Adagrad | Self::AdagradV2 => 2,
            Self::Adadelta | Self::Adam | Self::AdaMax | Self::RMSProp => 3,
            Self::CenteredRMSProp => 4,
        }
    }

    pub const fn operands(self) -> usize {
        match self {
            Self::GradientDescent => 3,
            Self::Adagrad => 4,
            Self::Momentum | Self::KerasMomentum | Self::AdagradV2 => 5,
            Self::Adadelta => 7,
            Self::RMSProp => 8,
            Self::AdaMax | Self::CenteredRMSProp => 9,
            Self::Adam => 10,
        }
    }

    /// The new value of each variable, from the op's operands with values in the place of the variables.
    ///
    /// Panics unless there are [`Optimizer::operands`] of them.
    pub fn step<T: Term>(self, operands: &[T], flags: Flags) -> Vec<T> {
        match self {
            Self::GradientDescent => gradient_descent(array(operands)),
            Self::Momentum => momentum(array(operands), flags),
            Self::KerasMomentum => keras_momentum(array(operands), flags),
            Self::Adagrad => adagrad(array(operands), flags),
            Self::AdagradV2 => adagrad_v2(array(operands), flags),
            Self::Adadelta => adadelta(array(operands)),
            Self::Adam => adam(array(operands), flags),
            Self::AdaMax => ada_max(array(operands)),
            Self::RMSProp => rms_prop(array(operands)),
            Self::CenteredRMSProp => centered_rms_prop(array(operands)),
        }
    }
}

fn array<T: Copy, const N: usize>(operands: &[T]) -> [T; N] {
    operands.try_into().expect("the caller counts the operands")
}

/// A moving average after one more observation.
pub fn decayed<T: Term>(average: T, observed: T, decay: T) -> T {
    average + (observed - average) * decay.complement()
}

/// The same in exact arithmetic. Some kernels use this form, which rounds differently.
fn blended<T: Term>(average: T, observed: T, decay: T) -> T {
    average * decay + observed * decay.complement()
}

fn gradient_descent<T: Term>([var, rate, grad]: [T; 3]) -> Vec<T> {
    vec![var - grad * rate]
}

fn momentum<T: Term>([var, velocity, rate, grad, momentum]: [T; 5], flags: Flags) -> Vec<T> {
    let velocity = velocity * momentum + grad;
    let step = if flags.use_nesterov { grad * rate + velocity * momentum * rate } else { velocity * rate };
    vec![var - step, velocity]
}

fn keras_momentum<T: Term>([var, velocity, rate, grad, momentum]: [T; 5], flags: Flags) -> Vec<T> {
    let push = grad * rate;
    let velocity = velocity * momentum - push;
    let step = if flags.use_nesterov { velocity * momentum - push } else { velocity };
    vec![var + step, velocity]
}

fn adagrad<T: Term>([var, total, rate, grad]: [T; 4], flags: Flags) -> Vec<T> {
    let total = if flags.update_slots { total + grad * grad } else { total };
    vec![var - grad * rate * total.inverse_root(), total]
}

fn adagrad_v2<T: Term>([var, total, rate, epsilon, grad]: [T; 5], flags: Flags) -> Vec<T> {
    let total = if flags.update_slots { total + grad * grad } else { total };
    vec![var - grad * rate / (total.sqrt() + epsilon), total]
}

fn adadelta<T: Term>([var, squares, steps, rate, decay, epsilon, grad]: [T; 7]) -> Vec<T> {
    let squares = blended(squares, grad * grad, decay);
    let step = (steps + epsilon).sqrt() * (squares + epsilon).inverse_root() * grad;
    vec![var - step * rate, squares, blended(steps, step * step, decay)]
}

fn adam<T: Term>(operands: [T; 10], flags: Flags) -> Vec<T> {
    let [var, m, v, beta1_power, beta2_power, rate, beta1, beta2, epsilon, grad] = operands;
    let m = decayed(m, grad, beta1);
    let v = decayed(v, grad * grad, beta2);
    let direction = if flags.use_nesterov { blended(m, grad, beta1) } else { m };
    let rate = rate * beta2_power.complement().sqrt() / beta1_power.complement();
    vec![var - direction * rate / (v.sqrt() + epsilon), m, v]
}

fn ada_max<T: Term>([var, m, v, beta1_power, rate, beta1, beta2, epsilon, grad]: [T; 9]) -> Vec<T> {
    let m = decayed(m, grad, beta1);
    let v = (v * beta2).max(grad.abs());
    vec![var - rate / beta1_power.complement() * (m / (v + epsilon)), m, v]
}

fn rms_prop<T: Term>([var, squares, velocity, rate, decay, momentum, epsilon, grad]: [T; 8]) -> Vec<T> {
    let squares = decayed(squares, grad * grad, decay);
    let velocity = velocity * momentum + grad * rate / (squares + epsilon).sqrt();
    vec![var - velocity, squares, velocity]
}

fn centered_rms_prop<T: Term>(operands: [T; 9]) -> Vec<T> {
    let [var, mean, squares, velocity, rate, decay, momentum, epsilon, grad] = operands;
    let mean = decayed(mean, grad, decay);
    let squares = decayed(squares, grad * grad, decay);
    let velocity = velocity * momentum + grad * rate / (squares - mean * mean + epsilon).sqrt();
    vec![var - velocity, mean, squares, velocity]
}
