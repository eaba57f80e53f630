//! Choosing servers, and proving oneself to them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use tandem::{ConnectOptions, Result, Runtime};

/// A token is never a word of the command line, which other users can see.
const TOKEN_VARIABLE: &str = "TANDEM_TOKEN";

#[derive(Args)]
#[command(next_help_heading = "Servers")]
pub(crate) struct ServerFlags {
    /// Use the devices of `tandem serve` at this URL; repeat it to spread replicas over several
    #[arg(long, value_name = "URL")]
    server: Vec<String>,
    /// Only devices with these labels, as in `pool=ci,zone in (a,b),!reserved`
    #[arg(short = 'l', long, value_name = "SELECTOR", requires = "server")]
    selector: Option<String>,
    /// Only devices with these fields: id, chip and, when listing, state
    #[arg(long, value_name = "SELECTOR", requires = "server")]
    field_selector: Option<String>,
    /// A file that holds the server's token [default: $TANDEM_TOKEN]
    #[arg(long, value_name = "FILE", requires = "server")]
    token_file: Option<PathBuf>,
    /// A PEM file of whom to trust for https:// [default: the system's authorities]
    #[arg(long, value_name = "FILE", requires = "server")]
    tls_authority: Option<PathBuf>,
    /// Give up on a run after this long, with its wait for devices
    #[arg(long, value_name = "SECONDS", requires = "server", value_parser = seconds)]
    deadline: Option<Duration>,
}

impl ServerFlags {
    /// The embedded runtime, if no server is named.
    pub(crate) fn runtime(&self) -> Result<Runtime> {
        if self.server.is_empty() {
            return Ok(Runtime::embedded());
        }
        let mut options = ConnectOptions::default();
        options.token = token(self.token_file.as_deref())?;
        options.authority = self.tls_authority.as_deref().map(read).transpose()?;
        options.label_selector = self.selector.clone().unwrap_or_default();
        options.field_selector = self.field_selector.clone().unwrap_or_default();
        options.deadline = self.deadline;
        Runtime::connect_with(&self.server, &options)
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| tandem_files::io_error("read", path, error))
}

pub(crate) fn token(file: Option<&Path>) -> Result<Option<String>> {
    let from_file = file.map(read).transpose()?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(from_file.or_else(|| std::env::var(TOKEN_VARIABLE).ok()).map(|token| token.trim().to_owned()))
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected seconds, such as 30 or 0.5")
}
