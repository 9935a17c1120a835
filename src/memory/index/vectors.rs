//! Each wording's vector, under its digest, in a file that is only appended to or replaced whole.
//! It begins with the model's fingerprint and the vectors' width, so two models' never mix.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;
use wide::{i16x16, i32x8};
use xxhash_rust::xxh3::xxh3_64;

use crate::space::rename_durably;

const HEADER_BYTES: usize = 16;

/// A row has a checksum, a digest and a scale, and then a byte for each dimension.
const ROW_HEAD_BYTES: usize = 20;

const LANES: usize = 16;

/// Fewer rows are not worth waking another core for.
const ROWS_FOR_A_CORE: usize = 4_096;

/// A vector of unit length, in a quarter of the room.
pub struct Packed {
    scale: f32,
    /// Signed bytes, with zeros up to a multiple of [`LANES`].
    levels: Vec<u8>,
}

impl Packed {
    pub fn of(vector: &[f32]) -> Packed {
        let scale = vector.iter().fold(f32::MIN_POSITIVE, |most, it| it.abs().max(most)) / 127.0;
        let level = |it: &f32| ((it / scale).round() as i8).cast_unsigned();
        let mut levels = Vec::from_iter(vector.iter().map(level));
        levels.resize(vector.len().next_multiple_of(LANES), 0);
        Packed { scale, levels }
    }
}

/// A build that is optimised for size does not turn loops into vector instructions by itself.
#[inline(always)]
fn widen(levels: &[u8; LANES]) -> i16x16 {
    i16x16::from_i8x16(bytemuck::cast(*levels))
}

pub struct Vectors {
    path: PathBuf,
    /// As the file has them.
    bytes: Vec<u8>,
    rows: HashMap<u64, u32>,
}

fn number(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |it| u64::from_le_bytes(*it))
}

impl Vectors {
    /// What a crash has left of a row is dropped, and is made again.
    pub fn open(path: &Path) -> io::Result<Vectors> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let mut vectors = Vectors { path: path.into(), bytes, rows: HashMap::default() };
        let is_sound = |row: &[u8]| number(row, 0) == xxh3_64(&row[8..]);
        let sound = vectors.each_row().filter(|row| is_sound(row)).count();
        match vectors.bytes.len() == HEADER_BYTES + sound * vectors.row_bytes() {
            true => vectors.find_rows(),
            false if vectors.bytes.is_empty() => {}
            false => vectors.keep_rows(is_sound)?,
        }
        Ok(vectors)
    }

    pub fn fingerprint(&self) -> u64 {
        number(&self.bytes, 0)
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn row_of(&self, digest: u64) -> Option<u32> {
        self.rows.get(&digest).copied()
    }

    /// The first vector of another model takes the place of all that were there.
    pub fn add(&mut self, fingerprint: u64, digest: u64, vector: &Packed) -> io::Result<()> {
        let header = [fingerprint, vector.levels.len() as u64].map(u64::to_le_bytes).concat();
        if !self.bytes.starts_with(&header) {
            self.replace(header)?;
        }
        let body =
            [&digest.to_le_bytes()[..], &vector.scale.to_le_bytes(), &vector.levels].concat();
        let row = [&xxh3_64(&body).to_le_bytes()[..], &body].concat();
        OpenOptions::new().append(true).open(&self.path)?.write_all(&row)?;
        self.rows.insert(digest, self.each_row().len() as u32);
        self.bytes.extend(row);
        Ok(())
    }

    /// The others leave the disk too.
    pub fn keep(&mut self, is_wanted: impl Fn(u64) -> bool) -> io::Result<()> {
        if self.bytes.is_empty() { Ok(()) } else { self.keep_rows(|row| is_wanted(number(row, 8))) }
    }

    /// The cosine of each row with a vector.
    pub fn likenesses(&self, query: &Packed) -> Vec<f32> {
        let widened = Vec::from_iter(query.levels.as_chunks().0.iter().map(widen));
        let likeness = |row: &[u8]| {
            let (head, levels) = row.split_at(ROW_HEAD_BYTES);
            let scale = f32::from_le_bytes([head[16], head[17], head[18], head[19]]);
            let mut sums = i32x8::ZERO;
            for (own, other) in levels.as_chunks().0.iter().zip(&widened) {
                sums += widen(own).dot(*other);
            }
            sums.reduce_add() as f32 * scale * query.scale
        };
        let rows = self.body().par_chunks_exact(self.row_bytes());
        rows.with_min_len(ROWS_FOR_A_CORE).map(likeness).collect()
    }

    fn row_bytes(&self) -> usize {
        ROW_HEAD_BYTES + usize::from(number(&self.bytes, 8) as u16)
    }

    fn body(&self) -> &[u8] {
        self.bytes.get(HEADER_BYTES..).unwrap_or_default()
    }

    fn each_row(&self) -> std::slice::ChunksExact<'_, u8> {
        self.body().chunks_exact(self.row_bytes())
    }

    fn find_rows(&mut self) {
        self.rows = self.each_row().map(|row| number(row, 8)).zip(0..).collect();
    }

    fn keep_rows(&mut self, is_kept: impl Fn(&[u8]) -> bool) -> io::Result<()> {
        let mut kept = self.bytes.get(..HEADER_BYTES).unwrap_or_default().to_vec();
        self.each_row().filter(|row| is_kept(row)).for_each(|row| kept.extend(row));
        self.replace(kept)
    }

    fn replace(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        let draft = self.path.with_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(&bytes).and_then(|()| file.sync_all())?;
        rename_durably(&draft, &self.path)?;
        self.bytes = bytes;
        self.find_rows();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_row_is_dropped_and_another_model_starts_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let (path, north) = (folder.path().join("vectors"), Packed::of(&[0.0, 1.0]));
        let mut vectors = Vectors::open(&path).unwrap();
        for (digest, vector) in [(1, [0.6, 0.8]), (2, [0.0, -1.0]), (3, [1.0, 0.0])] {
            vectors.add(7, digest, &Packed::of(&vector)).unwrap();
        }
        fs::write(&path, &vectors.bytes[..vectors.bytes.len() - 1]).unwrap();
        let mut vectors = Vectors::open(&path).unwrap();
        let rounded = vectors.likenesses(&north).into_iter().map(|it| (it * 100.0).round());
        assert_eq!((Vec::from_iter(rounded), vectors.row_of(3)), (vec![80.0, -100.0], None));
        vectors.add(8, 4, &north).unwrap();
        assert_eq!(Vectors::open(&path).unwrap().rows, HashMap::from_iter([(4, 0)]));
    }
}
