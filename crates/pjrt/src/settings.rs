//! What the environment asks of the plugin.

use std::env::{self, VarError};
use std::path::Path;

use tandem::{ConnectOptions, Error, Options, Result, Runtime};
use tandem_ir::limits;

const DEVICES: usize = 8;

pub(crate) struct Settings {
    pub runtime: Runtime,
    pub server: Option<String>,
    pub options: Options,
    pub devices: usize,
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Self> {
        let server = variable("TANDEM_SERVER")?;
        let (runtime, available) = match &server {
            Some(url) => {
                let named = |error: Error| error.note("TANDEM_SERVER names this server");
                let runtime = connect(url).map_err(named)?;
                let available = runtime.devices().map_err(named)?.len();
                (runtime, available)
            }
            None => (Runtime::embedded(), limits::REPLICAS),
        };
        let devices = match variable("TANDEM_DEVICES")? {
            Some(text) => text.parse().ok().filter(|count| (1..=available).contains(count)).ok_or_else(|| {
                Error::invalid(format!("TANDEM_DEVICES is {text:?}, but must be a number from 1 to {available}"))
            })?,
            None if server.is_some() => available,
            None => DEVICES,
        };
        let options = options(runtime.default_options()?)?;
        Ok(Self { runtime, server, options, devices })
    }
}

/// The client takes its token from `TANDEM_TOKEN` by itself.
fn connect(url: &str) -> Result<Runtime> {
    let mut options = ConnectOptions::default();
    if let Some(file) = variable("TANDEM_CA_CERTIFICATE")? {
        let authority =
            std::fs::read(&file).map_err(|error| tandem_files::io_error("read", Path::new(&file), error))?;
        options.authority = Some(authority);
    }
    Runtime::connect_with(&[url], &options)
}

/// Each option has a variable, such as `TANDEM_CHIP`.
fn options(mut options: Options) -> Result<Options> {
    for option in Options::names() {
        let name = format!("TANDEM_{}", option.to_uppercase());
        let Some(text) = variable(&name)? else { continue };
        if option == "trace" {
            return Err(Error::unsupported(format!("{name} is set, but a trace is of one run"))
                .help("set TANDEM_PROFILE to a folder, which gets a page with a timeline for each program"));
        }
        options.set(option, &text).map_err(|error| error.note(format!("{name} sets it")))?;
    }
    Ok(options)
}

/// An empty variable counts as one that is not set.
fn variable(name: &str) -> Result<Option<String>> {
    match env::var(name) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::invalid(format!("{name} is not UTF-8"))),
    }
}
