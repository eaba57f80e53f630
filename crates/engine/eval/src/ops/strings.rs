//! Strings stand in ops as their ranks among all the strings involved, so that moving and comparing numbers serves them.

use tandem_ir::{Diagnostic, ElementType, Result, Tensor, Type};

/// The type that the elements have while an op works on them.
pub(crate) fn stored_element(ty: &Type) -> Result<ElementType> {
    match ty.element() {
        Some(ElementType::String) => Ok(ElementType::U64),
        Some(element) => Ok(element),
        None => Err(Diagnostic::unsupported(format!("values of type {ty} cannot be computed with"))),
    }
}

/// Sorted and distinct. The empty string is first, so that zeros stand for it.
pub(crate) struct StringTable(Vec<Vec<u8>>);

impl StringTable {
    /// Replaces each tensor of strings by one of ranks.
    pub(crate) fn intern(tensors: &mut [Tensor]) -> Self {
        let mut strings: Vec<&[u8]> = tensors.iter().flat_map(Tensor::strings).map(Vec::as_slice).collect();
        strings.push(b"");
        strings.sort_unstable();
        strings.dedup();
        let table: Vec<Vec<u8>> = strings.into_iter().map(<[u8]>::to_vec).collect();
        for tensor in tensors.iter_mut().filter(|tensor| tensor.element() == ElementType::String) {
            let ranks = tensor.strings().iter().map(|string| table.partition_point(|other| other < string) as u64);
            *tensor = Tensor::new(tensor.shape(), &ranks.collect::<Vec<_>>());
        }
        Self(table)
    }

    pub(crate) fn resolve(&self, ranks: &Tensor) -> Result<Tensor> {
        let strings = ranks.values::<u64>().iter().map(|&rank| self.0.get(rank as usize).cloned());
        let strings =
            strings.collect::<Option<_>>().ok_or_else(|| Diagnostic::unsupported("strings have no arithmetic"))?;
        Ok(Tensor::from_strings(ranks.shape(), strings))
    }
}
