//! Filling a new data folder, from a backup or from what is left of a damaged one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::backup::{KEPT_FOLDERS, Manifest, PIECES, read_backup};
use super::owner::TOKEN_FILE;
use crate::space::{
    self, DataFolder, Progress, Restoration, Salvaged, check_space_name, remove_folder,
    rename_durably, write_private,
};

/// A data folder that gets all of its spaces at once, or none. Dropping it clears up.
struct Filling(DataFolder);

impl Filling {
    fn begin(path: &Path) -> Result<Filling> {
        let has_spaces = fs::read_dir(path.join("spaces")).is_ok_and(|mut it| it.next().is_some());
        ensure!(
            !has_spaces,
            "{} holds data already; name a new folder, or move it away",
            path.display()
        );
        let filling = Filling(DataFolder::open_or_create(path)?);
        remove_folder(&filling.draft())?;
        fs::create_dir(filling.draft())?;
        Ok(filling)
    }

    fn draft(&self) -> PathBuf {
        self.0.path().join("spaces.new")
    }

    fn finish(self, token: Option<String>) -> Result<()> {
        if let Some(token) = token {
            write_private(&self.0.path().join(TOKEN_FILE), &token)?;
        }
        Ok(rename_durably(&self.draft(), &self.0.path().join("spaces"))?)
    }
}

impl Drop for Filling {
    fn drop(&mut self) {
        remove_folder(&self.draft()).ok();
        self.0.unmark_if_empty();
    }
}

pub fn restore(backup: impl Read, data: &Path, progress: Progress) -> Result<Manifest> {
    let (filling, mut logs, mut token) = (Filling::begin(data)?, BTreeMap::new(), None);
    let manifest = read_backup(backup, |path, bytes| {
        if path == Path::new(TOKEN_FILE) {
            token = Some(String::from_utf8_lossy(bytes).into_owned());
            return Ok(());
        }
        let (name, within) = place_of(path)?;
        let folder = filling.draft().join(name);
        if !within.starts_with(PIECES) {
            return write_file(&folder.join(within), bytes);
        }
        if !logs.contains_key(name) {
            logs.insert(name.to_owned(), Restoration::begin(&folder)?);
        }
        let added = logs.get_mut(name).map(|log| log.add(postcard::from_bytes(bytes)?));
        added.transpose().map(drop).context("the backup is damaged")
    })?;
    for (name, log) in logs {
        let (folder, is_whole) = (filling.draft().join(&name), log.is_whole);
        drop(log);
        match is_whole && manifest.spaces.contains(&name) {
            true => drop(space::rebuild(&folder, progress)?),
            false => remove_folder(&folder)?,
        }
    }
    filling.finish(token).map(|()| manifest)
}

/// The space that a file of a backup belongs to, and its path within that.
fn place_of(path: &Path) -> Result<(&str, &Path)> {
    let mut parts = path.strip_prefix("spaces").unwrap_or(Path::new("/")).components();
    let name = parts.next().and_then(|name| name.as_os_str().to_str()).unwrap_or_default();
    let within = parts.as_path();
    let is_known = KEPT_FOLDERS.iter().chain([&PIECES]).any(|folder| within.starts_with(folder));
    if !(is_known
        && check_space_name(name).is_ok()
        && parts.all(|it| matches!(it, Component::Normal(_))))
    {
        bail!("{} has no place in a backup", path.display());
    }
    Ok((name, within))
}

/// Changes nothing in the damaged folder.
pub fn salvage(
    damaged: &Path,
    new: &Path,
    progress: Progress,
) -> Result<BTreeMap<String, Salvaged>> {
    let (damaged, filling, mut reports) =
        (DataFolder::open(damaged)?, Filling::begin(new)?, BTreeMap::new());
    for name in damaged.space_names()? {
        let (from, to) = (damaged.space(&name), filling.draft().join(&name));
        let report =
            space::salvage(&from, &to, progress).with_context(|| format!("in the space {name}"))?;
        KEPT_FOLDERS.iter().try_for_each(|kept| copy_files(&from.join(kept), &to.join(kept)))?;
        reports.insert(name, report);
    }
    filling.finish(fs::read_to_string(damaged.path().join(TOKEN_FILE)).ok()).map(|()| reports)
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    let cannot = || format!("cannot read {}", from.display());
    match from.symlink_metadata() {
        Ok(found) if found.is_file() => write_file(to, &fs::read(from).with_context(cannot)?),
        Ok(found) if found.is_dir() => {
            fs::read_dir(from).with_context(cannot)?.try_for_each(|entry| {
                let name = entry?.file_name();
                copy_files(&from.join(&name), &to.join(name))
            })
        }
        _ => Ok(()),
    }
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::create(path)?;
        file.write_all(bytes).and_then(|()| file.sync_all())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
