//! A program's parameters, and finding their arguments in files, in text or at random.

mod convert;
mod random;

use std::path::Path;

use tandem_files::{Entry, read_tensors};
use tandem_ir::{Attribute, Attributes, Diagnostic, Module, Place, Result, Tensor, Type};

use crate::replicas;

/// Where the frameworks, and the parser, put an argument's name.
const NAME_ATTRIBUTES: [&str; 3] = [Attributes::NAME, "jax.arg_info", "tf._user_specified_name"];
/// How many names an error lists.
const NAMES_SHOWN: usize = 8;

/// One argument that a program takes. Tokens do not count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// The name in the Python source, if the framework recorded it.
    pub name: Option<String>,
    pub ty: Type,
    place: Place,
    /// It tells a program that was exported for several platforms which to run as, and may be left out.
    is_platform: bool,
}

pub(crate) fn parameters(host: &Module) -> Result<Vec<Parameter>> {
    let entry = host.entry()?;
    let place = host.source.place(entry.location);
    let (types, platform_index) = (tandem_specialize::input_types(host)?, tandem_jax::platform_index(host));
    let types = match replicas::count(host)? {
        Some(count) => types.iter().map(|ty| replicas::stacked(host, ty, count)).collect::<Result<_>>()?,
        None => types,
    };
    // TensorFlow's iterators and summary writers take no argument, so with those the names would not line up.
    let named = Some(&entry.argument_attributes).filter(|attributes| attributes.len() == types.len());
    let parameter = |(at, ty): (usize, Type)| {
        let name = NAME_ATTRIBUTES.iter().find_map(|name| named?[at].get(name).and_then(Attribute::as_str));
        Parameter { name: name.map(Into::into), ty, place: place.clone(), is_platform: platform_index == Some(at) }
    };
    Ok(types.into_iter().enumerate().map(parameter).collect())
}

impl Parameter {
    fn label(&self, index: usize) -> String {
        self.name.as_ref().map_or(format!("arg{index}"), |name| format!("arg{index} (`{}`)", name.escape_debug()))
    }

    /// A type without a plain element type, such as a TensorFlow variable's, is checked when it is lowered.
    fn require(&self, index: usize, tensor: &Tensor) -> Result<()> {
        if self.ty.element().is_none() || self.ty.admits(tensor) {
            return Ok(());
        }
        let help = if self.ty.element() == Some(tensor.element()) {
            "pass an array of that shape, or export the program for this one"
        } else {
            "pass an array of that type, as with `astype`"
        };
        let message = format!("{} is {}, but the program takes {}", self.label(index), Type::of(tensor), self.ty);
        Err(Diagnostic::invalid(message).at(self.place.clone()).help(help))
    }
}

fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().checked_sub(NAMES_SHOWN + 1).map(|more| format!(" and {} more", more + 1));
    names.take(NAMES_SHOWN).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default()
}

fn signature(parameters: &[Parameter]) -> String {
    let each =
        parameters.iter().enumerate().map(|(at, parameter)| format!("{}: {}", parameter.label(at), parameter.ty));
    format!("the program takes ({})", listed(each))
}

fn at_entry(error: Diagnostic, parameters: &[Parameter]) -> Diagnostic {
    parameters.iter().take(1).fold(error, |error, first| error.at(first.place.clone())).note(signature(parameters))
}

pub(crate) fn require_arguments(parameters: &[Parameter], arguments: &[Tensor]) -> Result<()> {
    if parameters.len() != arguments.len() {
        let message = format!("{} arguments were given, but the program takes {}", arguments.len(), parameters.len());
        return Err(
            at_entry(Diagnostic::invalid(message), parameters).help("pass one array for each, and none for a token")
        );
    }
    parameters.iter().zip(arguments).enumerate().try_for_each(|(at, (parameter, tensor))| parameter.require(at, tensor))
}

/// Collects the arguments of a run as people have them: in files, as text, or not at all.
///
/// An array is matched to a parameter by its name (`arg0`, NumPy's `arr_0`, or the name in the Python source).
pub struct Inputs<'p> {
    parameters: &'p [Parameter],
    arguments: Vec<Option<Tensor>>,
    notes: Vec<String>,
}

impl<'p> Inputs<'p> {
    pub fn new(parameters: &'p [Parameter]) -> Self {
        Self { parameters, arguments: vec![None; parameters.len()], notes: Vec::new() }
    }

    /// How many leading parameters the numbering of this many arrays leaves out.
    #[doc(hidden)]
    pub fn skipped_by(&self, count: usize) -> usize {
        usize::from(count + 1 == self.parameters.len() && self.parameters[0].is_platform)
    }

    fn index_of(&self, name: &str, skipped: usize) -> Option<usize> {
        // `params['w']`, `params.w` and `params/w` are one name.
        fn words(name: &str) -> impl Iterator<Item = &str> {
            name.split(['[', ']', '\'', '"', '.', '/']).filter(|word| !word.is_empty())
        }
        let numbered = name.strip_prefix("arg").or(name.strip_prefix("arr_")).and_then(|number| number.parse().ok());
        let numbered = numbered.map(|at: usize| at.saturating_add(skipped));
        let is_named = |parameter: &Parameter| parameter.name.as_ref().is_some_and(|own| words(own).eq(words(name)));
        numbered.filter(|&at| at < self.parameters.len()).or_else(|| self.parameters.iter().position(is_named))
    }

