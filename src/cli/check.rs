use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::output::{self, count};
use super::{FileSort, Global, say};
use crate::connector::Connector;
use crate::connector::file::{Document, Fault, files_in};
use crate::hub::{Overrides, Settings};
use crate::model::Text;
use crate::rules::Rule;

#[derive(clap::Args)]
pub struct Args {
    /// Check only these files
    #[arg(value_name = "FILE", conflicts_with_all = ["connectors", "rules"])]
    files: Vec<PathBuf>,
    /// The folder of connectors to check [default: the one that `cairn serve` would run]
    #[arg(long, value_name = "DIR")]
    connectors: Option<PathBuf>,
    /// The folder of rules to check [default: the one that `cairn serve` would run]
    #[arg(long, value_name = "DIR")]
    rules: Option<PathBuf>,
}

#[derive(Serialize)]
struct Checked {
    file: String,
    tests: usize,
    faults: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let (Args { files, connectors, rules }, mut ids) = (args, BTreeMap::new());
    let must_have_rules = rules.is_some();
    let settings = Settings::load(Overrides { connectors, rules, ..global.overrides() })?;
    let folder = settings.connectors.display();
    let files = match files.is_empty() {
        true => all_files(&settings, must_have_rules)?,
        false => files.into_iter().map(|path| (path, None)).collect(),
    };
    let outcome = |(path, sort): &(PathBuf, Option<FileSort>)| {
        let (tests, faults) =
            check(path, *sort, &settings, &mut ids).unwrap_or_else(|fault| (0, vec![fault]));
        Checked {
            file: path.display().to_string(),
            tests,
            faults: faults.iter().map(Fault::to_string).collect(),
        }
    };
    let checked: Vec<Checked> = files.iter().map(outcome).collect();
    if global.json {
        output::json(&checked)?;
    } else if checked.is_empty() {
        say(&format!("There are no connector files in {folder}."))?;
    } else {
        say(&checked.iter().map(Checked::summary).collect::<Vec<_>>().join("\n"))?;
    }
    let faulty = checked.iter().filter(|file| !file.faults.is_empty()).count();
    ensure!(faulty == 0, "{} a fault", count(faulty, "file has", "files have"));
    Ok(())
}

fn all_files(
    settings: &Settings,
    must_have_rules: bool,
) -> Result<Vec<(PathBuf, Option<FileSort>)>> {
    let rules = settings.rules.iter().filter(|folder| must_have_rules || folder.exists());
    let folders = [(&settings.connectors, FileSort::Connector)].into_iter();
    let mut files = Vec::new();
    for (folder, sort) in folders.chain(rules.map(|folder| (folder, FileSort::Rule))) {
        ensure!(
            folder.exists(),
            "there is no folder {}; `cairn init` writes a starter one",
            folder.display()
        );
        let paths = files_in(folder)
            .with_context(|| format!("cannot read the folder {}", folder.display()))?;
        files.extend(paths.into_iter().map(|path| (path, Some(sort))));
    }
    Ok(files)
}

/// Gives how many tests the file has, and the faults of those that fail.
fn check(
    path: &Path,
    sort: Option<FileSort>,
    settings: &Settings,
    ids: &mut BTreeMap<Text, Text>,
) -> Result<(usize, Vec<Fault>), Fault> {
    let document = Document::read(path)?;
    let looks_like_rule = || document.has("trigger") || document.has("effect");
    if sort.map_or_else(looks_like_rule, |sort| matches!(sort, FileSort::Rule)) {
        let rule = Rule::from_document(&document, settings.whereabouts())?;
        return Ok((rule.file.test.len(), rule.run_tests(&document)));
    }
    let connector = Connector::from_document(&document, settings.zone)?;
    if let Some(other) = ids.insert(connector.id.clone(), connector.name.clone()) {
        return Err(
            document.fault("id", format!("{:?} is already that of {other}.toml", connector.id))
        );
    }
    let of_forwards: usize = connector.file.forward.iter().map(|it| it.test.len()).sum();
    Ok((connector.file.test.len() + of_forwards, connector.run_tests(&document)))
}

impl Checked {
    fn summary(&self) -> String {
        match self.faults.is_empty() {
            true => format!("{}: ok, {}", self.file, count(self.tests, "test", "tests")),
            false => self.faults.join("\n"),
        }
    }
}
