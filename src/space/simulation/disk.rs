//! A disk in memory, which fails when told to, and keeps no more than a real one promises.

use std::collections::BTreeMap;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use redb::{BackendError, Builder, Database, DatabaseError, ReadOnlyDatabase, StorageBackend};

use crate::store::Disk;

const PAGE: usize = 4_096;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Fault {
    /// The process dies, and what it wrote stays in the system's cache.
    Crash,
    /// Each write that was not synced is kept or lost, by chance.
    PowerCut,
    /// One write, sync or change of a name fails.
    Error,
    /// Many in a row do, as on a full disk.
    Errors,
}

#[derive(Clone, Default)]
struct Contents {
    length: usize,
    pages: BTreeMap<usize, Arc<[u8; PAGE]>>,
}

enum Write {
    Page(usize, Arc<[u8; PAGE]>),
    Length(usize),
}

#[derive(Default)]
struct File {
    cached: Contents,
    durable: Contents,
    unsynced: Vec<Write>,
}

/// The number of each file in a folder, by its name.
type Names = BTreeMap<String, usize>;

#[derive(Default)]
pub struct Image {
    dice: Rng,
    files: Vec<File>,
    /// Each folder as it was last synced, and after each change since.
    folders: BTreeMap<PathBuf, Vec<Names>>,
    /// A fault, and how many operations succeed before it.
    pub planned: Option<(Fault, u32)>,
    /// Those that have struck.
    pub struck: Vec<Fault>,
    pub errors_left: u32,
    pub is_down: bool,
    /// A planted fault: it answers a sync without doing it.
    pub ignores_syncs: bool,
}

#[derive(Clone)]
pub struct SimulatedDisk(pub Arc<Mutex<Image>>);

impl Contents {
    fn apply(&mut self, write: &Write) {
        match write {
            Write::Page(number, page) => drop(self.pages.insert(*number, page.clone())),
            Write::Length(length) => {
                self.pages.split_off(&self.length.min(*length).div_ceil(PAGE));
                self.length = *length;
            }
        }
    }

    fn read(&self, offset: usize, out: &mut [u8]) -> io::Result<()> {
        if offset + out.len() > self.length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        for (number, within, part) in parts(offset, out.len()) {
            let page = self.pages.get(&number).map_or(&[0; PAGE], |page| page);
            out[part.clone()].copy_from_slice(&page[within..within + part.len()]);
        }
        Ok(())
    }
}

/// For each page that some bytes lie in: its number, where in it they start, and which they are.
fn parts(
    offset: usize,
    length: usize,
) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
    (offset / PAGE..(offset + length).div_ceil(PAGE)).map(move |number| {
        let (start, end) =
            ((number * PAGE).max(offset), ((number + 1) * PAGE).min(offset + length));
        (number, start % PAGE, start - offset..end - offset)
    })
}

impl File {
    fn write(&mut self, write: Write) {
        self.cached.apply(&write);
        self.unsynced.push(write);
    }

    /// Whatever is not kept stays in the cache, and is never written.
    fn flush(&mut self, mut is_kept: impl FnMut(&Write) -> bool) {
        self.unsynced.drain(..).filter(|it| is_kept(it)).for_each(|it| self.durable.apply(&it));
    }

    fn drop_cache(&mut self) {
        self.cached = self.durable.clone();
        self.unsynced.iter().for_each(|write| self.cached.apply(write));
    }
}

impl Image {
    pub fn cut_power(&mut self) {
        for file in &mut self.files {
            file.flush(|_| self.dice.bool());
            file.drop_cache();
        }
        for versions in self.folders.values_mut() {
            *versions = vec![versions.swap_remove(self.dice.usize(..versions.len()))];
        }
    }

    /// Comes before anything that changes the disk.
    fn operate(&mut self) -> io::Result<()> {
        self.planned = match self.planned {
            Some((fault, 0)) => {
                self.struck.push(fault);
                self.is_down |= matches!(fault, Fault::Crash | Fault::PowerCut);
                self.errors_left = if fault == Fault::Errors { self.dice.u32(2..30) } else { 1 };
                None
            }
            planned => planned.map(|(fault, left)| (fault, left - 1)),
        };
        let fails = self.is_down || self.errors_left > 0;
        self.errors_left = self.errors_left.saturating_sub(1);
        if fails { Err(io::Error::other("the simulated disk has failed")) } else { Ok(()) }
    }