    fn named(&self, name: &str, skipped: usize, origin: &str) -> Result<usize> {
        self.index_of(name, skipped).ok_or_else(|| {
            let error = Diagnostic::invalid(format!("{origin} has {name:?}, but the program has no such argument"));
            at_entry(error, self.parameters).help(
                "name the arrays arg0, arg1, ...; JAX records Python names under `as_text(debug_info=True)`, \
                 and drops unused arguments unless `keep_unused=True`",
            )
        })
    }

    /// Takes the arrays of an npz or safetensors file. An npy file is matched by its name, or else comes next in order.
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (path, entries) = (path.as_ref(), read_tensors(path.as_ref())?);
        let is_npy = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
        let skipped = self.skipped_by(entries.len());
        for Entry { name, tensor, untyped } in entries {
            let next = self.arguments.iter().position(Option::is_none).filter(|_| is_npy);
            let at = self.named(&name, skipped, &path.display().to_string()).or_else(|error| next.ok_or(error))?;
            if self.arguments[at].is_some() {
                let label = self.parameters[at].label(at);
                return Err(Diagnostic::invalid(format!(
                    "{label} is given twice, the second time in {}",
                    path.display()
                )));
            }
            let wanted = self.parameters[at].ty.element().filter(|_| untyped);
            self.put(at, wanted.into_iter().fold(tensor, tandem_files::reinterpret))?;
        }
        Ok(())
    }

    /// Sets an argument, in place of any that it had.
    pub fn set(&mut self, name: &str, tensor: Tensor) -> Result<()> {
        self.put(self.named(name, 0, "the call")?, tensor)
    }

    /// Sets a scalar argument from text such as `3`, `1e-3` or `true`, in place of any that it had.
    pub fn set_text(&mut self, name: &str, text: &str) -> Result<()> {
        let at = self.named(name, 0, "the command line")?;
        let parameter = &self.parameters[at];
        let tensor = convert::scalar(text.trim(), &parameter.ty).ok_or_else(|| {
            Diagnostic::invalid(format!("{text:?} is no value for {}, which is {}", parameter.label(at), parameter.ty))
                .help("give a scalar of that type, or put an array in a file")
        })?;
        self.put(at, tensor)
    }

    fn put(&mut self, at: usize, mut tensor: Tensor) -> Result<()> {
        let (parameter, given) = (&self.parameters[at], tensor.element());
        if let Some(wanted) = parameter.ty.element().filter(|&wanted| convert::is_narrowing(given, wanted)) {
            tensor = convert::narrow(&tensor, wanted).map_err(|value| {
                Diagnostic::invalid(format!("{} holds {value}, which does not fit in {wanted}", parameter.label(at)))
                    .help("export the program with `jax_enable_x64` set")
            })?;
            self.notes.push(format!("{} was converted from {given} to {wanted}", parameter.label(at)));
        }
        parameter.require(at, &tensor)?;
        self.arguments[at] = Some(tensor);
        Ok(())
    }

    /// Gives each argument that has no value yet a random one. The seed fixes them all.
    pub fn fill_at_random(&mut self, seed: u64) -> Result<()> {
        for (at, (argument, parameter)) in self.arguments.iter_mut().zip(self.parameters).enumerate() {
            if argument.is_none() && !parameter.is_platform {
                *argument = Some(random::tensor(&parameter.ty, seed, at).ok_or_else(|| {
                    let (label, ty) = (parameter.label(at), &parameter.ty);
                    Diagnostic::invalid(format!("{label} is {ty}, of which no random value can be made"))
                        .at(parameter.place.clone())
                        .help("give this argument in a file; the rest can still be random")
                })?);
            }
        }
        Ok(())
    }

    /// What was converted on the way.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub fn finish(mut self) -> Result<Vec<Tensor>> {
        for (argument, parameter) in self.arguments.iter_mut().zip(self.parameters) {
            if let Some(element) = parameter.ty.element().filter(|_| parameter.is_platform) {
                argument.get_or_insert_with(|| Tensor::zeros(element, &[]));
            }
        }
        let missing: Vec<_> = (0..self.arguments.len()).filter(|&at| self.arguments[at].is_none()).collect();
        if missing.is_empty() {
            return Ok(self.arguments.into_iter().flatten().collect());
        }
        let (given, count) = (self.arguments.len() - missing.len(), self.arguments.len());
        let names = listed(missing.iter().map(|&at| self.parameters[at].label(at)));
        let error =
            Diagnostic::invalid(format!("{given} of {count} arguments were given; there is no value for {names}"));
        Err(at_entry(error, self.parameters).help("pass `--inputs FILE.npz`, `--arg NAME=VALUE`, or `--inputs random`"))
    }
}
