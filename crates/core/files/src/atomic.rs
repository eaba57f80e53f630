//! Writing files whole or not at all.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use tandem_ir::Result;
use tempfile::NamedTempFile;

use crate::io_error;

/// A finished temporary file, and the place that it is to take. Files that belong together are all staged first.
pub struct Staged(Option<(NamedTempFile, PathBuf)>);

/// A new file that is open to the same users as the one that it is to replace.
fn create_like(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    let Some(old) = old else { return File::create_new(path) };
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600);
    let file = options.write(true).create_new(true).open(path)?;
    // Not every user may choose an owner, and not every file system has modes.
    #[cfg(unix)]
    let _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
    let _ = file.set_permissions(old.permissions());
    Ok(file)
}

impl Staged {
    pub fn new(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<Self> {
        let filled = |file: &File| {
            let mut writer = BufWriter::new(file);
            fill(&mut writer).and_then(|()| writer.flush())
        };
        let write = || {
            // A device or a pipe must not be replaced, and a link should go on pointing at the file.
            let old = path.metadata().ok();
            if old.as_ref().is_some_and(|old| !old.is_file()) {
                return filled(&File::create(path)?).map(|()| None);
            }
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(Path::new("."));
            let file =
                tempfile::Builder::new().prefix(".tandem-").make_in(folder, |name| create_like(name, old.as_ref()))?;
            filled(file.as_file()).map(|()| Some((file, path)))
        };
        write().map(Self).map_err(|error| io_error("write", path, error))
    }

    pub fn commit(self) -> Result<()> {
        let Some((file, path)) = self.0 else { return Ok(()) };
        file.persist(&path).map(drop).map_err(|failure| io_error("write", &path, failure.error))
    }
}

/// Fills a temporary file beside `path`, and then puts it in that place.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    Staged::new(path, fill)?.commit()
}

pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_atomically(path, |file| file.write_all(bytes.as_ref()))
}
