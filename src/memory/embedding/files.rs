//! A model's files, as sentence-transformers lays them out.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::StatusCode;
use tokio::task::block_in_place;
use xxhash_rust::xxh3::Xxh3;

use crate::connector::default_tls;
use crate::connector::poll::{describe, web_url};
use crate::space::rename_durably;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// A model without it takes the mean of its tokens.
pub const POOLING: &str = "1_Pooling/config.json";

const PATIENCE: Duration = Duration::from_secs(300);

/// Tells whether any were missing. The weights come last, so with them it has all.
pub async fn fetch_missing(model: &str, folder: &Path) -> Result<bool> {
    if folder.join(WEIGHTS).exists() {
        return Ok(false);
    }
    let site = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let client = reqwest::Client::builder().tls_backend_preconfigured(default_tls()?);
    let client = client.connect_timeout(Duration::from_secs(30)).read_timeout(PATIENCE).build()?;
    for name in [CONFIG, POOLING, TOKENIZER, WEIGHTS] {
        let url = format!("{}/{model}/resolve/main/{name}", site.trim_end_matches('/'));
        let url = web_url(&url).map_err(|why| anyhow::anyhow!("HF_ENDPOINT {why}"))?;
        let reply = client.get(url.clone()).send().await.map_err(|error| describe(error, &url))?;
        if name == POOLING && reply.status() == StatusCode::NOT_FOUND {
            continue;
        }
        save(reply, &folder.join(name))
            .await
            .with_context(|| format!("cannot fetch {name} of {model}"))?;
    }
    tracing::info!("fetched the model {model} into {}", folder.display());
    Ok(true)
}

async fn save(mut reply: reqwest::Response, path: &Path) -> Result<()> {
    ensure!(reply.status().is_success(), "the server answered {}", reply.status());
    path.parent().map(fs::create_dir_all).transpose()?;
    let draft = path.with_extension("part");
    let mut file = File::create(&draft)?;
    while let Some(piece) = reply.chunk().await.map_err(reqwest::Error::without_url)? {
        block_in_place(|| file.write_all(&piece))?;
    }
    Ok(block_in_place(|| file.sync_all().and_then(|()| rename_durably(&draft, path)))?)
}

pub fn fingerprint(folder: &Path) -> Result<u64> {
    let mut digest = Xxh3::new();
    for path in [CONFIG, TOKENIZER, WEIGHTS].map(|name| folder.join(name)) {
        let cannot = || format!("cannot read {}", path.display());
        let mut file = BufReader::with_capacity(1 << 16, File::open(&path).with_context(cannot)?);
        while let piece @ [_, ..] = file.fill_buf().with_context(cannot)? {
            let bytes = piece.len();
            digest.update(piece);
            file.consume(bytes);
        }
    }
    Ok(digest.digest())
}
