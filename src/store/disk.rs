//! All that the log and the views ask of a file system, so that a test can put its own in place.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::{Builder, Database, DatabaseError, ReadOnlyDatabase};

pub trait Disk: Send + Sync {
    /// It holds what has reached the disk, whatever a failed sync has left in a cache.
    fn open(&self, path: &Path, builder: &Builder) -> Result<Database, DatabaseError>;
    fn create(&self, path: &Path, builder: &Builder) -> Result<Database, DatabaseError>;
    fn view(&self, path: &Path, builder: &Builder) -> Result<ReadOnlyDatabase, DatabaseError>;
    fn read(&self, path: &Path) -> io::Result<Box<dyn Read>>;
    fn length(&self, path: &Path) -> io::Result<u64>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn make_folder(&self, folder: &Path) -> io::Result<()>;
    fn names(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// A change to a folder's names survives a power cut only after this.
    fn sync(&self, folder: &Path) -> io::Result<()>;
    fn free_bytes(&self, folder: &Path) -> io::Result<u64>;
}

struct System;

impl Disk for System {
    fn open(&self, path: &Path, builder: &Builder) -> Result<Database, DatabaseError> {
        let _file = OpenOptions::new().write(true).open(path)?;
        // Linux marks a page as clean when it has failed to write it.
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&_file, 0, None, rustix::fs::Advice::DontNeed).ok();
        builder.open(path)
    }

    fn create(&self, path: &Path, builder: &Builder) -> Result<Database, DatabaseError> {
        builder.create(path)
    }

    fn view(&self, path: &Path, builder: &Builder) -> Result<ReadOnlyDatabase, DatabaseError> {
        builder.open_read_only(path)
    }

    fn read(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(path)?))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        if !fs::exists(folder)? {
            fs::create_dir_all(folder)?;
            folder.ancestors().take(3).try_for_each(super::folder::sync_parent)?;
        }
        Ok(())
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into())).collect()
    }

    fn sync(&self, folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }

    fn free_bytes(&self, folder: &Path) -> io::Result<u64> {
        let room = rustix::fs::statvfs(folder)?;
        Ok(room.f_bavail.saturating_mul(room.f_frsize))
    }
}

/// A file or a folder, and the disk that it is on.
#[derive(Clone)]
pub struct DiskPath {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

impl DiskPath {
    pub fn real(path: &Path) -> DiskPath {
        DiskPath { disk: Arc::new(System), path: path.into() }
    }

    pub fn join(&self, name: &str) -> DiskPath {
        DiskPath { disk: self.disk.clone(), path: self.path.join(name) }
    }

    pub(super) fn with_extension(&self, extension: &str) -> DiskPath {
        DiskPath { disk: self.disk.clone(), path: self.path.with_extension(extension) }
    }

    pub(super) fn length(&self) -> io::Result<u64> {
        self.disk.length(&self.path)
    }

    pub(super) fn exists(&self) -> io::Result<bool> {
        Ok(unless_absent(self.length())?.is_some())
    }

    pub(super) fn names(&self) -> io::Result<Vec<String>> {
        self.disk.names(&self.path)
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        self.disk.sync(&self.path)
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        self.disk.free_bytes(&self.path)
    }

    pub(super) fn remove_if_present(&self) -> io::Result<()> {
        unless_absent(self.disk.remove(&self.path)).map(drop)
    }

    pub(super) fn rename_durably(&self, to: &DiskPath) -> io::Result<()> {
        self.disk.rename(&self.path, &to.path)?;
        to.sync_name()
    }

    pub(super) fn sync_name(&self) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), |folder| self.disk.sync(folder))
    }
}

impl std::fmt::Display for DiskPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.display().fmt(f)
    }
}

pub(super) fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
