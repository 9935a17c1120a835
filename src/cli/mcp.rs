use std::sync::Arc;

use anyhow::Result;
use rmcp::ServiceExt;
use serde_json::json;

use super::client::Client;
use super::{Global, output, tokens};
use crate::api::mcp;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make an agent's token, and print the settings for an MCP client and for hooks
    Setup {
        /// Marks what the assistant writes
        #[arg(default_value = "assistant")]
        name: String,
        #[command(flatten)]
        grant: tokens::Grant,
    },
}

pub async fn run(args: Args, global: &Global) -> Result<()> {
    let Some(Command::Setup { name, grant }) = args.command else {
        return serve(Client::for_assistant(global, "mcp")?).await;
    };
    let client = Client::find(global)?;
    let issued = tokens::issue(&name, "agent", grant, &client).await?;
    print_settings(&client, &issued.token)
}

/// A hub that is down fails each call, and may be back for the next.
async fn serve(client: Client) -> Result<()> {
    let client = Arc::new(client);
    let api: mcp::Api = Arc::new(move |call| {
        let client = client.clone();
        Box::pin(async move { client.relay(call).await })
    });
    mcp::Tools::new(api).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

fn print_settings(client: &Client, token: &str) -> Result<()> {
    let (program, url) = (std::env::current_exe()?.display().to_string(), client.url());
    let environment = json!({ "CAIRN_URL": url, "CAIRN_TOKEN": token });
    let local = json!({ "mcpServers": { "cairn": { "command": program, "args": ["mcp"], "env": environment } } });
    let [quoted_url, program] =
        [url, &program].map(|text| format!("'{}'", text.replace('\'', r"'\''")));
    let command = format!("CAIRN_URL={quoted_url} CAIRN_TOKEN={token} {program} hook");
    let hook = json!([{ "hooks": [{ "type": "command", "command": command }] }]);
    let hooks = json!({ "hooks": { "UserPromptSubmit": hook, "Stop": hook } });
    if client.wants_json() {
        return output::json(
            &json!({ "mcpServers": local["mcpServers"], "hooks": hooks["hooks"] }),
        );
    }
    output::say(&format!(
        "The token is shown only this once. No other program's file has been changed.\n\n\
         For a client that starts its MCP servers:\n\n{local:#}\n\n\
         For one that connects over HTTP:\n\n  {url}/mcp\n  Authorization: Bearer {token}\n\n\
         For an assistant that runs a command at each turn, so that it remembers unasked:\n\n{hooks:#}"
    ))
}
