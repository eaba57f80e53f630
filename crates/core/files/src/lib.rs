//! Tensor files as people save them (npz, npy and safetensors), and writing any file without ever leaving half of one.

mod atomic;
mod npy;
mod npz;
mod safe;

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

pub use atomic::{Staged, write_atomically, write_bytes};
pub use npy::reinterpret;
pub use npz::write_npz;
use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor};

/// Bytes of tensors in one file, once it is decompressed.
pub const FILE_BYTES: u64 = 64 << 30;

/// One array of a file.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub tensor: Tensor,
    /// The file gives only the size of an element, as NumPy does for types it lacks: see [`reinterpret`].
    pub untyped: bool,
}

pub fn io_error(verb: &str, path: &Path, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(ErrorKind::Io, format!("cannot {verb} {}: {error}", path.display()))
}

/// The arrays of a file, in its order. That of an npy file is named after the file.
pub fn read_tensors(path: &Path) -> Result<Vec<Entry>> {
    let unreadable = |error| io_error("read", path, error);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let size = file.get_ref().metadata().map_err(unreadable)?.len();
    let mut start = Vec::new();
    file.by_ref().take(9).read_to_end(&mut start).and_then(|_| file.rewind()).map_err(unreadable)?;
    let entries = match start[..] {
        _ if size > FILE_BYTES => Err(format!("it has {size} bytes, and the limit is {FILE_BYTES}")),
        // This has no magic number, but the length of its header, which may start with any bytes.
        [_, _, _, _, 0, 0, 0, 0, b'{'] => safe::read(file),
        [b'P', b'K', ..] => npz::read(file),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            npy::read(&name, file, size).map(|entry| vec![entry])
        }
        _ => Err("it is not an npz, npy or safetensors file".into()),
    };
    entries.map_err(|why| {
        Diagnostic::invalid(format!("cannot read {}: {why}", path.display()))
            .help("save plain arrays, as with `np.savez(\"inputs.npz\", *jax.tree.leaves(args))`")
    })
}
