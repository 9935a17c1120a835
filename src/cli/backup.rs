//! `backup` and `restore`.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::client::{Client, NoHub};
use super::output::{self, count, say, time};
use super::transfer::{download, new_file};
use super::{Global, upkeep};
use crate::hub::{self, Manifest};

#[derive(clap::Args)]
pub struct Backup {
    /// A new file, which only you can read, such as cairn.tar.zst
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Restore {
    /// A backup. It goes into the data folder, which must hold no data
    file: PathBuf,
}

pub async fn backup(Backup { file: path }: Backup, global: &Global) -> Result<()> {
    let mut file = new_file(&path)?;
    let written = async {
        fill(&mut file, global).await?;
        file.sync_all().with_context(|| format!("cannot write {}", path.display()))?;
        hub::read_backup(BufReader::new(File::open(&path)?), |_, _| Ok(()))
    };
    // Half a backup must not be taken for one.
    let manifest = written.await.inspect_err(|_| drop(fs::remove_file(&path)))?;
    let spaces = count(manifest.spaces.len(), "space", "spaces");
    let done = format!(
        "Backed up {spaces} to {}. Keep your settings, connector and rule files with it.",
        path.display()
    );
    tell(&manifest, &done, global)
}

async fn fill(file: &mut File, global: &Global) -> Result<()> {
    match Client::find(global) {
        Err(error) if error.is::<NoHub>() => {
            let (settings, file) = (global.settings()?, BufWriter::new(file.try_clone()?));
            tokio::task::spawn_blocking(move || hub::back_up_stopped(&settings, file)).await?
        }
        client => download(&client?, "backup", file).await,
    }
}

pub fn restore(Restore { file }: Restore, global: &Global) -> Result<()> {
    let backup = File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let data = global.settings()?.data;
    let manifest =
        upkeep::with_progress(|progress| hub::restore(BufReader::new(backup), &data, progress))?;
    let (spaces, made_at) =
        (count(manifest.spaces.len(), "space", "spaces"), time(manifest.made_at));
    tell(&manifest, &format!("Restored {spaces} to {}, as of {made_at}.", data.display()), global)
}

fn tell(manifest: &Manifest, done: &str, global: &Global) -> Result<()> {
    if global.json { output::json(manifest) } else { say(done) }?;
    ensure!(manifest.faults.is_empty(), "the backup is incomplete: {}", manifest.faults.join("; "));
    Ok(())
}
