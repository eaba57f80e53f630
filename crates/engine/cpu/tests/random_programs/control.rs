//! Random loops, branches, calls, requests, and regions that run on their own. All but calls capture what is in scope.
//! Their results often alias their inputs and each other.

use tandem_ir::op::{Binary, Direction, HostCall};
use tandem_ir::{ElementType, OpKind, RegionId, Tensor, Type, ValueId};

use crate::generator::{Generator, Item, SMALL};

fn values(items: &[Item]) -> Vec<ValueId> {
    items.iter().map(|item| item.value).collect()
}

impl Generator<'_> {
    pub fn control(&mut self, x: Item) {
        let choice = self.below(13);
        if choice < 10 && self.chance(0.2) {
            self.product_for_a_region();
        }
        match choice {
            0..5 => self.repeat(x),
            5 | 6 => self.branch(x),
            7 | 8 => self.replicate(x),
            9 => self.cluster(x),
            10 => self.call(x),
            _ => self.request(x),
        }
    }

    /// `x` and a few more, often of its type, all small.
    fn several(&mut self, x: Item) -> Vec<Item> {
        let mut items = vec![x.clone()];
        for _ in 0..self.below(4) {
            items.push(if self.chance(0.5) { self.like(x.element, &x.dims) } else { self.any() });
        }
        items.iter().map(|item| self.clamped(item, SMALL)).collect()
    }

    fn types(&self, items: &[Item]) -> Vec<Type> {
        self.builder.module.types(&values(items))
    }

    /// Some ops, and then values of the same types as `models`: those themselves, updates of them, or any others.
    fn ending_like(&mut self, models: &[Item]) -> Vec<ValueId> {
        self.transpose_captured();
        let count = self.below(5);
        self.ops(count);
        let result = |model: &Item| match self.below(8) {
            0 => model.value,
            1 | 2 => self.updated(model, SMALL).value,
            3 | 4 => {
                self.elementwise(model.clone());
                let newest = self.scope[self.scope.len() - 1].clone();
                let converted = self.converted(&newest, model.element);
                self.clamped(&converted, SMALL).value
            }
            _ => self.bounded(model.element, &model.dims, SMALL).value,
        };
        models.iter().map(result).collect()
    }

    fn emit(&mut self, kind: OpKind, operands: &[ValueId], models: &[Item], regions: &[RegionId]) {
        for result in self.builder.op(kind, operands, self.types(models), regions) {
            self.keep(result, SMALL);
        }
    }

    fn repeat(&mut self, x: Item) {
        let (zero, trips) = (self.builder.constant(Tensor::scalar(0)), self.one_of(&[0, 1, 2, 3, 3, 4, 5]));
        let state = [vec![self.item(zero, 0.0)], self.several(x)].concat();
        let condition = self.region(self.types(&state), &mut |this, state| {
            let end = this.builder.constant(Tensor::scalar::<i32>(trips));
            let mut goes_on = this.builder.compare(Direction::Lt, state[0].value, end);
            if this.chance(0.2) {
                this.transpose_captured();
                this.ops(1);
                let also = this.like(ElementType::Bool, &[]).value;
                goes_on = this.builder.binary(Binary::And, goes_on, also);
            }
            vec![goes_on]
        });
        let body = self.region(self.types(&state), &mut |this, state| {
            let one = this.builder.constant(Tensor::scalar(1));
            [vec![this.builder.binary(Binary::Add, state[0].value, one)], this.ending_like(&state[1..])].concat()
        });
        self.emit(OpKind::While, &values(&state), &state, &[condition, body]);
    }

    fn branch(&mut self, x: Item) {
        let (kind, element, count) =
            self.one_of(&[(OpKind::If, ElementType::Bool, 2), (OpKind::Case, ElementType::I32, 3)]);
        let (selector, models) = (self.like(element, &[]).value, self.several(x));
        let branches: Vec<_> =
            (0..count).map(|_| self.region(Vec::new(), &mut |this, _| this.ending_like(&models))).collect();
        self.emit(kind, &[selector], &models, &branches);
    }

    /// Like a manual computation, this is a request, and its region is compiled on its own.
    fn replicate(&mut self, x: Item) {
        let operands = self.several(x);
        let body = self.region(self.types(&operands), &mut |this, arguments| this.ending_like(arguments));
        self.emit(OpKind::Replicate { replicas: 1 }, &values(&operands), &operands, &[body]);
    }

    fn cluster(&mut self, x: Item) {
        let models = self.several(x);
        let body = self.region(Vec::new(), &mut |this, _| this.ending_like(&models));
        self.emit(OpKind::Cluster { soft_placement: false }, &[], &models, &[body]);
    }

    /// Calls a new function, once or twice.
    fn call(&mut self, x: Item) {
        let (operands, outer) = (self.several(x), std::mem::take(&mut self.scope));
        let body = self.region(self.types(&operands), &mut |this, arguments| this.ending_like(arguments));
        self.scope = outer;
        let name = format!("function{}", self.builder.module.functions().len());
        self.builder.module.define(&name, false, body);
        self.emit(OpKind::Call { callee: name[..].into() }, &values(&operands), &operands, &[]);
        if self.chance(0.4) {
            let again = values(&self.scope[self.scope.len() - operands.len()..]);
            self.emit(OpKind::Call { callee: name.into() }, &again, &operands, &[]);
        }
    }

    /// The test answers with the first operands.
    pub fn request(&mut self, x: Item) {
        let operands = self.several(x);
        let answered = self.below(operands.len() + 1);
        let call = HostCall { name: "cb0".into(), has_effect: true, original: None };
        self.emit(OpKind::HostCall(call.into()), &values(&operands), &operands[..answered], &[]);
    }
}
