//! TensorFlow's handles, and its types whose shapes are only partly known.

use tandem_ir::{DYNAMIC, ElementType, Scalar, Shape, TensorType, Type, TypeKind};

const RESOURCE: &str = "!tf_type.resource";

fn opaque_element(ty: &Type) -> Option<&str> {
    match &ty.as_tensor()?.scalar {
        Scalar::Opaque(text) => Some(text),
        _ => None,
    }
}

pub fn is_resource(ty: &Type) -> bool {
    opaque_element(ty).is_some_and(|text| text.starts_with(RESOURCE))
}

/// The result of an island that only orders others.
pub fn is_control(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Opaque(text) if text.starts_with("!tf_executor."))
}

pub fn unranked(element: ElementType) -> Type {
    Type::new(TypeKind::Tensor(TensorType { shape: None, scalar: Scalar::Plain(element), encoding: None }))
}

/// A tensor list of such elements.
pub fn list_of(element: &Type) -> Type {
    let scalar = Scalar::Opaque(format!("!tf_type.variant<{element}>").into());
    Type::new(TypeKind::Tensor(TensorType { shape: Some(Shape::new()), scalar, encoding: None }))
}

/// What a `!tf_type.resource<tensor<...>>` holds.
pub fn content(resource: &Type) -> Option<Type> {
    let mut rest = opaque_element(resource)?.strip_prefix(RESOURCE)?.strip_prefix("<tensor<")?.strip_suffix(">>")?;
    if let Some(element) = rest.strip_prefix("*x") {
        return ElementType::from_name(element).map(unranked);
    }
    let mut dims = Shape::new();
    loop {
        if let Some(element) = ElementType::from_name(rest) {
            return Some(Type::tensor(element, &dims));
        }
        let (size, after) = rest.split_once('x')?;
        dims.push(if size == "?" { DYNAMIC } else { size.parse().ok()? });
        rest = after;
    }
}

/// Whether both hold the same kind of element. What a handle refers to may be stated by one alone.
pub fn same_element(a: &Type, b: &Type) -> bool {
    match (opaque_element(a), opaque_element(b)) {
        (Some(a), Some(b)) => a.split('<').next() == b.split('<').next(),
        _ => a.element() == b.element(),
    }
}

/// Whether one value could have both types.
pub fn compatible(a: &Type, b: &Type) -> bool {
    let agree = |a: &[usize], b: &[usize]| {
        a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
    };
    same_element(a, b) && a.dims().zip(b.dims()).is_none_or(|(a, b)| agree(a, b))
}

/// Whether `a` states something about the shape that `b` leaves open.
pub fn says_more(a: &Type, b: &Type) -> bool {
    match (a.dims(), b.dims()) {
        (Some(a), Some(b)) => a.iter().zip(b).any(|(&a, &b)| a != DYNAMIC && b == DYNAMIC),
        (a, _) => a.is_some(),
    }
}

/// The shape that tensors broadcast to, if all their shapes are known and fit.
pub fn broadcast<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Shape> {
    let mut reversed = Shape::new();
    for ty in types {
        for (at, &size) in ty.static_dims()?.iter().rev().enumerate() {
            match reversed.get_mut(at) {
                None => reversed.push(size),
                Some(known) if *known == 1 => *known = size,
                Some(known) if *known == size || size == 1 => {}
                Some(_) => return None,
            }
        }
    }
    reversed.reverse();
    Some(reversed)
}
