use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::json;

use super::access;
use super::client::Client;
use super::names::Names;
use super::output::{table, time, word};
use crate::api::{Identity, Issued};
use crate::space::Token;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a token, and print its secret, which is shown only this once
    Add {
        /// Marks what it writes
        name: String,
        /// A reader only reads, an agent also writes, and an owner decides
        #[arg(long, value_parser = ["reader", "agent", "owner"])]
        role: String,
        #[command(flatten)]
        grant: Grant,
    },
    /// Stop a token from working
    Revoke {
        /// Its name or id
        token: String,
    },
}

#[derive(clap::Args)]
pub struct Grant {
    #[command(flatten)]
    access: access::Args,
    /// What it may act on. `all` adds locks, alarms and garage doors
    #[arg(long, default_value = "none", value_parser = ["none", "devices", "all"])]
    control: String,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    match args.command {
        None => list(client).await,
        Some(Command::Add { name, role, grant }) => {
            client.print(&issue(&name, &role, grant, client).await?, |it| it.token.clone())
        }
        Some(Command::Revoke { token }) => {
            let mut all: Vec<Token> = client.all(&["tokens"], &[]).await?;
            all.retain(|it| it.id == token || it.name == token);
            let id = match &all[..] {
                [] => bail!("there is no token called {token:?}"),
                [only] => &only.id,
                _ => {
                    bail!("several tokens are called {token:?}, so give an id from `cairn tokens`")
                }
            };
            let revoked: Token = client.write(Method::DELETE, &["tokens", id], &json!({})).await?;
            client.print(&revoked, |it| format!("Revoked {}.", it.name))
        }
    }
}

/// A name may be shared, as it is while a token is being replaced.
pub async fn issue(name: &str, role: &str, grant: Grant, client: &Client) -> Result<Issued> {
    let memory = grant.access.json(client).await?.unwrap_or(json!({ "mode": "full" }));
    let body = json!({ "name": name, "role": role, "memory": memory, "control": grant.control });
    let issued = client.write(Method::POST, &["tokens"], &body).await?;
    let all: Vec<Token> = client.all(&["tokens"], &[]).await.unwrap_or_default();
    if let [.., older, _] = Vec::from_iter(all.iter().filter(|it| it.name == name))[..] {
        eprintln!("An older token has that name too. `cairn tokens revoke {}` ends it.", older.id);
    }
    Ok(issued)
}

async fn list(client: &Client) -> Result<()> {
    let tokens: Vec<Token> = client.all(&["tokens"], &[]).await?;
    let names =
        Names::of_ids(client, tokens.iter().flat_map(|it| access::areas(&it.memory))).await?;
    let row = |it: &Token| {
        let reads = access::summary(&it.memory, &names);
        [
            it.name.clone(),
            word(&it.role),
            reads,
            word(&it.control),
            time(it.created_at),
            it.id.clone(),
        ]
    };
    let header = ["NAME", "ROLE", "READS", "CONTROL", "MADE", "ID"];
    client.print(&tokens, |all| {
        table(header, all.iter().map(row), "There is only the hub owner's token.")
    })
}

pub async fn whoami(client: &Client) -> Result<()> {
    let me: Identity = client.get(&["whoami"], &[]).await?;
    let names = Names::of_ids(client, access::areas(&me.memory)).await?;
    let rows = [
        ("token", me.name.clone()),
        ("space", me.space.clone()),
        ("role", word(&me.role)),
        ("reads", access::summary(&me.memory, &names)),
        ("control", word(&me.control)),
    ];
    client.print(&me, |_| table(["", ""], rows.map(|(name, value)| [name.into(), value]), ""))
}
