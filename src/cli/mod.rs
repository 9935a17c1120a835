//! The command line. Each command has a file, with its arguments and a `run`.

mod access;
mod act;
mod add_connector;
mod agenda;
mod backup;
mod check;
mod client;
mod connectors;
mod contacts;
mod conversations;
mod documents;
mod edit;
mod entities;
mod erase;
mod event;
mod facts;
mod files;
mod help;
mod helpers;
mod history;
mod hook;
mod init;
mod kinds;
mod latest;
mod log;
mod logging;
mod mcp;
mod memories;
mod memory_settings;
mod names;
mod notifications;
mod open;
mod output;
mod places;
mod predicates;
mod recall;
mod records;
mod rejects;
mod replace;
mod reset_token;
mod rules;
mod salvage;
mod serve;
mod show;
mod source;
mod spaces;
mod stats;
mod status;
mod storage;
mod suggestions;
mod sync;
mod time;
mod tokens;
mod transfer;
mod try_payload;
mod upkeep;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::connector::file::{ConnectorFile, schema_of};
use crate::hub::{Overrides, Settings};
use crate::memory::documents::{PDF_COMMAND, print_pdf_pages};
use crate::rules::RuleFile;
use client::Client;
use output::say;

const GLOBAL: Option<&str> = Some("Options for every command");

/// One log and one entity graph for MQTT, NATS, polled APIs and webhooks, and an assistant's memory.
#[derive(Parser)]
#[command(name = "cairn", version, after_help = "New here? Try `cairn serve --demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args)]
struct Global {
    /// The settings file [default: cairn/cairn.toml in your config folder]
    #[arg(long, global = true, env = "CAIRN_CONFIG", value_name = "FILE", help_heading = GLOBAL)]
    config: Option<PathBuf>,
    /// The data folder [default: cairn in your data folder]
    #[arg(long, global = true, env = "CAIRN_DATA", value_name = "DIR", help_heading = GLOBAL)]
    data: Option<PathBuf>,
    /// Print JSON in place of a table
    #[arg(long, global = true, help_heading = GLOBAL)]
    json: bool,
}

impl Global {
    fn overrides(&self) -> Overrides {
        Overrides { config: self.config.clone(), data: self.data.clone(), ..Overrides::default() }
    }

