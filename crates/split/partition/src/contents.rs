//! What an op holds in its regions and in the functions that it names.

use rustc_hash::FxHashMap;
use tandem_ir::{
    Attribute, Attributes, Diagnostic, Module, OpId, OpKind, RegionId, Result, Side, Symbol, Traits, limits,
};

use crate::prepare::destination;
use crate::{Refusal, Sides};

/// How an op is held in place among the others of its side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// By its operands alone.
    #[default]
    Free,
    /// It stays between the effects around it.
    CanFail,
    /// It keeps its place among all ops that are not free.
    Sequenced,
}

impl Order {
    pub fn of(kind: &OpKind, traits: Traits) -> Self {
        // Even a pure host call can be observed, so calls arrive in the order that they were written.
        if traits.has_effect || matches!(kind, OpKind::HostCall(_)) {
            Self::Sequenced
        } else if traits.can_fail {
            Self::CanFail
        } else {
            Self::Free
        }
    }
}

/// A summary of some ops, with all that they hold and call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    pub marked: Sides,
    pub only_on: Sides,
    /// An op that the chip refuses.
    pub refused: Option<OpId>,
    pub data_dependent_shape: bool,
    pub has_cluster: bool,
    /// The memories that values are moved to.
    pub moves_to: Sides,
    pub has_effect: bool,
    pub order: Order,
}

impl Contents {
    /// Whether some of it belongs on the other side.
    pub fn departs_from(&self, side: Side) -> bool {
        let unfit_for_chip = self.refused.is_some() || self.data_dependent_shape;
        let needs_host = unfit_for_chip || self.moves_to.has(Side::Host);
        (self.marked | self.only_on).has(side.other()) || (side == Side::Device && needs_host)
    }

    fn add(&mut self, other: Self) {
        self.marked |= other.marked;
        self.only_on |= other.only_on;
        self.refused = self.refused.or(other.refused);
        self.data_dependent_shape |= other.data_dependent_shape;
        self.has_cluster |= other.has_cluster;
        self.moves_to |= other.moves_to;
        self.has_effect |= other.has_effect;
        self.order = self.order.max(other.order);
    }
}

/// Works out [`Contents`], reading each function once.
pub struct Survey<'a> {
    refusal: Refusal<'a>,
    functions: FxHashMap<Symbol, Contents>,
}

impl<'a> Survey<'a> {
    pub fn new(refusal: Refusal<'a>) -> Self {
        Self { refusal, functions: FxHashMap::default() }
    }

    /// What is inside an op, not counting the op itself.
    #[inline]
    pub fn inside(&mut self, module: &Module, op: OpId) -> Result<Contents> {
        if holds_nothing(module, op) { Ok(Contents::default()) } else { self.below(module, op, 0) }
    }

    fn below(&mut self, module: &Module, op: OpId, depth: usize) -> Result<Contents> {
        let mut contents = Contents::default();
        let mut named = Vec::new();
        for_each_function(module, op, &mut |name| named.push(name.clone()));
        if module[op].regions.is_empty() && named.is_empty() {
            return Ok(contents);
        }
        // The verifier does not follow the functions that an opaque op mentions.
        if depth > limits::NESTING + limits::ADDED_NESTING {
            let message = format!("regions and calls nest more than {} deep, or recurse", limits::NESTING);
            return Err(Diagnostic::limit(message).at(module.place(op)).help("write the recursion as a loop"));
        }
        for &region in &module[op].regions {
            contents.add(self.region(module, region, depth + 1)?);
        }
        for name in named {
            if let (None, Some(function)) = (self.functions.get(&name), module.function(&name)) {
                let found = self.region(module, function.body, depth + 1)?;
                self.functions.insert(name.clone(), found);
            }
            contents.add(self.functions[&name]);
        }
        Ok(contents)
    }

    fn region(&mut self, module: &Module, region: RegionId, depth: usize) -> Result<Contents> {
        let mut contents = Contents::default();
        for &id in &module[region].ops {
            let (op, traits) = (&module[id], module.traits(id));
            // Both sides have the constants, so a mark on one asks for nothing.
            let mark = op.mark.filter(|_| !matches!(op.kind, OpKind::Constant(_)));
            let may_be_refused = contents.refused.is_none() && mark != Some(Side::Host);
            contents.add(Contents {
                marked: mark.map_or(Sides::NEITHER, Sides::of),
                only_on: traits.only_on.map_or(Sides::NEITHER, Sides::of),
                refused: (may_be_refused && (self.refusal)(module, id).is_some()).then_some(id),
                data_dependent_shape: traits.data_dependent_shape,
                has_cluster: matches!(op.kind, OpKind::Cluster { .. }),
                moves_to: destination(module, id).map_or(Sides::NEITHER, Sides::of),
                has_effect: traits.has_effect,
                order: Order::of(&op.kind, traits),
            });
            if !holds_nothing(module, id) {
                contents.add(self.below(module, id, depth)?);
            }
        }
        Ok(contents)
    }
}

/// A quick test that most ops pass.
#[inline]
fn holds_nothing(module: &Module, op: OpId) -> bool {
    let may_name = matches!(module[op].kind, OpKind::CustomCall(_) | OpKind::Opaque(_)) && module.functions().len() > 1;
    module[op].regions.is_empty() && module[op].kind.callee().is_none() && !may_name
}

/// Visits the name of each function of the module that an op calls or mentions.
pub fn for_each_function(module: &Module, op: OpId, visit: &mut dyn FnMut(&Symbol)) {
    fn in_attribute(attribute: &Attribute, visit: &mut dyn FnMut(&Symbol)) {
        match attribute {
            Attribute::Symbol(name) => visit(name),
            Attribute::Array(items) => items.iter().for_each(|item| in_attribute(item, visit)),
            Attribute::Dictionary(entries) => in_attributes(entries, visit),
            _ => {}
        }
    }
    fn in_attributes(attributes: &Attributes, visit: &mut dyn FnMut(&Symbol)) {
        attributes.entries().iter().for_each(|(_, attribute)| in_attribute(attribute, visit));
    }
    let op = &module[op];
    let mut visit = |name: &Symbol| {
        if module.function(name).is_some() {
            visit(name);
        }
    };
    match &op.kind {
        OpKind::Opaque(opaque) if module.functions().len() > 1 => {
            in_attributes(&opaque.properties, &mut visit);
            in_attributes(&op.attributes, &mut visit);
        }
        kind => kind.functions().for_each(visit),
    }
}
