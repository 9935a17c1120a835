//! Everything on disk: the data folder, the log, and the views that are derived from it.

mod block;
mod chunk;
mod file;
mod folder;
mod history;
mod log;
mod rewrite;
mod views;

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use chunk::Row;
pub use file::unless_damaged;
pub use folder::{
    DEFAULT_SPACE, DataFolder, check_space_name, remove_folder, rename_durably, write_private,
};
pub use history::{Digests, History, Position, Window};
pub use log::{Commit, Log, StateChanges};
pub use views::Views;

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