    fn settings(&self) -> Result<Settings> {
        Settings::load_without_broker(self.overrides())
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run the hub
    Serve(serve::Args),
    /// Write a commented starter folder of settings, connectors and rules
    Init(init::Args),
    /// Check the connector and rule files and run their tests, with no hub
    Check(check::Args),
    /// Show what a payload would become, with no hub
    Try(try_payload::Args),
    /// List bundled and running connectors, add one, or archive what a deleted one fed
    Connectors(connectors::Args),
    #[command(flatten)]
    Remote(Box<Remote>),
    /// Serve MCP on standard input and output, or set an assistant up
    Mcp(mcp::Args),
    /// For an assistant to run at each turn: print the context, and store the turn
    Hook(hook::Args),
    #[command(name = PDF_COMMAND, hide = true)]
    ReadPdf,
    /// With the hub stopped: check the log, and compare it with the stored views
    Verify,
    /// With the hub stopped: discard the views and derive them again from the log
    Rebuild,
    /// With the hub stopped: save what can be read of a damaged log into a new data folder
    Salvage(salvage::Args),
    /// Write a backup of every space, whether or not the hub is running
    Backup(backup::Backup),
    /// Fill an empty data folder from a backup
    Restore(backup::Restore),
    /// With the hub stopped: make a new owner's token, in place of one that is lost
    ResetToken(reset_token::Args),
    /// Print a JSON Schema of connector or rule files, for editors
    Schema {
        /// The sort of file
        #[arg(value_enum, default_value_t = FileSort::Connector)]
        of: FileSort,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell that will run it
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileSort {
    Connector,
    Rule,
}

/// Commands that talk to a running hub.
#[derive(Subcommand)]
enum Remote {
    /// Show how the hub and its connectors are doing
    Status,
    /// Open the Knowledge page in a browser, signed in
    Open(open::Args),
    /// List entities; also `ls`
    #[command(alias = "ls")]
    Entities(entities::Args),
    /// Show one entity, with its facts
    Show(show::Args),
    /// Show an entity's past
    History(history::Args),
    /// Show a number's least, greatest and mean values, and a meter's use, over time
    Stats(stats::Args),
    /// List or search what is on the calendars
    Agenda(agenda::Args),
    /// Show the end of the log, or follow it
    Log(log::Args),
    /// Show what led to a change, and what it led to
    Why(why::Args),
    /// Act on an entity, or on all that fit in a place
    Act(act::Args),
    /// List the rules, show one's firings, or try one on the past
    Rules(rules::Args),
    /// List or dismiss notifications
    Notifications(notifications::Args),
    /// Poll now, for one connector or all
    Sync(sync::Args),
    /// Show the payloads that could not be used, and why
    Rejects(rejects::Args),
    /// Show floors, areas and devices, or add one
    Places(places::Args),
    /// List, add and edit helpers
    Helpers(helpers::Args),
    /// List, add, correct and retract facts
    Facts(facts::Args),
    /// List predicates, or declare one
    Predicates(predicates::Args),
    /// List, add, edit, pin and delete memories
    Memories(memories::Args),
    /// Search memories, facts, entities, conversations, documents and records
    Recall(recall::RecallArgs),
    /// Show what an assistant would be given for a message
    Context(recall::ContextArgs),
    /// List documents, or add some
    Documents(documents::Args),
    /// List or show the Markdown files, or complete a project
    Files(files::Args),
    /// Show or change how this space captures and recalls
    MemorySettings(memory_settings::Args),
    /// List what waits for you, and keep or reject it
    Suggestions(suggestions::Args),
    /// List people, add one, or change their addresses
    Contacts(contacts::Args),
    /// Keep vehicles, policies, subscriptions and the like, with reminders
    Records(records::Args),
    /// List kinds of entity, or tag one as physical or virtual
    Kinds(kinds::Args),
    #[command(flatten)]
    Edit(edit::Command),
    /// Remove something from the log, the views and the disk, for good
    Erase(erase::Args),
    /// Show what takes the room on the disk, or apply the retention rules
    Storage(storage::Args),
    /// Erase entities that have long been archived
    Purge(storage::Purge),
    /// Write the whole space as JSON Lines
    Export(transfer::Export),
    /// Restore an export into an empty space
    Import(transfer::Import),
    /// Show what your token is, and whose space it opens
    Whoami,
    /// List, add and revoke tokens
    Tokens(tokens::Args),
    /// List conversations, show one, or say what one may read
    Conversations(conversations::Args),
    /// List, add and delete spaces
    Spaces(spaces::Args),
}

/// Runs the `cairn` program with this process's arguments.
pub fn main() -> ExitCode {
    crate::space::share_one_arena();
    let arguments = help::with_groups(Cli::command()).get_matches();
    match run(Cli::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit())) {
        Err(error) if !output::is_closed_pipe(&error) && !error.is::<client::Suggested>() => {
            eprintln!("cairn: {}", output::printable(&format!("{error:#}")));
            if error.is::<act::Unconfirmed>() {
                act::Unconfirmed::STATUS.into()
            } else {
                ExitCode::FAILURE
            }
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(Cli { command, global }: Cli) -> Result<()> {
    match command {
        Command::Serve(args) => serve::run(args, &global),
        Command::Init(args) => init::run(args),
        Command::Check(args) => check::run(args, &global),
        Command::Try(args) => try_payload::run(&args, &global),
        Command::Connectors(args) => block_on(connectors::run(args, &global)),
        Command::Mcp(args) => block_on(mcp::run(args, &global)),
        Command::Hook(args) => block_on(hook::run(args, &global)),
        Command::ReadPdf => print_pdf_pages(),
        Command::Verify => upkeep::verify(&global),
        Command::Rebuild => upkeep::rebuild(&global),
        Command::Salvage(args) => salvage::run(args, &global),
        Command::Backup(args) => block_on(backup::backup(args, &global)),
        Command::Restore(args) => backup::restore(args, &global),
        Command::ResetToken(args) => reset_token::run(args, &global),
        Command::Schema { of: FileSort::Connector } => output::json(&schema_of::<ConnectorFile>()),
        Command::Schema { of: FileSort::Rule } => output::json(&schema_of::<RuleFile>()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cairn", &mut script);
            say(String::from_utf8(script)?.trim_end())
        }
        Command::Remote(command) => block_on(run_remote(*command, &global)),
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

async fn run_remote(command: Remote, global: &Global) -> Result<()> {
    let client = &Client::find(global)?;
    time::learn_zone(client).await?;
    match command {
        Remote::Status => status::run(client).await,
        Remote::Open(args) => open::run(args, client).await,
        Remote::Entities(args) => entities::run(args, client).await,
        Remote::Show(args) => show::run(args, client).await,
        Remote::History(args) => history::run(args, client).await,
        Remote::Stats(args) => stats::run(args, client).await,
        Remote::Agenda(args) => agenda::run(args, client).await,
        Remote::Log(args) => log::run(args, client).await,
        Remote::Why(args) => why::run(args, client).await,
        Remote::Act(args) => act::run(args, client).await,
        Remote::Rules(args) => rules::run(args, client, global).await,
        Remote::Notifications(args) => notifications::run(args, client).await,
        Remote::Sync(args) => sync::run(args, client).await,
        Remote::Rejects(args) => rejects::run(args, client).await,
        Remote::Places(args) => places::run(args, client).await,
        Remote::Helpers(args) => helpers::run(args, client).await,
        Remote::Facts(args) => facts::run(args, client).await,
        Remote::Predicates(args) => predicates::run(args, client).await,
        Remote::Memories(args) => memories::run(args, client).await,
        Remote::Recall(args) => recall::recall(args, client).await,
        Remote::Context(args) => recall::context(args, client).await,
        Remote::Documents(args) => documents::run(args, client).await,
        Remote::Files(args) => files::run(args, client).await,
        Remote::MemorySettings(args) => memory_settings::run(args, client).await,
        Remote::Suggestions(args) => suggestions::run(args, client).await,
        Remote::Contacts(args) => contacts::run(args, client).await,
        Remote::Records(args) => records::run(args, client).await,
        Remote::Erase(args) => erase::run(args, client).await,
        Remote::Storage(args) => storage::run(args, client).await,
        Remote::Purge(args) => storage::purge(args, client).await,
        Remote::Export(args) => transfer::export(args, client).await,
        Remote::Import(args) => transfer::import(args, client).await,
        Remote::Whoami => tokens::whoami(client).await,
        Remote::Tokens(args) => tokens::run(args, client).await,
        Remote::Conversations(args) => conversations::run(args, client).await,
        Remote::Spaces(args) => spaces::run(args, client).await,
        Remote::Kinds(args) => kinds::run(args, client).await,
        Remote::Edit(command) => edit::run(command, client).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clap lets a command's own argument hide a global one of the same name, and then panics.
    #[test]
    fn no_argument_shares_a_name_with_a_global_one() {
        let mut commands: Vec<_> = Cli::command().get_subcommands().cloned().collect();
        while let Some(command) = commands.pop() {
            let mut names = command.get_arguments().map(|argument| argument.get_id().as_str());
            assert!(!names.any(|name| ["config", "data", "json"].contains(&name)), "{command}");
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
