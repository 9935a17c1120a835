use anyhow::Result;
use reqwest::Method;
use serde::Serialize;
use serde_json::json;

use super::client::Client;
use super::output::{no_match, table};
use crate::model::kind::CONTACT;
use crate::space::EntityView;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Words that are all in the name
    words: Vec<String>,
    /// Only whoever has this email address, phone number or handle
    #[arg(long)]
    address: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a contact, unless one has any of these addresses
    Add {
        /// Their name
        name: String,
        #[command(flatten)]
        addresses: Addresses,
    },
    /// Give a contact more addresses. Another that has one of them is merged with it
    Link {
        /// Its name or id
        contact: String,
        #[command(flatten)]
        addresses: Addresses,
    },
    /// Take an email address, a phone number or a handle from a contact
    Unlink {
        /// Its name or id
        contact: String,
        /// The one to take
        address: String,
    },
}

#[derive(clap::Args, Serialize)]
struct Addresses {
    /// An email address, in any letter case
    #[arg(long)]
    email: Option<String>,
    /// Best with its country's code, such as "+44 20 7946 0000"
    #[arg(long)]
    phone: Option<String>,
    /// A service and an account there, such as github:ana
    #[arg(long)]
    handle: Option<String>,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let contact: EntityView = match args.command {
        None => {
            let filters = [
                ("kind", Some(CONTACT.into())),
                ("q", Some(args.words.join(" "))),
                ("address", args.address),
            ];
            let mut all: Vec<EntityView> = client.all(&["entities"], &filters).await?;
            all.sort_by_cached_key(|contact| contact.name.to_lowercase());
            return client.print(&all, |all| summary(all, &no_match("contact", &args.words)));
        }
        Some(Command::Add { name, addresses: Addresses { email, phone, handle } }) => {
            let body = json!({ "kind": CONTACT, "name": name, "email": email, "phone": phone, "handle": handle });
            client.write(Method::POST, &["entities"], &body).await?
        }
        Some(Command::Link { contact, addresses }) => {
            let id = client.id_of(&contact, Some(CONTACT)).await?;
            client.write(Method::POST, &["entities", &id, "addresses"], &addresses).await?
        }
        Some(Command::Unlink { contact, address }) => {
            let id = client.id_of(&contact, Some(CONTACT)).await?;
            client
                .write(Method::DELETE, &["entities", &id, "addresses", &address], &json!({}))
                .await?
        }
    };
    client.print(&contact, |it| summary(std::slice::from_ref(it), ""))
}

fn summary(contacts: &[EntityView], if_none: &str) -> String {
    let row = |it: &EntityView| {
        let name = format!("{}{}", it.name, if it.is_user { " (you)" } else { "" });
        [name, it.emails.join(", "), it.phones.join(", "), it.handles.join(", "), it.id.to_string()]
    };
    table(["NAME", "EMAIL", "PHONE", "HANDLES", "ID"], contacts.iter().map(row), if_none)
}
