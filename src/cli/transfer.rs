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
        return download(client, "export", &mut io::stdout()).await;
    };
    let (mut file, cannot) = (new_file(&path)?, || format!("cannot write {}", path.display()));
    let outcome = download(client, "export", &mut file).await;
    let outcome = outcome.and_then(|()| file.sync_all().with_context(cannot));
    // Half an export must not be taken for a backup.
    outcome.inspect_err(|_| drop(fs::remove_file(&path)))?;
    say(&format!("Exported the space to {}.", path.display()))
}

/// Only its owner can read it.
pub fn new_file(path: &Path) -> Result<File> {
    anyhow::ensure!(!path.exists(), "{} is there already; name a new file", path.display());
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

pub async fn download(client: &Client, route: &str, to: &mut impl Write) -> Result<()> {
    let mut response = client.open(&[route], &[]).await?;
    let broke_off = || format!("the {route} broke off; try again");
    while let Some(piece) = response.chunk().await.with_context(broke_off)? {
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
