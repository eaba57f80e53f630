//! Random programs whose results no correct engine can disagree on.
//!
//! Floats only ever hold whole numbers that their type represents exactly, so neither the order of a sum nor a fused
//! multiply-add shows. For that, each float value has a bound, and is clamped before an op could pass its type's limit.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem_ir::ElementType::{self, *};
use tandem_ir::op::{Binary, Pad, Unary};
use tandem_ir::{Builder, Literal, Location, Module, OpKind, RegionId, Shape, Tensor, Type, ValueId};

/// The bound of floats that are arguments, constants, loop state or the results of a region.
pub const SMALL: f64 = 8.0;

#[derive(Clone, Debug)]
pub struct Item {
    pub value: ValueId,
    pub element: ElementType,
    pub dims: Shape,
    /// Of a float's size, or of each part of a complex number.
    pub bound: f64,
}

pub struct Generator<'m> {
    pub builder: Builder<'m>,
    pub random: Pcg64,
    /// The values that an op here may read, oldest first.
    pub scope: Vec<Item>,
    pub depth: usize,
    /// The most elements in a tensor.
    pub largest: usize,
    /// A product that is not in scope, and waits for the next region.
    pub to_transpose: Option<Item>,
    /// A program keeps to a few types and sizes, so that its values fit together.
    elements: Vec<ElementType>,
    sizes: Vec<usize>,
}

/// A module and arguments for it.
pub fn program(seed: u64, largest: usize) -> (Module, Vec<Tensor>) {
    const COMMON: [ElementType; 5] = [F32, F32, I32, F64, U32];
    const RARE: [ElementType; 14] = [Bool, I8, U8, I16, U16, I64, U64, BF16, F16, C64, C128, I4, U4, F8E4M3FN];
    let (mut module, mut random) = (Module::default(), Pcg64::seed_from_u64(seed ^ (largest as u64) << 32));
    let elements = [&COMMON[..], &COMMON, &RARE].map(|list| *list.choose(&mut random).unwrap()).to_vec();
    let sizes = [largest, largest.isqrt(), largest.isqrt(), 4, 1]
        .map(|most| random.random_range(most.div_ceil(3)..=most))
        .to_vec();
    let builder = Builder::new(&mut module, Location::default());
    let mut generator =
        Generator { builder, random, scope: Vec::new(), depth: 0, largest, to_transpose: None, elements, sizes };
    let arguments: Vec<Tensor> = (0..generator.below(3) + 2)
        .map(|_| {
            let (element, dims) = (generator.element(), generator.dims());
            generator.data(element, &dims)
        })
        .collect();
    let body = generator.region(arguments.iter().map(Type::of).collect(), &mut |generator, _| {
        let most = generator.one_of(&[4, 10, 20]);
        let count = generator.below(most) + 1;
        generator.ops(count);
        let newest = generator.scope.last().unwrap().value;
        (0..generator.below(count + 1)).map(|_| generator.any().value).chain([newest]).collect()
    });
    module.define("main", true, body);
    (module, arguments)
}

pub fn is_inexact(element: ElementType) -> bool {
    element.is_float() || element.is_complex()
}

/// Up to here a float type holds every whole number.
pub fn limit(element: ElementType) -> f64 {
    element.real().float_format().map_or(f64::INFINITY, |format| f64::from(format.mantissa_bits.min(30) + 1).exp2())
}

