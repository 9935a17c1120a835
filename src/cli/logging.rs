//! What a running hub writes on standard error.

use std::io::IsTerminal;

use anyhow::{Result, anyhow};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format) -> Result<()> {
    let level = std::env::var("CAIRN_LOG").map_or(Ok(LevelFilter::INFO), |level| level.parse());
    let level = level.map_err(|_| anyhow!("CAIRN_LOG must be off, error, warn or info"))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        // On a full disk, complaining that a line could not be written would panic.
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    let lines = match format {
        Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries log at each reconnection, and may quote what they were given.
    let own = Targets::new().with_target("cairn", level);
    Ok(tracing_subscriber::registry().with(lines).with(own).try_init()?)
}
