//! The commonest transcendental functions of `f32`, step for step as `elementwise::math` has them.

use super::lower::{Direction, FLOAT_MAXIMUM, FLOAT_MINIMUM, Instruction, Listing, Value};
use crate::elementwise::Primitive::{self, *};
use crate::elementwise::math::single::*;

impl Listing {
    fn number(&mut self, value: f32) -> Value {
        self.constant(value.to_bits().into())
    }

    fn with_number(&mut self, op: Primitive, x: Value, value: f32) -> Value {
        let number = self.number(value);
        self.on_floats(op, x, number)
    }

    fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        let (a, b) = (self.in_register(a), self.in_register(b));
        self.push(Instruction::Fma(a, b, c))
    }

    fn polynomial(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let terms: Vec<_> = coefficients.iter().rev().map(|&coefficient| self.number(coefficient)).collect();
        terms[1..].iter().fold(terms[0], |sum, &term| self.fma(sum, x, term))
    }

    /// These instructions give their second operand if it is NaN.
    fn within(&mut self, x: Value, limit: f32) -> Value {
        let (low, high) = (self.number(-limit), self.number(limit));
        let raised = self.lanewise(FLOAT_MAXIMUM, low, x);
        self.lanewise(FLOAT_MINIMUM, high, raised)
    }

    fn power_of_two(&mut self, n: Value) -> Value {
        let (shifted, one) = (self.shift(n, Direction::Left, 23), self.number(1.0));
        self.on_integers(Add, false, shifted, one)
    }

    pub(super) fn exp(&mut self, x: Value) -> Value {
        let x = self.within(x, EXP_LIMIT);
        let [log2_e, rounder, high, low] =
            [std::f32::consts::LOG2_E, ROUNDER, -LN_2_HIGH, -LN_2_LOW].map(|c| self.number(c));
        let rounded = self.fma(log2_e, x, rounder);
        let n = self.on_floats(Subtract, rounded, rounder);
        let rough = self.fma(high, n, x);
        let r = self.fma(low, n, rough);
        let (series, square) = (self.polynomial(r, &EXP), self.on_floats(Multiply, r, r));
        let p = self.fma(square, series, r);
        let first = self.shift(rounded, Direction::Right, 1);
        let second = self.on_integers(Subtract, false, rounded, first);
        let half = self.power_of_two(first);
        let (scaled, rest) = (self.fma(p, half, half), self.power_of_two(second));
        self.on_floats(Multiply, scaled, rest)
    }

    pub(super) fn logistic(&mut self, x: Value) -> Value {
        let negated = self.on_floats(Negate, x, x);
        let (exp, one) = (self.exp(negated), self.number(1.0));
        let sum = self.on_floats(Add, exp, one);
        self.on_floats(Divide, one, sum)
    }

    pub(super) fn tanh(&mut self, x: Value) -> Value {
        let inside = self.within(x, TANH_SATURATED);
        let square = self.on_floats(Multiply, inside, inside);
        let above = self.polynomial(square, &TANH_ABOVE);
        let (above, below) = (self.on_floats(Multiply, inside, above), self.polynomial(square, &TANH_BELOW));
        let ratio = self.on_floats(Divide, above, below);
        let size = self.on_floats(Abs, x, x);
        let is_linear = self.with_number(Less, size, TANH_LINEAR);
        self.choose(is_linear, x, ratio)
    }
}
