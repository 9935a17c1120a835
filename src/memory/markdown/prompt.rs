//! The identity and the topics that go into a context.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Seen;
use super::folder::{FilePath, IDENTITY};
use super::summary::extract;
use super::topic::Topic;
use crate::memory::Memory;
use crate::memory::prose::{shortened, tokens};
use crate::memory::terms::term_set;
use crate::model::MemorySettings;

const TOPICS_MAX: usize = 3;

/// With less room, a part of a file says nothing.
const TOKENS_MIN: usize = 15;

pub struct Section {
    pub path: String,
    pub title: String,
    pub text: String,
    /// It is not all of the file.
    pub is_shortened: bool,
}

/// The most relevant first. A topic is that if it lists the project, or has a term in its title, or
/// has enough of the terms that few others have.
pub(super) fn relevant<'a>(
    files: &'a BTreeMap<FilePath, Arc<Seen>>,
    wanted: &BTreeSet<String>,
    project: Option<&str>,
) -> Vec<(&'a FilePath, &'a Seen)> {
    let topics = Vec::from_iter(
        files.iter().filter(|(path, it)| path.slug().is_some() && it.view.error.is_none()),
    );
    let rarity = |term: &String| {
        let having = topics.iter().filter(|(_, it)| it.terms.contains_key(term)).count();
        (1.0 + topics.len() as f32 / having.max(1) as f32).ln() / (1.0 + topics.len() as f32).ln()
    };
    let needed = (wanted.len() as f32 * 0.3).clamp(0.3, 2.0);
    let score = |path: &FilePath, seen: &Seen| {
        let title = term_set(&format!(
            "{} {}",
            path.slug().unwrap_or_default(),
            seen.view.title.as_deref().unwrap_or_default()
        ));
        let in_body = wanted.iter().filter(|term| seen.terms.contains_key(*term)).map(rarity);
        let is_listed = project.is_some_and(|name| seen.view.projects.iter().any(|it| it == name));
        in_body.sum::<f32>()
            + 2.0 * (title.intersection(wanted).count() + usize::from(is_listed)) as f32
    };
    let mut scored =
        Vec::from_iter(topics.iter().map(|(path, it)| (score(path, it), *path, &***it)));
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().filter(|it| it.0 >= needed).take(TOPICS_MAX).map(|it| (it.1, it.2)).collect()
}

/// Gives each its share of a budget. What a short one leaves goes to the others.
fn shares(sizes: &[usize], mut budget: usize) -> Vec<usize> {
    let (mut order, mut shares) = (Vec::from_iter(0..sizes.len()), vec![0; sizes.len()]);
    order.sort_by_key(|at| sizes[*at]);
    for (served, at) in order.into_iter().enumerate() {
        shares[at] = sizes[at].min(budget / (sizes.len() - served));
        budget -= shares[at];
    }
    shares
}

impl Memory {
    /// The three usual files first, and then any others.
    pub(in crate::memory) fn identity(&self, budget: usize) -> Vec<Section> {
        let mut paths = Vec::from_iter(
            self.markdown
                .seen
                .lock()
                .keys()
                .filter(|it| it.text().starts_with("identity/"))
                .cloned(),
        );
        paths.sort_by_key(|path| {
            IDENTITY.iter().position(|it| *it == path.text()).unwrap_or(usize::MAX)
        });
        let texts = Vec::from_iter(
            paths.iter().filter_map(|path| Some((path.text(), self.markdown.text(path)?))),
        );
        let shares = shares(&Vec::from_iter(texts.iter().map(|it| tokens(it.1.trim()))), budget);
        let section = |((path, whole), share): ((&str, String), usize)| {
            let text = shortened(whole.trim(), share);
            let title =
                path.trim_start_matches("identity/").trim_end_matches(".md").replace('_', " ");
            Section { path: path.into(), title, is_shortened: text != whole.trim(), text }
        };
        texts.into_iter().zip(shares).map(section).filter(|it| !it.text.is_empty()).collect()
    }

    pub(in crate::memory) fn topics(
        &self,
        (wanted, project): (&BTreeSet<String>, Option<&str>),
        settings: &MemorySettings,
        budget: usize,
    ) -> Vec<Section> {
        let files = self.markdown.seen.lock().clone();
        let body = |(path, seen)| Some((seen, Topic::parse(&self.markdown.text(path)?).ok()?.body));
        let mut topics: Vec<(&Seen, String)> =
            relevant(&files, wanted, project).into_iter().filter_map(body).collect();
        topics.truncate((budget / TOKENS_MIN).max(1));
        let threshold = settings.topic_summarize_threshold;
        let summary_max = threshold.min(settings.max_topic_tokens) / 2;
        let size = |body: &str| if tokens(body) > threshold { summary_max } else { tokens(body) };
        let shares = shares(&Vec::from_iter(topics.iter().map(|it| size(&it.1))), budget);
        let section = |((seen, body), share): ((&Seen, String), usize)| {
            let chat = self.chat.as_ref().filter(|_| tokens(&body) > threshold);
            let limits = [summary_max, settings.max_stage_input_tokens];
            let summary = chat
                .and_then(|it| self.markdown.summaries.get(it, &seen.view.digest, &body, limits));
            let text = extract(summary.as_ref().unwrap_or(&body), wanted, share);
            let (path, title) =
                (seen.view.path.clone(), seen.view.title.clone().unwrap_or_default());
            Section { path, title, is_shortened: text != body.trim(), text }
        };
        topics.into_iter().zip(shares).map(section).filter(|it| !it.text.is_empty()).collect()
    }

    /// What is wrong with each identity or topic file that cannot be used.
    pub(in crate::memory) fn file_faults(&self) -> Vec<String> {
        let seen = self.markdown.seen.lock();
        let used = seen.iter().filter(|(path, _)| path.project().is_none());
        used.filter_map(|(path, it)| Some(format!("{}: {}", path.text(), it.view.error.as_ref()?)))
            .collect()
    }
}
