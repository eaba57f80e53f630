//! Named arrays in a zip archive, as `np.savez` writes them.

use std::io::{self, Read, Seek};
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
        let mut archive = ZipWriter::new(file);
        for (name, tensor) in entries {
            let is_large = tensor.bytes().len() > i32::MAX as usize;
            let options =
                SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(is_large);
            archive.start_file(format!("{name}.npy"), options)?;
            npy::write(tensor, &mut archive)?;
        }
        archive.finish().map(drop).map_err(io::Error::from)
    })
}
