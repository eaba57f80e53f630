//! Named arrays in a zip archive, as `np.savez` writes them.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use tandem_ir::{Result, Tensor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{Entry, FILE_BYTES, npy, write_atomically};

/// The most that deflate can shrink anything by.
const COMPRESSION: u64 = 1032;

pub(crate) fn read(file: impl Read + Seek) -> Result<Vec<Entry>, String> {
    let mut archive = ZipArchive::new(file).map_err(|error| error.to_string())?;
    if let Some(size) = archive.decompressed_size().filter(|&size| size > FILE_BYTES.into()) {
        return Err(format!("it unpacks to {size} bytes, and the limit is {FILE_BYTES}"));
    }
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(|error| error.to_string())?;
        let name = member.name().trim_end_matches(".npy").to_owned();
        let size = member.size().min(member.compressed_size().saturating_mul(COMPRESSION)).min(FILE_BYTES);
        entries.push(npy::read(&name, member, size)?);
    }
    Ok(entries)
}

/// The same tensors always give the same bytes.
pub fn write_npz(path: &Path, entries: &[(String, Tensor)]) -> Result<()> {
    write_atomically(path, |file| {
        let mut file = FirstError { file, position: 0, end: 0, error: None };
        let mut archive = ZipWriter::new(&mut file);
        for (name, tensor) in entries {
            let is_large = tensor.bytes().len() > i32::MAX as usize;
            let options =
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(is_large);
            archive.start_file(format!("{name}.npy"), options)?;
            npy::write(tensor, &mut archive)?;
        }
        archive.finish()?;
        file.error.map_or(Ok(()), Err)
    })
}

/// Keeps a file's first error to itself, and from then on only counts.
///
/// A `ZipWriter` that has met an error tries again when it is dropped, and complains on standard error.
struct FirstError<F> {
    file: F,
    position: u64,
    end: u64,
    error: Option<io::Error>,
}

impl<F: Write> Write for FirstError<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.error.is_none() {
            self.error = self.file.write_all(bytes).err();
        }
        self.position += bytes.len() as u64;
        self.end = self.end.max(self.position);
        Ok(bytes.len())
    }

    /// Whoever owns the file flushes it.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<F: Seek> Seek for FirstError<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.end.saturating_add_signed(offset),
        };
        if self.error.is_none() && position != self.position {
            self.error = self.file.seek(SeekFrom::Start(position)).err();
        }
        self.position = position;
        Ok(position)
    }
}
