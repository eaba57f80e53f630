//! Regions that read values from around them, where an importer could look further than its own region.

use tandem_ir::op::{Binary, Direction, Dot};
use tandem_ir::{ElementType, OpKind, RegionId, Type, ValueId};

use crate::generator::{Generator, Item, SMALL};

impl Generator<'_> {
    /// A product whose one reader is a transposition inside the next region. Side by side, the two would be fused.
    pub fn product_for_a_region(&mut self) {
        let element = self.one_of(&[ElementType::F32, ElementType::I32]);
        let [rows, depth, columns] = [(); 3].map(|()| 1 + self.below(self.largest.isqrt().min(12)));
        let factors = [[rows, depth], [depth, columns]].map(|dims| self.bounded(element, &dims, SMALL).value);
        let dot = Dot {
            lhs_contracting_dimensions: [1][..].into(),
            rhs_contracting_dimensions: [0][..].into(),
            ..Dot::default()
        };
        let product =
            self.builder.value(OpKind::DotGeneral(dot.into()), &factors, Type::tensor(element, &[rows, columns]));
        self.to_transpose = Some(self.item(product, depth as f64 * SMALL * SMALL));
    }

    /// Starts a region with the transposition that waits for one, and shows its result to the test.
    pub fn transpose_captured(&mut self) {
        if let Some(product) = self.to_transpose.take() {
            let transposed = self.builder.transpose(product.value, &[1, 0]);
            let transposed = self.keep(transposed, product.bound);
            self.request(transposed);
        }
    }

    /// The body of a reduction, a window or a scatter. A maximum may take in a captured scalar, and stays associative.
    pub fn folding_body(&mut self, op: Binary, element: ElementType) -> RegionId {
        if op != Binary::Maximum || self.chance(0.3) {
            return self.builder.combiner(op, element);
        }
        let floor = self.bounded(element, &[], SMALL).value;
        self.builder.region(vec![Type::tensor(element, &[]); 2], |builder, pair| {
            let greater = builder.binary(op, pair[0], pair[1]);
            vec![builder.binary(op, greater, floor)]
        })
    }

    /// A comparator of the first operand's elements, perhaps raised to a captured scalar.
    pub fn comparator(&mut self, key: ElementType, payload: ElementType) -> RegionId {
        let direction = self.one_of(&[Direction::Lt, Direction::Gt]);
        let floor = self.chance(0.4).then(|| self.like(key, &[]).value);
        let scalars = [key, key, payload, payload].map(|element| Type::tensor(element, &[]));
        self.builder.region(scalars.to_vec(), |builder, arguments| {
            let mut raised = |x: ValueId| floor.map_or(x, |floor| builder.binary(Binary::Maximum, x, floor));
            let [a, b] = [raised(arguments[0]), raised(arguments[1])];
            vec![builder.compare(direction, a, b)]
        })
    }

    /// A `map` that gives a captured scalar: always, or on a captured predicate.
    pub fn map(&mut self, x: Item) {
        let scalar = self.like(x.element, &[]);
        let predicate = self.chance(0.7).then(|| self.like(ElementType::Bool, &[]).value);
        let body = self.builder.region(vec![Type::tensor(x.element, &[])], |builder, own| {
            vec![predicate.map_or(scalar.value, |predicate| builder.select(predicate, scalar.value, own[0]))]
        });
        let kind = OpKind::Map { dimensions: (0..x.dims.len()).collect() };
        let results = self.builder.op(kind, &[x.value], vec![self.builder.ty(x.value)], &[body]);
        self.keep(results[0], x.bound.max(scalar.bound));
    }
}
