//! The front page of `--help`. Clap alone would give all commands in one list.

use clap::Command;
use clap::builder::Styles;

const GROUPS: [(&str, &str); 7] = [
    ("Setting up", "serve init check try connectors open schema completions"),
    ("Looking", "status entities show history stats agenda log why rejects notifications"),
    ("Acting", "act rules sync helpers"),
    ("Arranging", "places kinds add rename move replace merge unmerge remove unforget"),
    ("What is known", "facts predicates memories contacts records suggestions vouch"),
    ("Assistants", "mcp hook recall context conversations documents files memory-settings"),
    (
        "Access and upkeep",
        "whoami tokens reset-token spaces erase export import storage purge backup restore verify \
         rebuild salvage",
    ),
];

pub fn with_groups(cairn: Command) -> Command {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let line = |name: &str| {
        let about = cairn.find_subcommand(name)?.get_about()?;
        Some(format!("  {literal}{name:<17}{literal:#}{about}\n"))
    };
    let groups = GROUPS.map(|(title, names)| {
        let lines = String::from_iter(names.split(' ').filter_map(line));
        format!("{header}{title}:{header:#}\n{lines}\n")
    });
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{header}Options:{header:#}\n{{options}}{{after-help}}",
        groups.concat()
    );
    cairn.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_is_in_one_group() {
        let cairn = Cli::command();
        let shown = cairn.get_subcommands().filter(|command| !command.is_hide_set());
        let mut shown = Vec::from_iter(shown.map(Command::get_name));
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.split(' ')));
        shown.sort();
        grouped.sort();
        assert_eq!(shown, grouped);
    }

    #[test]
    fn every_argument_is_described() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            for argument in command.get_arguments() {
                let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
                assert!(help.starts_with(|first| first != '['), "{command} {}", argument.get_id());
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
