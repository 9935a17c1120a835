use std::path::PathBuf;

use anyhow::Result;

use super::output::{self, count, say};
use super::{Global, upkeep};
use crate::hub;
use crate::space::Salvaged;

#[derive(clap::Args)]
pub struct Args {
    /// A new data folder
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, global: &Global) -> Result<()> {
    let damaged = global.settings()?.data;
    let reports = upkeep::with_progress(|progress| hub::salvage(&damaged, &folder, progress))?;
    if global.json {
        return output::json(&reports);
    }
    reports.iter().try_for_each(|(name, report)| say(&describe(name, report)))?;
    say(&format!(
        "{} is unchanged. To go on, put {} in its place.",
        damaged.display(),
        folder.display()
    ))
}

fn describe(name: &str, Salvaged { kept, lost, orphaned, remade, has_state }: &Salvaged) -> String {
    let lost = lost.iter().map(|(first, last)| format!("Events {first} to {last} are lost."));
    let others = [
        (*orphaned > 0).then(|| {
            format!(
                "{} about what was lost.",
                count(*orphaned, "more goes, as it is", "more go, as they are")
            )
        }),
        (*remade > 0).then(|| {
            format!("{} made again from the views.", count(*remade, "entity was", "entities were"))
        }),
        (!has_state).then(|| "Its tokens, receipts and positions are lost.".into()),
    ];
    let lines = lost.chain(others.into_iter().flatten()).map(|line| format!("\n  {line}"));
    format!("{name}: saved {}.{}", count(*kept, "event", "events"), String::from_iter(lines))
}
