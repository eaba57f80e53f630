//! Reads the functions of a long text from its start and from its middle at once.
//!
//! The middle is a guess. What was read from there counts only if the first reader arrives exactly at it and nothing is
//! wrong with it; otherwise the first reader goes on, and reports the error as it would have alone.

use tandem_ir::{Result, limits, threads};

use super::{BYTES_PER_OP, Parser};

const FUNCTION: &str = "func.func ";
/// A shorter text is read in a few milliseconds anyway.
const LONG_TEXT: usize = 2 << 20;

impl Parser<'_> {
    pub(super) fn is_at_function(&mut self) -> bool {
        self.peek() == b'f' && self.rest().starts_with(FUNCTION.as_bytes())
    }

    /// Reads at least one of the functions that come next.
    pub(super) fn functions_in_halves(&mut self) -> Result<()> {
        let rest = self.rest();
        let from = self.at + rest.len() / 2;
        let find = || memchr::memmem::find(&self.text.as_bytes()[from..], FUNCTION.as_bytes());
        let Some(middle) = (rest.len() >= LONG_TEXT).then(find).flatten().map(|at| from + at) else {
            return self.item();
        };

        let mut later = Parser::new(self.source);
        (later.at, later.depths) = (middle, self.depths);
        (later.aliases, later.locations) = (self.aliases.clone(), self.locations.only_aliases());
        later.reserve();
        let ops = rest.len() / BYTES_PER_OP;
        let (first, second) =
            threads::both(ops, || self.functions_before(middle), || later.functions_before(usize::MAX));
        first?;
        let is_sound = second.is_ok()
            && self.start() == middle
            && self.expanded + later.expanded <= limits::ALIAS_BYTES
            && later.module.functions().iter().all(|function| self.module.function(&function.name).is_none());
        if is_sound {
            let origins = self.locations.append(&later.locations);
            self.module.append(std::mem::take(&mut later.module), origins);
            self.inline_meshes.append(&mut later.inline_meshes);
            (self.at, self.expanded) = (later.at, self.expanded + later.expanded);
        }
        Ok(())
    }

    fn functions_before(&mut self, end: usize) -> Result<()> {
        while self.is_at_function() && self.at < end {
            self.item()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tandem_ir::{Result, Source};

    use super::LONG_TEXT;

    const COUNT: usize = 64;

    /// Functions of five lines each, with `padding` repeated in a comment to make the text long.
    fn functions(padding: &str) -> String {
        let padding = padding.repeat(LONG_TEXT / padding.len() / (COUNT - 1));
        let function = |n| {
            format!(
                "func.func @f{n}(%x: !t) -> !t {{\n// {padding}\n\
                 %0 = \"a.b\"(%x) ({{ \"a.yield\"(%x) : (!t) -> () }}) : (!t) -> !t loc(\"f.py\":{n}:1)\n\
                 return %0 : !t\n}}\n"
            )
        };
        (0..COUNT).map(function).collect()
    }

    fn reprinted(text: &str) -> Result<String> {
        crate::parse(Source::new("long.mlir", format!("!t = tensor<f32> {text}"))).map(|module| crate::print(&module))
    }

    /// Functions outside any module are read by one reader.
    #[test]
    fn two_readers_give_what_one_does_even_if_the_middle_is_no_function() {
        for text in [functions("x"), functions("func.func ")] {
            assert_eq!(reprinted(&format!("module {{ {text} }}")).unwrap(), reprinted(&text).unwrap());
        }
    }

    #[test]
    fn errors_in_the_second_half_keep_their_places() {
        for wrong in ["@f0(%x: !t)", "@f60(%x: !u)"] {
            let error =
                reprinted(&format!("module {{ {} }}", functions("x").replace("@f60(%x: !t)", wrong))).unwrap_err();
            assert_eq!(error.labels[0].place.line, 301, "{error}");
        }
    }
}
