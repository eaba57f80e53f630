//! Writing a file whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tandem_ir::Result;

use crate::io_error;

/// Fills a temporary file beside `path`, and then puts it in that place.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    let filled = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer).and_then(|()| writer.flush())
    };
    let write = || {
        // A device or a pipe must not be replaced, and a link should go on pointing at the file.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return filled(&File::create(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().prefix(".tandem-").make_in(folder, |name| File::create_new(name))?;
        filled(file.as_file())?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| io_error("write", path, error))
}

pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_atomically(path, |file| file.write_all(bytes.as_ref()))
}
