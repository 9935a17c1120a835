//! The data folder: its lock, its format version, and where things are in it.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::disk::unless_absent;

/// Raised whenever a release stores something that the one before could not read.
pub const FORMAT: u32 = 1;

pub const DEFAULT_SPACE: &str = "default";

/// Ends the name of a space's folder while that is being removed.
const DELETED: &str = ".deleted";

/// A data folder that this process alone is using, until the value is dropped.
pub struct DataFolder {
    path: PathBuf,
    _lock: File,
}

impl DataFolder {
    pub fn open_or_create(path: &Path) -> Result<DataFolder> {
        let cannot = || format!("cannot use {} as the data folder", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(cannot)?;
        let folder = DataFolder::lock(path)?;
        if !path.join("format").exists() {
            make_private(path).with_context(cannot)?;
            write_private(&path.join("format"), &format!("{FORMAT}\n")).with_context(cannot)?;
        }
        folder.check_format()
    }

    pub fn open(path: &Path) -> Result<DataFolder> {
        if !path.join("format").exists() {
            bail!("{} is not a Cairn data folder; name one with --data", path.display());
        }
        DataFolder::lock(path)?.check_format()
    }

    fn lock(path: &Path) -> Result<DataFolder> {
        let cannot = || format!("cannot lock the data folder {}", path.display());
        let lock = File::create(path.join("lock")).with_context(cannot)?;
        // `is_in_use` holds the lock for an instant, which is not worth failing over.
        let locked = lock.try_lock().or_else(|_| {
            std::thread::sleep(Duration::from_millis(100));
            lock.try_lock()
        });
        match locked {
            Ok(()) => Ok(DataFolder { path: path.into(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another Cairn is already using the data folder {}; stop it first",
                    path.display()
                )
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    fn check_format(self) -> Result<DataFolder> {
        let file = self.path.join("format");
        let text =
            fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let found: u32 = (text.trim().parse())
            .map_err(|_| anyhow!("{} does not hold a format version", file.display()))?;
        if found > FORMAT {
            bail!(
                "the data in {} has format {found}, which is newer than this Cairn reads \
                 (format {FORMAT}), so upgrade Cairn",
                self.path.display()
            );
        }
        Ok(self)
    }

    /// One that never got its spaces must not be taken for a data folder.
    pub fn unmark_if_empty(&self) {
        if !self.path.join("spaces").exists() {
            fs::remove_file(self.path.join("format")).ok();
        }
    }

    /// Whether a hub is running on the folder.
    pub fn is_in_use(path: &Path) -> bool {
        let lock = File::open(path.join("lock"));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn space(&self, name: &str) -> PathBuf {
        self.path.join("spaces").join(name)
    }

    /// The default space comes first, whether or not it has been made yet.
    pub fn space_names(&self) -> Result<Vec<String>> {
        let mut names = self.entries_of_spaces()?;
        names.retain(|name| check_space_name(name).is_ok() && self.space(name).is_dir());
        names.push(DEFAULT_SPACE.into());
        names.sort_by_key(|name| (name != DEFAULT_SPACE, name.clone()));
        names.dedup();
        Ok(names)
    }

    /// It stops being a space at once, so that a crash cannot leave half of one.
    pub fn delete_space(&self, name: &str) -> Result<()> {
        let doomed = self.space(&format!("{name}{DELETED}"));
        remove_folder(&doomed)?;
        rename_durably(&self.space(name), &doomed)?;
        remove_folder(&doomed)
    }

    pub fn finish_deletions(&self) -> Result<()> {
        let mut doomed =
            self.entries_of_spaces()?.into_iter().filter(|name| name.ends_with(DELETED));
        doomed.try_for_each(|name| remove_folder(&self.space(&name)))
    }

    fn entries_of_spaces(&self) -> Result<Vec<String>> {
        let folder = self.path.join("spaces");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let entries =
            fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }
}

pub fn check_space_name(name: &str) -> Result<(), &'static str> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    match is_plain && (1..=40).contains(&name.len()) {
        true => Ok(()),
        false => Err("must be from 1 to 40 lower-case letters, digits and hyphens"),
    }
}

/// A link in it is removed and never followed.
pub fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => (outcome.and_then(|()| sync_parent(path)))
            .with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// A folder that holds other things too, such as `/tmp`, is not Cairn's to close to others.
fn make_private(path: &Path) -> io::Result<()> {
    let is_own = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| {
            ["lock", "demo", "lost+found"].iter().any(|own| entry.file_name() == *own)
        })
    };
    if fs::read_dir(path)?.all(is_own) {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

/// Replaces a file whole, durably, with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension("new");
    unless_absent(fs::remove_file(&draft))?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    rename_durably(&draft, path)
}

pub fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to)
}

/// A new name survives a power cut only once its folder is synced.
pub(super) fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    File::open(parent.unwrap_or(Path::new(".")))?.sync_all()
}

/// What a file, or all in a folder, takes on the disk. What cannot be read counts for nothing.
pub fn bytes_taken(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    let entries = found.is_dir().then(|| fs::read_dir(path).ok()).flatten();
    let within = entries.into_iter().flatten().flatten().map(|entry| bytes_taken(&entry.path()));
    found.blocks() * 512 + within.sum::<u64>()
}
