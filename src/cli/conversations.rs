use anyhow::Result;
use reqwest::Method;
use serde_json::{Map, Value};

use super::access;
use super::client::Client;
use super::names::Names;
use super::output::{table, time, word};
use crate::model::ConversationSettings;
use crate::space::{ConversationView, TurnView};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a conversation's turns
    Show {
        /// From `cairn conversations`
        id: String,
    },
    /// Say what a conversation may read, and whose it is. "" clears a value
    Set {
        /// The id that its assistant gives it
        id: String,
        #[command(flatten)]
        access: access::Args,
        /// Where it takes place, such as sms
        #[arg(long)]
        channel: Option<String>,
        /// Who the assistant speaks with
        #[arg(long)]
        user: Option<String>,
        /// The project that recall should favour in it
        #[arg(long)]
        project: Option<String>,
    },
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let (id, access, channel, user, project) = match args.command {
        Some(Command::Set { id, access, channel, user, project }) => {
            (id, access, channel, user, project)
        }
        Some(Command::Show { id }) => return show(&id, client).await,
        None => {
            let all: Vec<ConversationView> = client.all(&["conversations"], &[]).await?;
            let text = summary(&all, client).await?;
            return client.print(&all, |_| text);
        }
    };
    let labels = [("channel", channel), ("user", user), ("project", project)].into_iter();
    let labels = labels
        .filter_map(|(name, text)| Some((name, Some(text?).filter(|it| !it.is_empty()).into())));
    let fields = labels.chain(access.json(client).await?.map(|memory| ("memory", memory)));
    let body: Map<String, Value> = fields.map(|(name, value)| (name.into(), value)).collect();
    let set: ConversationView = client.write(Method::PUT, &["conversations", &id], &body).await?;
    let text = summary(std::slice::from_ref(&set), client).await?;
    client.print(&set, |_| text)
}

async fn show(id: &str, client: &Client) -> Result<()> {
    let turns: Vec<TurnView> = client.all(&["conversations", id, "turns"], &[]).await?;
    let quote = |turn: &TurnView| {
        let speaker = turn.speaker.clone().unwrap_or(word(&turn.role));
        format!("{speaker}, {} ({})\n{}", time(turn.at), turn.id, turn.text)
    };
    client.print(&turns, |turns| match turns.is_empty() {
        true => {
            format!("No conversation called {id:?} has turns. `cairn conversations` lists them.")
        }
        false => Vec::from_iter(turns.iter().map(quote)).join("\n\n"),
    })
}

async fn summary(all: &[ConversationView], client: &Client) -> Result<String> {
    let names =
        Names::of_ids(client, all.iter().flat_map(|it| access::areas(&it.settings.memory))).await?;
    let row = |it: &ConversationView| {
        let ConversationSettings { memory, channel, user, project } = it.settings.clone();
        let [channel, user, project] =
            [channel, user, project].map(|it| it.unwrap_or_default().into());
        [
            it.id.clone(),
            it.turns.to_string(),
            access::summary(&memory, &names),
            channel,
            user,
            project,
        ]
    };
    let header = ["CONVERSATION", "TURNS", "READS", "CHANNEL", "USER", "PROJECT"];
    Ok(table(header, all.iter().map(row), "There are no conversations."))
}
