//! Choosing the simulated chip, and what a report says about it.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use tandem::{Backend, Chip, Error, Options, Result, TpuFigures, Verification};

const FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
enum Choice {
    Named(Chip),
    File(PathBuf),
}

#[derive(Args)]
pub(crate) struct ChipFlags {
    /// v4, v5e, v5p, v6e, 7x, or a .toml file that describes a chip [default: v5e]
    #[arg(long, value_name = "NAME", value_parser = choice, help_heading = "Chip")]
    chip: Option<Choice>,
    /// Set one of the figures that `tandem chip` lists, as in transfer_us=50; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = figure, help_heading = "Chip")]
    assume: Vec<(String, f64)>,
}

fn choice(text: &str) -> Result<Choice> {
    match Chip::named(text) {
        Err(_) if text.ends_with(".toml") || Path::new(text).is_file() => Ok(Choice::File(text.into())),
        named => named.map(Choice::Named),
    }
}

fn figure(text: &str) -> Result<(String, f64)> {
    let pair = text.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
    let (name, value) = pair.ok_or_else(|| Error::invalid("expected NAME=NUMBER, as in transfer_us=50"))?;
    Chip::default().set(name, value)?;
    Ok((name.into(), value))
}

impl ChipFlags {
    pub(crate) fn read(&self) -> Result<Chip> {
        self.read_or(Chip::default())
    }

    pub(crate) fn read_or(&self, usual: Chip) -> Result<Chip> {
        let mut chip = match &self.chip {
            None => usual,
            Some(Choice::Named(chip)) => chip.clone(),
            Some(Choice::File(path)) => {
                let text = std::fs::File::open(path).and_then(|file| std::io::read_to_string(file.take(FILE_BYTES)));
                let text = text.map_err(|error| tandem_files::io_error("read", path, error))?;
                Chip::from_toml(&text).map_err(|error| error.note(format!("in {}", path.display())))?
            }
        };
        self.assume.iter().try_for_each(|(name, value)| chip.set(name, *value))?;
        Ok(chip)
    }
}

/// A recording made on a CPU rarely matches the chip's products, which is worth saying when it does not.
pub(crate) fn blame_precision(error: Error, options: &Options) -> Error {
    if options.backend == Backend::Tpu && error.message.contains("differs from the recording") {
        return error.note("the simulated chip multiplies matrices in bf16; `--backend cpu` keeps full precision");
    }
    error
}

pub(crate) fn extend_report(report: &mut Value, tpu: Option<&TpuFigures>, verification: Option<&Verification>) {
    if let Some(TpuFigures { chip, argument_bytes, output_bytes, peak_bytes, seconds, waiting_seconds, .. }) = tpu {
        report["tpu"] = json!({
            "chip": chip,
            "argument_bytes": argument_bytes,
            "output_bytes": output_bytes,
            "peak_bytes": peak_bytes,
            "seconds": seconds,
            "waiting_seconds": waiting_seconds,
        });
    }
    if let Some(Verification { results, losses, .. }) = verification {
        let results = results.iter().map(|it| json!({"absolute": it.absolute, "relative": it.relative}));
        let losses = losses.iter().map(|loss| {
            json!({
                "op": loss.op,
                "place": loss.place.to_string(),
                "passes": loss.passes,
                "relative": loss.difference.relative,
            })
        });
        report["verify"] = json!({"results": results.collect::<Value>(), "losses": losses.collect::<Value>()});
    }
}