    fn versions(&mut self, folder: &Path) -> &mut Vec<Names> {
        self.folders.entry(folder.into()).or_insert_with(|| vec![Names::new()])
    }

    fn names(&mut self, folder: &Path) -> Names {
        self.versions(folder).last().cloned().unwrap()
    }

    fn find(&mut self, path: &Path) -> io::Result<usize> {
        let found = self.names(path.parent().unwrap()).get(&name_of(path)).copied();
        found.ok_or(ErrorKind::NotFound.into())
    }

    fn change_names(&mut self, path: &Path, change: impl FnOnce(&mut Names)) -> io::Result<()> {
        self.operate()?;
        let mut names = self.names(path.parent().unwrap());
        change(&mut names);
        self.versions(path.parent().unwrap()).push(names);
        Ok(())
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_string_lossy().into()
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> SimulatedDisk {
        SimulatedDisk(Mutex::new(Image { dice: Rng::with_seed(seed), ..Image::default() }).into())
    }

    fn handle(&self, path: &Path) -> io::Result<Handle> {
        Ok(Handle { disk: self.clone(), file: self.0.lock().find(path)? })
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, builder: &Builder) -> Result<Database, DatabaseError> {
        let handle = self.handle(path)?;
        self.0.lock().files[handle.file].drop_cache();
        if self.length(path)? == 0 {
            return Err(io::Error::from(ErrorKind::InvalidData).into());
        }
        builder.create_with_backend(handle)
    }

    fn create(&self, path: &Path, builder: &Builder) -> Result<Database, DatabaseError> {
        let mut image = self.0.lock();
        let file = image.files.len();
        image.files.push(File::default());
        image.change_names(path, |names| _ = names.insert(name_of(path), file))?;
        drop(image);
        builder.create_with_backend(Handle { disk: self.clone(), file })
    }

    fn view(&self, path: &Path, builder: &Builder) -> Result<ReadOnlyDatabase, DatabaseError> {
        builder.open_read_only_with_backend(self.handle(path)?)
    }

    /// Leaves out the pages that were never written.
    fn read(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        let (file, mut bytes) = (self.handle(path)?.file, Vec::new());
        self.0.lock().files[file]
            .cached
            .pages
            .values()
            .for_each(|it| bytes.extend_from_slice(&**it));
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        let file = self.handle(path)?.file;
        Ok(self.0.lock().files[file].cached.length as u64)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let file = self.handle(from)?.file;
        self.0.lock().change_names(to, |names| {
            names.remove(&name_of(from));
            names.insert(name_of(to), file);
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.handle(path)?;
        self.0.lock().change_names(path, |names| _ = names.remove(&name_of(path)))
    }

    fn make_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names(folder).into_keys().collect())
    }

    fn sync(&self, folder: &Path) -> io::Result<()> {
        let mut image = self.0.lock();
        image.operate()?;
        *image.versions(folder) = vec![image.names(folder)];
        Ok(())
    }

    fn free_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(u64::MAX)
    }
}

struct Handle {
    disk: SimulatedDisk,
    file: usize,
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "simulated file {}", self.file)
    }
}

impl StorageBackend for Handle {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.disk.0.lock().files[self.file].cached.length as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.disk.0.lock().files[self.file].cached.read(offset as usize, out)?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        let mut image = self.disk.0.lock();
        image.operate()?;
        image.files[self.file].write(Write::Length(length as usize));
        Ok(())
    }

    /// One that fails has written some pages and lost the rest, as on Linux.
    fn sync_data(&self) -> Result<(), BackendError> {
        let image = &mut *self.disk.0.lock();
        let outcome = image.operate();
        if !image.is_down && !image.ignores_syncs {
            let is_kept =
                |it: &Write| outcome.is_ok() || matches!(it, Write::Length(_)) || image.dice.bool();
            image.files[self.file].flush(is_kept);
        }
        Ok(outcome?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut image = self.disk.0.lock();
        for (number, within, part) in parts(offset as usize, data.len()) {
            image.operate()?;
            let file = &mut image.files[self.file];
            let mut page = file.cached.pages.get(&number).map_or([0; PAGE], |page| **page);
            page[within..within + part.len()].copy_from_slice(&data[part]);
            file.write(Write::Page(number, page.into()));
        }
        Ok(())
    }
}
