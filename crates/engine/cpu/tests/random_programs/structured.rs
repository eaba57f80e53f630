//! Random reductions, products, windows, sorts, gathers and scatters.

use tandem_ir::op::{Binary, Convolution, Direction, Dot, Gather, Scatter, Window};
use tandem_ir::{ElementType, OpKind, Shape, Type};

use crate::generator::{Generator, Item, SMALL, limit};

fn count(dims: &[usize]) -> usize {
    dims.iter().product()
}

fn without(dims: &[usize], axes: &[usize]) -> Shape {
    (0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect()
}

impl Generator<'_> {
    pub fn structured(&mut self, x: Item) {
        let is_ordered = !x.element.is_complex() && x.element != ElementType::Bool;
        match self.below(13) {
            _ if x.dims.is_empty() || count(&x.dims) == 0 => self.reduce(x),
            0..3 if x.element != ElementType::Bool => self.dot(x),
            3 => self.window(x),
            4 => self.gather(x),
            5 => self.scatter(x),
            6 if is_ordered && count(&x.dims) <= 10_000 => self.sort(x),
            7 if is_ordered => self.argmax(x),
            8 if is_ordered && x.dims.len() == 3 => self.convolution(x),
            9 => self.map(x),
            _ => self.reduce(x),
        }
    }

    /// An op that folds `terms` elements of `x` exactly: it, its identity, `x` made small enough, and the result's bound.
    fn fold(&mut self, x: &Item, terms: usize) -> (Binary, f64, Item, f64) {
        let most = limit(x.element) / terms.max(1) as f64;
        let lowest = match x.element.class() {
            tandem_ir::ElementClass::Signed => -f64::from(x.element.bits() - 1).exp2(),
            tandem_ir::ElementClass::Float => -limit(x.element),
            _ => 0.0,
        };
        if x.element == ElementType::Bool {
            let (op, identity) = self.one_of(&[(Binary::Or, 0.0), (Binary::And, 1.0)]);
            (op, identity, x.clone(), 1.0)
        } else if !x.element.is_complex() && (most < 1.0 || self.chance(0.3)) {
            (Binary::Maximum, lowest, x.clone(), limit(x.element))
        } else {
            let x = self.clamped(x, most);
            (Binary::Add, 0.0, x.clone(), x.bound * terms as f64)
        }
    }

    fn reduce(&mut self, x: Item) {
        let axes = self.some_axes(x.dims.len());
        let (op, identity, x, bound) = self.fold(&x, axes.iter().map(|&axis| x.dims[axis]).product());
        let init = self.builder.splat(x.element, &[], identity);
        let body = self.folding_body(op, x.element);
        let ty = Type::tensor(x.element, &without(&x.dims, &axes));
        let results =
            self.builder.op(OpKind::Reduce { dimensions: axes[..].into() }, &[x.value, init], vec![ty], &[body]);
        self.keep(results[0], bound);
    }

    /// As JAX writes it.
    fn argmax(&mut self, x: Item) {
        let (axis, builder) = (self.below(x.dims.len()), &mut self.builder);
        let indices = builder.iota(ElementType::I32, &x.dims, axis);
        let inits = [builder.splat(x.element, &[], 0.0), builder.splat(ElementType::I32, &[], 0.0)];
        let scalars = builder.module.types(&[inits, inits].concat());
        let body = builder.region(scalars, |builder, a| {
            let (greater, is_nan) =
                (builder.compare(Direction::Gt, a[0], a[2]), builder.compare(Direction::Ne, a[0], a[0]));
            let (equal, earlier) =
                (builder.compare(Direction::Eq, a[0], a[2]), builder.compare(Direction::Lt, a[1], a[3]));
            let (wins, ties) =
                (builder.binary(Binary::Or, greater, is_nan), builder.binary(Binary::And, equal, earlier));
            let keeps = builder.binary(Binary::Or, wins, ties);
            vec![builder.select(wins, a[0], a[2]), builder.select(keeps, a[1], a[3])]
        });
        let types = [x.element, ElementType::I32].map(|element| Type::tensor(element, &without(&x.dims, &[axis])));
        let kind = OpKind::Reduce { dimensions: [axis].into() };
        for result in builder.op(kind, &[x.value, indices, inits[0], inits[1]], types.to_vec(), &[body]) {
            self.keep(result, x.bound);
        }
    }

    /// A running fold along one dimension, or pooling.
    fn window(&mut self, x: Item) {
        let (ones, axis) = (Shape::from_elem(1, x.dims.len()), self.below(x.dims.len()));
        let (window_dimensions, window_strides, padding) = (ones.clone(), ones.clone(), vec![(0, 0); ones.len()]);
        let mut window =
            Window { window_dimensions, window_strides, base_dilations: ones.clone(), window_dilations: ones, padding };
        let mut dims = x.dims.clone();
        if self.chance(0.5) {
            let reach = x.dims[axis] as i64 - 1;
            (window.window_dimensions[axis], window.padding[axis]) =
                (x.dims[axis], self.one_of(&[(reach, 0), (0, reach)]));
        } else {
            for axis in self.some_axes(dims.len()) {
                let (low, high, stride) = (self.below(2), self.below(2), 1 + self.below(2));
                let size = 1 + self.below(3.min(dims[axis]));
                (window.window_dimensions[axis], window.window_strides[axis]) = (size, stride);
                (window.padding[axis], dims[axis]) =
                    ((low as i64, high as i64), (low + dims[axis] + high - size) / stride + 1);
            }
        }
        let (op, identity, x, bound) = self.fold(&x, count(&window.window_dimensions));
        let (init, body) = (self.builder.splat(x.element, &[], identity), self.folding_body(op, x.element));
        let results = self.builder.op(
            OpKind::ReduceWindow(window.into()),
            &[x.value, init],
            vec![Type::tensor(x.element, &dims)],
            &[body],
        );
        self.keep(results[0], bound);
    }

    /// `x` and a tensor of shape `dims`, small enough for sums of `terms` products, and the bound of those.
    fn factors(&mut self, x: &Item, dims: &[usize], terms: usize) -> (Item, Item, f64) {
        let most = (limit(x.element) / (2 * terms.max(1)) as f64).sqrt();
        let (a, b) = (self.clamped(x, most), self.bounded(x.element, dims, most));
        let bound = (2 * terms) as f64 * a.bound * b.bound;
        (a, b, bound)
    }

    fn dot(&mut self, x: Item) {
        let axes = self.permutation(x.dims.len());
        let batches = usize::from(axes.len() > 1 && self.chance(0.3));
        let shared = &axes[..axes.len().min(batches + self.one_of(&[0, 1, 1, 1, 1, 2]))];
        let mut sizes: Shape = shared.iter().map(|&axis| x.dims[axis]).collect();
        let (terms, batch, rows) = (count(&sizes[batches..]), Shape::from(&sizes[..batches]), without(&x.dims, shared));
        if self.chance(0.7) {
            sizes.push(self.size(count(&sizes).max(count(&batch) * count(&rows)).max(count(&x.dims) / 30)));
        }
        let places = self.permutation(sizes.len());
        let mut dims = sizes.clone();
        places.iter().zip(&sizes).for_each(|(&place, &size)| dims[place] = size);
        let dot = Dot {
            lhs_batching_dimensions: shared[..batches].into(),
            rhs_batching_dimensions: places[..batches].into(),
            lhs_contracting_dimensions: shared[batches..].into(),
            rhs_contracting_dimensions: places[batches..shared.len()].into(),
            ..Dot::default()
        };
        let (a, b, bound) = self.factors(&x, &dims, terms);
        let ty = Type::tensor(x.element, &[&batch[..], &rows, &sizes[shared.len()..]].concat());
        let value = self.builder.value(OpKind::DotGeneral(dot.into()), &[a.value, b.value], ty);
        self.keep(value, bound);
    }

    fn convolution(&mut self, x: Item) {
        let (input, output) = (self.permutation(3), self.permutation(3));
        let [batch, length, features] = [0, 1, 2].map(|role| x.dims[input[role]]);
        let groups = if self.chance(0.3) { features } else { 1 };
        let (size, outputs) = (1 + self.below(length.min(3)), groups * (1 + self.below(2)));
        let (stride, dilation, low, high) = (1 + self.below(2), 1 + self.below(2), self.below(3), self.below(2));
        let mut dims = [0; 3];
        let positions = (low + (length - 1) * dilation + 1 + high - size) / stride + 1;
        output.iter().zip([batch, positions, outputs]).for_each(|(&axis, size)| dims[axis] = size);
        let conv = Convolution {
            window_strides: [stride][..].into(),
            padding: vec![(low as i64, high as i64)],
            lhs_dilation: [dilation][..].into(),
            rhs_dilation: [1][..].into(),
            window_reversal: vec![self.chance(0.2)],
            input_batch_dimension: input[0],
            input_spatial_dimensions: input[1..2].into(),
            input_feature_dimension: input[2],
            kernel_spatial_dimensions: [0][..].into(),
            kernel_input_feature_dimension: 1,
            kernel_output_feature_dimension: 2,
            output_batch_dimension: output[0],
            output_spatial_dimensions: output[1..2].into(),
            output_feature_dimension: output[2],
            feature_group_count: groups,
            batch_group_count: 1,
            precision_config: Vec::new(),
        };
        let (a, b, bound) = self.factors(&x, &[size, features / groups, outputs], size * features);
        let value =
            self.builder.value(OpKind::Convolution(conv.into()), &[a.value, b.value], Type::tensor(x.element, &dims));
        self.keep(value, bound);
    }

    fn sort(&mut self, x: Item) {
        let element = self.element();
        let (payload, dimension) = (self.like(element, &x.dims), self.below(x.dims.len()));
        let body = self.comparator(x.element, element);
        let operands = [x.value, payload.value];
        let results = self.builder.op(
            OpKind::Sort { dimension, is_stable: true },
            &operands,
            self.builder.module.types(&operands),
            &[body],
        );
        self.keep(results[0], x.bound);
        self.keep(results[1], payload.bound);
    }

    /// Windows of `x` at indices along one dimension: that dimension, the indices, the window, the dimensions that it
    /// drops, and the shape of all the windows.
    fn windows(&mut self, x: &Item) -> (usize, Item, Shape, Shape, Shape) {
        let (axis, mut window) = (self.below(x.dims.len()), self.part_of(&x.dims));
        let dropped = Shape::from_iter(self.chance(0.7).then_some(axis));
        dropped.iter().for_each(|&axis| window[axis] = 1);
        let number = self.size(count(&window));
        let all = [&[number], &without(&window, &dropped)[..]].concat().into();
        (axis, self.like(ElementType::I32, &[number, 1]), window, dropped, all)
    }

    fn gather(&mut self, x: Item) {
        let (axis, indices, slice_sizes, collapsed_slice_dims, dims) = self.windows(&x);
        let (offset_dims, start_index_map) = ((1..dims.len()).collect(), [axis][..].into());
        let gather = Gather {
            offset_dims,
            collapsed_slice_dims,
            start_index_map,
            index_vector_dim: 1,
            slice_sizes,
            ..Gather::default()
        };
        let value = self.builder.value(
            OpKind::Gather(gather.into()),
            &[x.value, indices.value],
            Type::tensor(x.element, &dims),
        );
        self.keep(value, x.bound);
    }

    fn scatter(&mut self, x: Item) {
        let (axis, indices, _, inserted_window_dims, dims) = self.windows(&x);
        let most = limit(x.element) / (dims[0] + 1) as f64;
        let (x, updates) = (self.clamped(&x, most), self.bounded(x.element, &dims, most));
        let body = match self.below(5) {
            0 | 1 => self.builder.combiner(Binary::Add, x.element),
            2 if !x.element.is_complex() => self.folding_body(Binary::Maximum, x.element),
            _ => self.builder.region(vec![Type::tensor(x.element, &[]); 2], |_, pair| vec![pair[1]]),
        };
        let (update_window_dims, scatter_dims_to_operand_dims) = ((1..dims.len()).collect(), [axis][..].into());
        let scatter = Scatter {
            update_window_dims,
            inserted_window_dims,
            scatter_dims_to_operand_dims,
            index_vector_dim: 1,
            ..Scatter::default()
        };
        let operands = [x.value, indices.value, updates.value];
        let results =
            self.builder.op(OpKind::Scatter(scatter.into()), &operands, vec![self.builder.ty(x.value)], &[body]);
        self.keep(results[0], SMALL.max(x.bound + updates.bound * dims[0] as f64));
    }
}
