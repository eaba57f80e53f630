//! `tandem explain`

use std::path::PathBuf;

use clap::Args;
use tandem::Result;

use crate::flags::{InputFlags, ProgramFlags, ReplayFlags, SplitFlags};
use crate::terminal;

#[derive(Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    program: ProgramFlags,
    /// Also write one self-contained page, with the halves side by side and a timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    splitting: SplitFlags,
}

impl Explain {
    pub(crate) fn execute(self) -> Result<()> {
        let program = self.program.read()?;
        let arguments = self.inputs.are_given().then(|| self.inputs.read(&program.parameters()?)).transpose()?;
        // A recording comes first, so only the callbacks that nothing answers get zeros.
        let mut mocked = false;
        let zeros = |call: &tandem::HostCall| {
            mocked |= !call.result_types().is_empty();
            Ok(call.zeros())
        };
        let mut host = self.replay.hosts()?().bind_others(zeros).watch(terminal::watcher());
        let report = tandem::explain(program, &self.splitting.options()?, arguments, &mut host)?;
        drop(host);

        terminal::print(report.to_string())?;
        if mocked {
            eprintln!("note: callbacks were answered with zeros; `--replay FILE` gives their real answers");
        }
        if let Some(path) = &self.html {
            tandem_files::write_bytes(path, report.html())?;
        }
        report.require_fit()
    }
}
