//! `export` and `import`.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures_util::stream;

use super::client::Client;
use super::output::{count, say};
use crate::api::{Imported, JSON_LINES};

const PIECE_BYTES: u64 = 256 << 10;

#[derive(clap::Args)]
pub struct Export {
    /// A new file, which only you can read [default: standard output]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Import {
    /// An export, or - for standard input
    file: PathBuf,
}

pub async fn export(args: Export, client: &Client) -> Result<()> {
    let Some(path) = args.file.filter(|path| path != Path::new("-")) else {
        return download(client, &mut io::stdout()).await;
    };
    let cannot = || format!("cannot write {}", path.display());
    anyhow::ensure!(!path.exists(), "{} is there already; name a new file", path.display());
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)
        .with_context(cannot)?;
    let outcome =
        download(client, &mut file).await.and_then(|()| file.sync_all().with_context(cannot));
    // Half an export must not be taken for a backup.
    outcome.inspect_err(|_| drop(fs::remove_file(&path)))?;
    say(&format!("Exported the space to {}.", path.display()))
}

async fn download(client: &Client, to: &mut impl Write) -> Result<()> {
    let mut response = client.open(&["export"], &[]).await?;
    while let Some(piece) = response.chunk().await.context("the export broke off; try again")? {
        to.write_all(&piece)?;
    }
    Ok(to.flush()?)
}

pub async fn import(Import { file }: Import, client: &Client) -> Result<()> {
    let mut text: Box<dyn Read + Send> = match file == Path::new("-") {
        true => Box::new(io::stdin()),
        false => {
            Box::new(File::open(&file).with_context(|| format!("cannot read {}", file.display()))?)
        }
    };
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        let read = text.by_ref().take(PIECE_BYTES).read_to_end(&mut piece);
        read.map(|bytes| (bytes > 0).then_some(piece)).transpose()
    });
    let body = reqwest::Body::wrap_stream(stream::iter(pieces));
    let imported: Imported = client.upload(&["import"], &[], JSON_LINES, body).await?;
    client.print(&imported, |it| format!("Imported {}.", count(it.events, "event", "events")))
}