impl Generator<'_> {
    pub fn below(&mut self, end: usize) -> usize {
        self.random.random_range(0..end.max(1))
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    pub fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.random).unwrap().clone()
    }

    pub fn element(&mut self) -> ElementType {
        *self.elements.choose(&mut self.random).unwrap()
    }

    /// A size that, times `beside`, stays within the largest tensor.
    pub fn size(&mut self, beside: usize) -> usize {
        let fitting: Vec<_> = self.sizes.iter().copied().filter(|size| size * beside <= self.largest).collect();
        if self.chance(0.003) { 0 } else { fitting.choose(&mut self.random).copied().unwrap_or(1) }
    }

    pub fn dims(&mut self) -> Shape {
        let mut dims = Shape::new();
        for _ in 0..self.one_of(&[0, 1, 1, 2, 2, 2, 3]) {
            let size = self.size(dims.iter().product());
            dims.insert(self.below(dims.len() + 1), size);
        }
        dims
    }

    pub fn data(&mut self, element: ElementType, dims: &[usize]) -> Tensor {
        let (part, is_wild) = (element.real(), element.is_integer() && element.bits() >= 8 && self.chance(0.3));
        let lowest = if element.class() == tandem_ir::ElementClass::Unsigned || element == Bool { 0 } else { -7 };
        let choices: Vec<Tensor> =
            (lowest..if element == Bool { 2 } else { 8 }).map(|x| Tensor::filled(part, &[], x.into())).collect();
        let mut tensor = Tensor::zeros(element, dims);
        if is_wild {
            self.random.fill(tensor.bytes_mut());
        } else {
            let slots = tensor.bytes_mut().chunks_exact_mut(part.size());
            slots.for_each(|slot| slot.copy_from_slice(choices.choose(&mut self.random).unwrap().bytes()));
        }
        tensor
    }

    pub fn item(&self, value: ValueId, bound: f64) -> Item {
        Item { value, element: self.builder.element(value), dims: self.builder.dims(value), bound }
    }

    /// Puts a value in scope.
    pub fn keep(&mut self, value: ValueId, bound: f64) -> Item {
        self.scope.push(self.item(value, bound));
        self.item(value, bound)
    }

    /// A region whose arguments are in scope, with the bound [`SMALL`], while `fill` writes it.
    pub fn region(&mut self, types: Vec<Type>, fill: &mut dyn FnMut(&mut Self, &[Item]) -> Vec<ValueId>) -> RegionId {
        let region = self.builder.module.new_region(types);
        let (outer_ops, outer_scope) = (std::mem::take(&mut self.builder.ops), self.scope.len());
        let arguments = self.builder.module[region].arguments.clone();
        let arguments: Vec<Item> = arguments.into_iter().map(|argument| self.keep(argument, SMALL)).collect();
        self.depth += 1;
        self.builder.module[region].results = fill(self, &arguments);
        self.depth -= 1;
        self.builder.module[region].ops = std::mem::replace(&mut self.builder.ops, outer_ops);
        self.scope.truncate(outer_scope);
        region
    }

    /// A value in scope, most likely a recent one.
    pub fn any(&mut self) -> Item {
        let reach = self.one_of(&[1, 3, 6, usize::MAX]).min(self.scope.len());
        let back = self.below(reach);
        self.scope[self.scope.len() - 1 - back].clone()
    }

    /// A value of this type: one in scope, a constant, or another that is bent to fit.
    pub fn like(&mut self, element: ElementType, dims: &[usize]) -> Item {
        let fitting: Vec<Item> =
            self.scope.iter().filter(|item| item.element == element && *item.dims == *dims).cloned().collect();
        if !fitting.is_empty() && self.chance(0.65) {
            return self.one_of(&fitting);
        }
        if self.chance(0.2) {
            let is_splat = dims.iter().product::<usize>() > 64 || self.chance(0.5);
            let data = self.data(element, if is_splat { &[] } else { dims });
            let value = self.builder.literal(Literal { ty: Type::tensor(element, dims), data });
            return self.keep(value, SMALL);
        }
        let source = self.any();
        let source = self.resized(&source, dims);
        let item = self.converted(&source, element);
        self.keep(item.value, item.bound)
    }

    /// Like [`Generator::like`], within a bound.
    pub fn bounded(&mut self, element: ElementType, dims: &[usize], bound: f64) -> Item {
        let item = self.like(element, dims);
        self.clamped(&item, bound)
    }

    pub fn clamped(&mut self, x: &Item, bound: f64) -> Item {
        if !is_inexact(x.element) || x.bound <= bound {
            return x.clone();
        }
        let (builder, bound) = (&mut self.builder, bound.floor().min(SMALL));
        let clamp = |builder: &mut Builder, part: ValueId| {
            let [min, max] = [-bound, bound].map(|end| builder.splat(x.element.real(), &[], end));
            builder.value(OpKind::Clamp, &[min, part, max], builder.ty(part))
        };
        let value = if x.element.is_complex() {
            let [real, imaginary] = [Unary::Real, Unary::Imag].map(|op| builder.unary(op, x.value));
            let (real, imaginary) = (clamp(builder, real), clamp(builder, imaginary));
            builder.binary(Binary::Complex, real, imaginary)
        } else {
            clamp(builder, x.value)
        };
        self.item(value, bound)
    }

    pub fn converted(&mut self, x: &Item, element: ElementType) -> Item {
        let mut x = self.clamped(x, limit(element));
        if x.element.is_complex() && !element.is_complex() {
            let part = self.one_of(&[Unary::Real, Unary::Imag]);
            x.value = self.builder.unary(part, x.value);
        } else if !is_inexact(x.element) && is_inexact(element) {
            if x.element != Bool {
                let (op, operand) =
                    (self.one_of(&[Binary::And, Binary::Remainder]), self.builder.splat_like(x.value, 7.0));
                x.value = self.builder.binary(op, x.value, operand);
            }
            x.bound = SMALL;
        }
        let value = self.builder.convert(x.value, element);
        self.item(value, x.bound)
    }

    fn resized(&mut self, x: &Item, dims: &[usize]) -> Item {
        let mut free: Vec<usize> = (0..dims.len()).collect();
        let place = |&size: &usize| Some(free.remove(free.iter().position(|&axis| dims[axis] == size || size == 1)?));
        let (from, to) = (x.dims.iter().product::<usize>(), dims.iter().product::<usize>());
        let value = match x.dims.iter().map(place).collect::<Option<Shape>>() {
            _ if from == to && (*x.dims == *dims || self.chance(0.5)) => self.builder.reshape(x.value, dims),
            Some(dimensions) => self.builder.broadcast(x.value, dims, &dimensions),
            None if x.dims.len() == dims.len() => self.fitted(x.value, dims),
            None => {
                let flat = self.builder.reshape(x.value, &[from]);
                let flat = self.fitted(flat, &[to]);
                self.builder.reshape(flat, dims)
            }
        };
        self.item(value, x.bound.max(1.0))
    }

    /// Slices or pads to other sizes of the same rank.
    pub fn fitted(&mut self, x: ValueId, dims: &[usize]) -> ValueId {
        let from = self.builder.dims(x);
        if from.iter().zip(dims).all(|(from, to)| from >= to) && self.chance(0.8) {
            let mut slice = tandem_ir::op::Slice::default();
            for (&from, &to) in from.iter().zip(dims) {
                let stride = if self.chance(0.7) { 1 } else { 1 + self.below((from / to.max(1)).min(3)) };
                let span = (to * stride).saturating_sub(stride - 1);
                let start = self.below(from - span + 1);
                slice.start_indices.push(start);
                slice.limit_indices.push(start + span);
                slice.strides.push(stride);
            }
            return self.builder.slice(x, slice);
        }
        let mut pad = Pad::default();
        for (&from, &to) in from.iter().zip(dims) {
            let interior = usize::from(self.chance(0.2));
            let growth = to as i64 - (from + interior * from.saturating_sub(1)) as i64;
            let low = self.random.random_range(growth.min(0)..=growth.max(0));
            pad.edge_padding_low.push(low);
            pad.edge_padding_high.push(growth - low);
            pad.interior_padding.push(interior);
        }
        let (element, filler) = (self.builder.element(x), self.one_of(&[0.0, 1.0]));
        let filler = self.builder.splat(element, &[], filler);
        self.builder.value(OpKind::Pad(pad.into()), &[x, filler], Type::tensor(element, dims))
    }

    pub fn ops(&mut self, count: usize) {
        for _ in 0..count {
            let x = self.any();
            match self.below(100) {
                0..36 => self.elementwise(x),
                36..62 => self.movement(x),
                62..80 => self.structured(x),
                _ if self.depth <= 3 => self.control(x),
                _ => self.request(x),
            }
        }
    }
}
