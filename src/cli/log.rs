use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use super::client::Client;
use super::event::{self, Event};
use super::names::Names;
use super::output::{is_closed_pipe, say};
use crate::hub::Status;
use crate::model::Json;
use crate::space::Page;

#[derive(clap::Args)]
pub struct Args {
    /// Go on showing events as they are committed
    #[arg(long, short)]
    follow: bool,
    /// How many of the latest events to start with
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: u64,
    /// Start after this seq
    #[arg(long, value_name = "SEQ", conflicts_with = "limit")]
    after: Option<u64>,
}

struct Printer<'a> {
    client: &'a Client,
    names: Names,
    /// The last event printed.
    seq: u64,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let end = client.get::<Status>(&["status"], &[]).await?.seq;
    let mut printer = Printer {
        client,
        names: Names::default(),
        seq: args.after.unwrap_or(end.saturating_sub(args.limit)),
    };
    if !args.follow {
        return printer.print_pages(end).await;
    }
    let mut told_at = None;
    loop {
        if let Err(error) = printer.follow().await {
            if is_closed_pipe(&error) {
                return Err(error);
            }
            if told_at.replace(printer.seq) != Some(printer.seq) {
                eprintln!("cairn: {error:#}; trying again");
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl Printer<'_> {
    /// A token may not see the last event, so this cannot wait for it on the stream.
    async fn print_pages(&mut self, end: u64) -> Result<()> {
        let mut cursor = Some(self.seq.to_string());
        while cursor.is_some() && self.seq < end {
            let page: Page<Json> = self.client.get(&["events"], &[("cursor", cursor)]).await?;
            for event in &page.items {
                if self.seq < end {
                    self.print(event.text().as_bytes()).await?;
                }
            }
            cursor = page.next;
        }
        Ok(())
    }

    async fn follow(&mut self) -> Result<()> {
        let mut stream = self
            .client
            .open(&["events", "stream"], &[("after", Some(self.seq.to_string()))])
            .await?;
        let mut unread = Vec::new();
        loop {
            let Some(line_end) = unread.iter().position(|byte| *byte == b'\n') else {
                unread.extend(
                    stream.chunk().await?.ok_or_else(|| anyhow::anyhow!("the hub has stopped"))?,
                );
                continue;
            };
            let line: Vec<u8> = unread.drain(..=line_end).collect();
            if let Some(json) = line.strip_prefix(b"data:") {
                self.print(json.trim_ascii()).await?;
            }
        }
    }

    async fn print(&mut self, json: &[u8]) -> Result<()> {
        let event: Event = serde_json::from_slice(json)?;
        let seq = event.get("seq").map_or(Ok(0), Json::parse)?;
        match self.client.wants_json() {
            true => std::io::stdout().write_all(&[json, b"\n"].concat())?,
            false => say(&event::line(event, &mut self.names, self.client).await?)?,
        }
        self.seq = seq;
        Ok(())
    }
}
