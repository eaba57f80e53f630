//! `tandem devices`

use clap::Args;
use serde_json::json;
use tandem::{Device, Result, Size};

use crate::remote::ServerFlags;
use crate::terminal;

#[derive(Args)]
#[command(mut_arg("server", |server| server.required(true)), mut_arg("deadline", |deadline| deadline.hide(true)))]
pub(crate) struct Devices {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    servers: ServerFlags,
}

impl Devices {
    pub(crate) fn execute(self) -> Result<()> {
        let devices = self.servers.runtime()?.devices()?;
        terminal::print(if self.json { as_json(&devices) } else { as_table(&devices) })
    }
}

fn as_json(devices: &[Device]) -> String {
    let entry = |device: &Device| {
        json!({
            "server": device.server,
            "id": device.id,
            "chip": device.chip,
            "memory_bytes": device.memory_bytes,
            "used_bytes": device.used_bytes,
            "state": device.state.name(),
            "labels": device.labels,
        })
    };
    format!("{:#}\n", serde_json::Value::from_iter(devices.iter().map(entry)))
}

fn as_table(devices: &[Device]) -> String {
    let row = |device: &Device| {
        let labels: Vec<_> = device.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let (memory, used) = (Size(device.memory_bytes).to_string(), Size(device.used_bytes).to_string());
        // A server's text must not steer the terminal.
        [&*device.server, &device.id, &device.chip, &memory, &used, device.state.name(), &labels.join(",")]
            .map(|cell| cell.escape_debug().to_string())
    };
    let header = ["SERVER", "ID", "CHIP", "MEMORY", "USED", "STATE", "LABELS"].map(String::from);
    let rows: Vec<_> = std::iter::once(header).chain(devices.iter().map(row)).collect();
    let widths: [_; 7] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; 7]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
