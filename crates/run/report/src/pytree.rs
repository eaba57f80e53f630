//! The paths by which JAX names the leaves of a function's arguments.

/// The pytrees that hold a leaf, from the outermost to the leaf itself: `a`, `a[0]`, `a[0].b`.
pub(crate) fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    // A key stands in brackets as Python prints it, and may hold dots and brackets of its own.
    let (mut depth, mut open_quote) = (0usize, None);
    let starts_step = move |&(_, letter): &(usize, char)| {
        let is_outside = depth == 0;
        match (open_quote, letter) {
            (Some(quote), _) if quote == letter => open_quote = None,
            (None, '\'' | '"') if !is_outside => open_quote = Some(letter),
            (None, '[') => depth += 1,
            (None, ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside && matches!(letter, '[' | '.')
    };
    path.char_indices().filter(starts_step).map(|(at, _)| &path[..at]).chain([path])
}

#[cfg(test)]
mod tests {
    use super::prefixes;

    #[test]
    fn a_key_is_never_cut() {
        for key in ["0", "1.5", "'w.0'", "'a].b['", r#""it's""#] {
            let (branch, leaf) = (format!("state[{key}]"), format!("state[{key}].bias"));
            assert_eq!(Vec::from_iter(prefixes(&leaf)), ["state", &branch, &leaf]);
        }
    }
}
