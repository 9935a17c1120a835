//! Completing a project: what it taught goes into the topics that it touched.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::folder::{FilePath, digest};
use super::topic::Topic;
use super::{prompt, summary, text_of};
use crate::memory::Memory;
use crate::memory::terms::term_set;
use crate::model::{Cause, Source};
use crate::space::{Refusal, WriteError, clock};

const SUMMARY_TOKENS: usize = 250;

/// A file, its digest now and its new text.
type Edit<'a> = (&'a FilePath, Option<String>, String);

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Completion {
    pub project: String,
    pub summary: String,
    /// The paths of the topics that have it now.
    pub topics: Vec<String>,
}

impl Memory {
    /// Left out, the summary is made from the project's files, and the topics are those that list it
    /// or are relevant to that summary. A topic that has the section already is left alone.
    pub async fn complete_project(
        &self,
        (project, summary, slugs): (&str, Option<String>, Option<Vec<String>>),
        source: Source,
        cause: Cause,
    ) -> Result<Completion, WriteError> {
        let files = block_in_place(|| self.markdown.look());
        let own = Vec::from_iter(files.keys().filter(|path| path.project() == Some(project)));
        if own.is_empty() {
            return Err(Refusal::NotFound(format!("there is no project {project:?}")).into());
        }
        let summary = match summary.filter(|given| !given.trim().is_empty()) {
            Some(given) => given.trim().to_owned(),
            None => self.summarise(&own).await,
        };
        let related = || {
            let listing =
                files.iter().filter(|(_, it)| it.view.projects.iter().any(|name| name == project));
            let relevant =
                prompt::relevant(&files, &term_set(&format!("{project} {summary}")), None);
            Ok(listing.map(|it| it.0).chain(relevant.into_iter().map(|it| it.0)).cloned().collect())
        };
        let named = |slugs: Vec<String>| {
            slugs.iter().map(|it| FilePath::new(&format!("topics/{it}.md"))).collect()
        };
        let topics: Result<BTreeSet<FilePath>, Refusal> = slugs.map_or_else(related, named);
        let topics = Some(topics?).filter(|topics| !topics.is_empty());
        let topics = topics
            .ok_or_else(|| Refusal::Invalid("topics: none is related to it; name one".into()))?;
        // A topic that is broken stops all of them from being changed.
        let edits =
            topics.iter().filter_map(|path| self.with_section(path, project, &summary).transpose());
        for (path, base, text) in edits.collect::<Result<Vec<_>, _>>()? {
            self.write_file(
                (path.text(), base.as_deref(), Some(&text)),
                source.clone(),
                cause.clone(),
            )
            .await?;
        }
        let topics = topics.iter().map(|path| path.text().into()).collect();
        Ok(Completion { project: project.into(), summary, topics })
    }

    /// The project's own `summary.md` if it has one, and otherwise all of its files.
    async fn summarise(&self, files: &[&FilePath]) -> String {
        let own = files.iter().position(|path| path.text().to_lowercase().ends_with("/summary.md"));
        let read =
            own.map_or(files, |at| &files[at..=at]).iter().filter_map(|it| self.markdown.text(it));
        let text = block_in_place(|| Vec::from_iter(read).join("\n\n"));
        let text =
            String::from_iter(text.split_inclusive('\n').filter(|line| !line.starts_with('#')));
        let input_max = self.space.read().memory_settings().max_stage_input_tokens;
        let shorter = |budget| block_in_place(|| summary::extract(&text, &BTreeSet::new(), budget));
        let written = match (&self.chat, own) {
            (_, Some(_)) => Some(shorter(input_max)),
            (Some(chat), _) => {
                summary::by_model(chat, &shorter(input_max), SUMMARY_TOKENS, input_max).await.ok()
            }
            (None, _) => None,
        };
        written.unwrap_or_else(|| shorter(SUMMARY_TOKENS))
    }

    /// None if it has the section.
    fn with_section<'a>(
        &self,
        path: &'a FilePath,
        project: &str,
        summary: &str,
    ) -> Result<Option<Edit<'a>>, WriteError> {
        let bytes = block_in_place(|| self.markdown.folder.read(path))?;
        let topic =
            text_of(bytes.as_deref().unwrap_or_default()).and_then(|text| Topic::parse(&text));
        let topic = topic.map_err(|why| Refusal::Invalid(format!("{}: {why}", path.text())))?;
        let link = format!("[projects/{project}](<../projects/{project}/>)");
        let today = clock::now().utc().with_timezone(&self.zone).date_naive();
        let section =
            format!("## Project: {project}\n\n{summary}\n\nCompleted on {today}. See {link}.\n");
        let text = topic.with_project(path.slug().unwrap_or_default(), project, &section, today);
        Ok((!topic.body.contains(&link)).then(|| (path, bytes.map(|it| digest(&it)), text)))
    }
}
