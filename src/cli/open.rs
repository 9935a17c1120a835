use std::io::IsTerminal;
use std::process::{Command, Stdio};

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::client::Client;
use crate::api::SignInLink;

#[derive(clap::Args)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    print: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let link: SignInLink = client.write(Method::POST, &["sign-in-links"], &json!({})).await?;
    let url = format!("{}{}", client.url(), link.path);
    client.print(&json!({ "url": url }), |_| url.clone())?;
    if !args.print && std::io::stdout().is_terminal() {
        // A machine without a desktop has no opener, and the link has been printed.
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        Command::new(opener).arg(&url).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
    }
    Ok(())
}
