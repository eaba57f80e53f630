//! A flag for each of the library's options.

use std::marker::PhantomData;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use tandem::{Options, Result};
use tandem_pipeline::{Definition, Form, Group, OPTIONS};

/// A command that takes options.
pub(crate) trait Takes {
    /// Whether the option means anything to the command.
    fn takes(option: &Definition) -> bool;
}

/// For the commands that only split.
pub(crate) fn is_for_splitting(option: &Definition) -> bool {
    matches!(option.group, Group::Chip | Group::Splitting)
}

/// The options that were given to the command `C`, by name and as text.
pub(crate) struct OptionFlags<C>(Vec<(&'static str, String)>, PhantomData<C>);

impl<C> OptionFlags<C> {
    pub(crate) fn options(&self) -> Result<Options> {
        self.over(Options::default())
    }

    pub(crate) fn over(&self, mut defaults: Options) -> Result<Options> {
        self.0.iter().try_for_each(|(name, text)| defaults.set(name, text))?;
        Ok(defaults)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(given, _)| *given == name)
    }
}

/// `--trace` takes a file, and so belongs to the commands that write it.
fn offered<C: Takes>() -> impl Iterator<Item = &'static Definition> {
    OPTIONS.iter().filter(|option| option.name != "trace" && C::takes(option))
}

fn flag(option: &'static Definition) -> Arg {
    let heading = match option.group {
        Group::Chip => "Chip",
        Group::Splitting => "Splitting",
        Group::Running | Group::Resources => "Running",
    };
    let help = option.help.trim().trim_end_matches('.');
    let flag = Arg::new(option.name).long(option.flag()).help_heading(heading).help(help);
    // A wrong value is a wrong command line, but a file is read only when the command runs.
    let checked = move |text: &str| match option.reads_file(text) {
        true => Ok(text.to_owned()),
        false => option.set(&mut Options::default(), text).map(|()| text.to_owned()),
    };
    match option.form {
        Form::Switch => flag.action(ArgAction::SetTrue),
        Form::OneOf(words) => flag
            .value_name("NAME")
            .value_parser(PossibleValuesParser::new(words.iter().copied()))
            .help(format!("{help} [default: {}]", (option.default)())),
        Form::Value(name) => flag.value_name(name).value_parser(checked),
        Form::List(name) => flag
            .value_name(name)
            .value_parser(checked)
            .action(ArgAction::Append)
            .help(format!("{help}; may be repeated")),
    }
}

impl<C: Takes> Args for OptionFlags<C> {
    fn augment_args(command: Command) -> Command {
        command.args(offered::<C>().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<C: Takes> FromArgMatches for OptionFlags<C> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for option in offered::<C>() {
            if option.form != Form::Switch {
                let texts = matches.get_many::<String>(option.name).into_iter().flatten();
                given.extend(texts.map(|text| (option.name, text.clone())));
            } else if matches.get_flag(option.name) {
                given.push((option.name, (!option.is_on_by_default()).to_string()));
            }
        }
        Ok(Self(given, PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
