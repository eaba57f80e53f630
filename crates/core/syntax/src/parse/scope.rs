//! The names of values that can be used at a point.

use rustc_hash::FxHashMap;
use tandem_ir::ValueId;

/// `%name:3` stands for three values, which are numbered one after another.
type Binding = (ValueId, u32);

pub struct Scope<'a> {
    /// Nearly all names are `%N` or `%argN`, and need no hashing.
    numbered: Vec<Option<Binding>>,
    /// Keeps the table in proportion to the text.
    most_numbered: usize,
    named: FxHashMap<&'a str, Binding>,
    /// In order of definition, for forgetting them at the end of a region.
    keys: Vec<Key<'a>>,
}

enum Key<'a> {
    Number(usize),
    Name(&'a str),
}

impl<'a> Scope<'a> {
    pub fn new(text: &str) -> Self {
        Self { numbered: Vec::new(), most_numbered: text.len() / 8, named: FxHashMap::default(), keys: Vec::new() }
    }

    #[inline]
    fn key(&self, name: &'a str) -> Key<'a> {
        let (digits, family) = match name.as_bytes() {
            [b'%', b'a', b'r', b'g', digits @ ..] => (digits, 1),
            [_, digits @ ..] => (digits, 0),
            [] => return Key::Name(name),
        };
        if matches!(digits, [] | [b'0', _, ..]) || digits.len() > 9 || !digits.iter().all(u8::is_ascii_digit) {
            return Key::Name(name);
        }
        let index = 2 * digits.iter().fold(0, |number, digit| 10 * number + usize::from(digit - b'0')) + family;
        if index < self.most_numbered { Key::Number(index) } else { Key::Name(name) }
    }

    #[inline]
    pub fn get(&self, name: &'a str) -> Option<Binding> {
        match self.key(name) {
            Key::Number(index) => *self.numbered.get(index)?,
            Key::Name(name) => self.named.get(name).copied(),
        }
    }

    /// Returns whether the name was free.
    #[inline]
    pub fn define(&mut self, name: &'a str, first: ValueId, count: u32) -> bool {
        let key = self.key(name);
        let earlier = match key {
            Key::Number(index) => {
                if index >= self.numbered.len() {
                    self.numbered.resize(index + 1, None);
                }
                self.numbered[index].replace((first, count))
            }
            Key::Name(name) => self.named.insert(name, (first, count)),
        };
        self.keys.push(key);
        earlier.is_none()
    }

    pub fn height(&self) -> usize {
        self.keys.len()
    }

    pub fn forget_above(&mut self, height: usize) {
        for key in self.keys.drain(height..) {
            match key {
                Key::Number(index) => self.numbered[index] = None,
                Key::Name(name) => _ = self.named.remove(name),
            }
        }
    }
}
