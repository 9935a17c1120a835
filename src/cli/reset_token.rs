use anyhow::Result;

use super::{Global, output};
use crate::hub;
use crate::space::{DEFAULT_SPACE, DataFolder};

#[derive(clap::Args)]
pub struct Args {
    /// Add an owner's token to this space, and leave the hub's as it is
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SPACE, hide_default_value = true)]
    space: String,
}

pub fn run(Args { space }: Args, global: &Global) -> Result<()> {
    let token = hub::reset_token(&DataFolder::open(&global.settings()?.data)?, &space)?;
    if space == DEFAULT_SPACE {
        eprintln!("The old token no longer works, unless the hub is given it in CAIRN_TOKEN.");
    }
    match global.json {
        true => output::json(&serde_json::json!({ "token": token })),
        false => output::say(&token),
    }
}
