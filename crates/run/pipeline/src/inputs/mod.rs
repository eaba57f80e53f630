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
    /// If its shape is open, the type to assume where no input gives one.
    pub(crate) usual: Option<Type>,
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
        let usual = match named.and_then(|attributes| attributes[at].get(Attributes::USUAL_TYPE)) {
            Some(Attribute::Type(usual)) if ty.covers(usual) && usual.bytes().is_some() => Some(usual.clone()),
            _ => None,
        };
        Parameter {
            name: name.map(Into::into),
            ty,
            usual,
            place: place.clone(),
            is_platform: platform_index == Some(at),
        }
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

fn wrong_count(parameters: &[Parameter], count: usize) -> Diagnostic {
    let message = format!("{count} arguments were given, but the program takes {}", parameters.len());
    at_entry(Diagnostic::invalid(message), parameters).help("pass one array for each, and none for a token")
}

pub(crate) fn require_arguments(parameters: &[Parameter], arguments: &[Tensor]) -> Result<()> {
    if parameters.len() != arguments.len() {
        return Err(wrong_count(parameters, arguments.len()));
    }
    parameters.iter().zip(arguments).enumerate().try_for_each(|(at, (parameter, tensor))| parameter.require(at, tensor))
}

fn number_in(name: &str) -> Option<usize> {
    name.strip_prefix("arg").or(name.strip_prefix("arr_"))?.parse().ok()
}

/// Names under which [`Inputs::add_file`] takes arrays in order, whatever the parameters call themselves.
pub fn positional_names(parameters: &[Parameter]) -> impl Iterator<Item = String> + use<> {
    let mut names = parameters.iter().filter_map(|parameter| parameter.name.as_deref());
    let is_taken = names.any(|name| name.starts_with("arg") && number_in(name).is_some());
    (0..parameters.len()).map(move |at| if is_taken { format!("arr_{at}") } else { format!("arg{at}") })
}

/// An argument of a call.
pub enum Argument {
    Tensor(Tensor),
    /// A scalar that takes the type of its parameter.
    Text(String),
}

/// Matches the arguments of a call to the parameters: first by position, and then by name.
pub fn bind_arguments(
    parameters: &[Parameter],
    positional: Vec<Argument>,
    named: Vec<(String, Argument)>,
) -> Result<Vec<Tensor>> {
    let count = positional.len() + named.len();
    if count > parameters.len() {
        return Err(wrong_count(parameters, count));
    }
    let mut inputs = Inputs::new(parameters);
    let mut placed: Vec<_> = (inputs.skipped_by(count)..).zip(positional).collect();
    for (name, argument) in named {
        placed.push((inputs.named(&name)?, argument));
    }
    for (at, argument) in placed {
        match argument {
            _ if inputs.arguments[at].is_some() => {
                return Err(Diagnostic::invalid(format!("{} is given twice", parameters[at].label(at))));
            }
            Argument::Tensor(tensor) => inputs.put(at, tensor)?,
            Argument::Text(text) => inputs.put_text(at, &text)?,
        }
    }
    inputs.finish()
}

/// Collects the arguments of a run as people have them: in files, as text, or not at all.
///
/// An array is matched to a parameter by the name in the Python source, or else by its number: `arg0`, or NumPy's `arr_0`.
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
    fn skipped_by(&self, count: usize) -> usize {
        usize::from(count + 1 == self.parameters.len() && self.parameters[0].is_platform)
    }

    fn with_own_name(&self, name: &str) -> Option<usize> {
        // `params['w']`, `params.w` and `params/w` are one name.
        fn words(name: &str) -> impl Iterator<Item = &str> {
            name.split(['[', ']', '\'', '"', '.', '/']).filter(|word| !word.is_empty())
        }
        let is_named = |parameter: &Parameter| parameter.name.as_ref().is_some_and(|own| words(own).eq(words(name)));
        self.parameters.iter().position(is_named)
    }

    fn with_number(&self, name: &str, skipped: usize) -> Option<usize> {
        number_in(name).map(|at| at.saturating_add(skipped)).filter(|&at| at < self.parameters.len())
    }

    fn named(&self, name: &str) -> Result<usize> {
        self.with_own_name(name).or(self.with_number(name, 0)).ok_or_else(|| self.unknown(name, "the call"))
    }

    fn unknown(&self, name: &str, origin: &str) -> Diagnostic {
        let error = Diagnostic::invalid(format!("{origin} has {name:?}, but the program has no such argument"));
        at_entry(error, self.parameters).help(
            "name the arrays arg0, arg1, ...; JAX records Python names under `as_text(debug_info=True)`, \
                 and drops unused arguments unless `keep_unused=True`",
        )
    }

    /// Takes the arrays of an npz or safetensors file. An npy file is matched by its name, or else comes next in order.
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let (path, entries) = (path.as_ref(), read_tensors(path.as_ref())?);
        let is_npy = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
        let skipped = self.skipped_by(entries.len());
        // A file with `arg0` and `arg1` is numbered, even if the program calls its parameters `arg1` and `arg2`.
        let has_own_names = entries.iter().all(|entry| self.with_own_name(&entry.name).is_some());
        for Entry { name, tensor, untyped } in entries {
            let next = self.arguments.iter().position(Option::is_none).filter(|_| is_npy);
            let numbered = self.with_number(&name, skipped).filter(|_| !has_own_names);
            let at = numbered.or_else(|| self.with_own_name(&name)).or(next);
            let at = at.ok_or_else(|| self.unknown(&name, &path.display().to_string()))?;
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
        self.put(self.named(name)?, tensor)
    }

    /// Sets a scalar argument from text such as `3`, `1e-3` or `true`, in place of any that it had.
    pub fn set_text(&mut self, name: &str, text: &str) -> Result<()> {
        self.put_text(self.named(name)?, text)
    }

    fn put_text(&mut self, at: usize, text: &str) -> Result<()> {
        let parameter = &self.parameters[at];
        let tensor = convert::scalar(text.trim(), &parameter.ty).ok_or_else(|| {
            Diagnostic::invalid(format!("{text:?} is no value for {}, which is {}", parameter.label(at), parameter.ty))
                .help("give a scalar of that type, or an array of its shape")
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
                if let Some(usual) = &parameter.usual {
                    self.notes.push(format!("{} has an open shape, and is taken to be {usual}", parameter.label(at)));
                }
                let ty = parameter.usual.as_ref().unwrap_or(&parameter.ty);
                if let Some((element, dims)) = ty.element().zip(ty.static_dims()) {
                    tandem_specialize::require_room(element, dims)
                        .map_err(|error| error.at(parameter.place.clone()))?;
                }
                *argument = Some(random::tensor(ty, seed, at).ok_or_else(|| {
                    let (label, ty) = (parameter.label(at), &parameter.ty);
                    Diagnostic::invalid(format!("{label} is {ty}, of which no random value can be made"))
                        .at(parameter.place.clone())
                        .help("give this argument in a file; the rest can still be random")
                })?);
            }
        }
        Ok(())
    }

    /// What was converted or assumed on the way.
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
        Err(at_entry(error, self.parameters)
            .help("give each with `Inputs::add_file`, `Inputs::set` or `Inputs::fill_at_random`"))
    }
}
