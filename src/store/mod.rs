//! Everything on disk: the data folder, the log, and the views that are derived from it.

mod chunk;
mod disk;
mod file;
mod folder;
mod history;
mod log;
mod views;

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use chunk::Row;
#[cfg(test)]
pub use disk::Disk;
pub use disk::DiskPath;
pub use folder::{
    DEFAULT_SPACE, DataFolder, FORMAT, bytes_taken, check_space_name, remove_folder,
    rename_durably, write_private,
};
pub use history::{Digests, History, Position, Window};
pub use log::{
    Block, Commit, FILE_BYTES_TO_SEAL, Found, Log, Record, Remains, Replica, State, StateChanges,
};
pub use views::Views;

/// Long work calls this between its steps, with no lock held. An error ends the work.
pub type Pause<'a> = &'a dyn Fn() -> anyhow::Result<()>;

/// JSON in a checksummed zstd frame.
pub fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    let mut buffered = io::BufWriter::with_capacity(64 << 10, encoder);
    serde_json::to_writer(&mut buffered, value)?;
    buffered.into_inner()?.finish()
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    Ok(serde_json::from_reader(io::BufReader::new(zstd::Decoder::new(bytes)?))?)
}

/// Makes checksummed zstd frames, and keeps its working memory between them.
fn compressor(level: i32) -> io::Result<zstd::bulk::Compressor<'static>> {
    let mut compressor = zstd::bulk::Compressor::new(level)?;
    compressor.include_checksum(true)?;
    Ok(compressor)
}
