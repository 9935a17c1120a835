//! A backup: a tar archive in a zstd frame, with each space's log in pieces, the files that people
//! keep in the data folder, and last a manifest.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::owner::TOKEN_FILE;
use super::{Settings, Spaces};
use crate::model::Timestamp;
use crate::space::{DataFolder, Duty, FORMAT, Space, clock};

pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const PIECES: &str = "pieces";

/// Those of a space's folders that are not derived from its log.
pub(super) const KEPT_FOLDERS: [&str; 3] = ["memory", "connectors", "rules"];

#[derive(Deserialize, Serialize)]
pub struct Manifest {
    pub made_at: Timestamp,
    /// Those that are in it, whole.
    pub spaces: Vec<String>,
    /// Why the others are not.
    pub faults: Vec<String>,
}

struct Archive<W: Write>(tar::Builder<zstd::Encoder<'static, W>>);

impl Spaces {
    /// Blocks until all is written.
    pub fn back_up(&self, to: impl Write) -> Result<()> {
        let level = |name: String| {
            let member = self.fleet.as_ref().and_then(|fleet| fleet.member(&name));
            let is_level =
                member.is_none_or(|member| Handle::current().block_on(member.catch_up()));
            let slot = self
                .get(&name)
                .filter(|_| is_level)
                .unwrap_or(Err("this node is still catching up".into()));
            (name, slot.map(|hub| hub.space.clone()))
        };
        let spaces = self.slots().into_keys().map(level);
        write(&self.folder, spaces, to)
    }
}

/// For a data folder that no hub is using. It blocks too.
pub fn back_up_stopped(settings: &Settings, to: impl Write) -> Result<()> {
    let folder = DataFolder::open(&settings.data)?;
    let open = |name: String| {
        let space =
            Space::open(&folder.space(&name), settings.commit_interval, Duty::Follow(Arc::new(())));
        (name, space.map_err(|error| format!("{error:#}")))
    };
    let spaces = Vec::from_iter(folder.space_names()?.into_iter().map(open));
    let outcome = write(&folder, spaces.iter().cloned(), to);
    for space in spaces.iter().flat_map(|(_, space)| space) {
        Handle::current().block_on(space.close()).ok();
    }
    outcome
}

fn write(
    folder: &DataFolder,
    spaces: impl Iterator<Item = (String, Result<Space, String>)>,
    to: impl Write,
) -> Result<()> {
    let mut encoder = zstd::Encoder::new(to, 1)?;
    encoder.include_checksum(true)?;
    let mut archive = Archive(tar::Builder::new(encoder));
    archive.add("format", format!("{FORMAT}\n").as_bytes())?;
    archive.add_files(folder.path(), Path::new(TOKEN_FILE))?;
    let mut manifest = Manifest { made_at: clock::now(), spaces: Vec::new(), faults: Vec::new() };
    for (name, space) in spaces {
        match space.map_err(anyhow::Error::msg).and_then(|it| archive.add_space(folder, &name, &it))
        {
            Ok(()) => manifest.spaces.push(name),
            Err(error) => manifest.faults.push(format!("the space {name} is not in it: {error:#}")),
        }
    }
    archive.add(MANIFEST, &serde_json::to_vec_pretty(&manifest)?)?;
    Ok(archive.0.into_inner()?.finish()?.flush()?)
}

impl<W: Write> Archive<W> {
    fn add_space(&mut self, folder: &DataFolder, name: &str, space: &Space) -> Result<()> {
        let (own, mut number) = (Path::new("spaces").join(name), 0);
        let mut snapshot = Handle::current().block_on(space.snapshot())?;
        while let Some(piece) = snapshot.next_piece()? {
            number += 1;
            self.add(own.join(PIECES).join(format!("{number:08}")), &postcard::to_stdvec(&piece)?)?;
        }
        KEPT_FOLDERS.iter().try_for_each(|kept| self.add_files(folder.path(), &own.join(kept)))
    }

    /// Links are left out, as they could lead anywhere.
    fn add_files(&mut self, root: &Path, relative: &Path) -> Result<()> {
        let path = root.join(relative);
        let cannot = || format!("cannot read {}", path.display());
        match path.symlink_metadata() {
            Ok(found) if found.is_file() => {
                self.add(relative, &fs::read(&path).with_context(cannot)?)
            }
            Ok(found) if found.is_dir() => (fs::read_dir(&path).with_context(cannot)?)
                .try_for_each(|entry| self.add_files(root, &relative.join(entry?.file_name()))),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(error).with_context(cannot)
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(clock::now().utc().timestamp().max(0).cast_unsigned());
        Ok(self.0.append_data(&mut header, path, bytes)?)
    }
}

/// Hands over each file but the first and the manifest. It fails unless the backup is whole.
pub fn read_backup(
    from: impl Read,
    mut visit: impl FnMut(&Path, &[u8]) -> Result<()>,
) -> Result<Manifest> {
    const NOT_ONE: &str = "this is not a backup of Cairn's";
    const DAMAGED: &str = "the backup is damaged or cut short";
    let (mut archive, mut manifest) = (tar::Archive::new(zstd::Decoder::new(from)?), None);
    let read = |entry: io::Result<tar::Entry<_>>| -> io::Result<(PathBuf, Vec<u8>)> {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        entry.read_to_end(&mut bytes)?;
        Ok((entry.path()?.into(), bytes))
    };
    let mut files = archive.entries()?.map(read);
    let (first, format) = (files.next().context(NOT_ONE)?)
        .with_context(|| format!("{NOT_ONE}, or is damaged or cut short"))?;
    match String::from_utf8_lossy(&format).trim().parse::<u32>() {
        Ok(format) if first == Path::new("format") => {
            ensure!(format <= FORMAT, "the backup has format {format}, so upgrade Cairn");
        }
        _ => bail!(NOT_ONE),
    }
    for file in files {
        match file.context(DAMAGED)? {
            (path, json) if path == Path::new(MANIFEST) => {
                manifest = serde_json::from_slice(&json).ok()
            }
            (path, bytes) => visit(&path, &bytes)?,
        }
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(DAMAGED)?;
    manifest.context(DAMAGED)
}
