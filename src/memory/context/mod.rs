//! One block for a prompt, from a message and the turns before it.

mod block;

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use utoipa::ToSchema;

use super::curator::own_words;
use super::prose::{sentences, tokens};
use super::terms::term_set;
use super::{Hit, Memory, Query, intent};
use crate::model::{Doubt, Id, ItemType, Json, RetrievalMode, Text, Verdict};
use crate::space::Reader;
use block::{Block, Part};

const ENTITIES_MAX: usize = 8;
const QUESTIONS_MAX: usize = 3;
const HITS_LOOKED_AT: usize = 60;

/// A hit that scores less than this share of the best is left out.
const SHARE_OF_BEST_MIN: f32 = 0.3;

/// So many of the latest turns help to tell what the message is about.
const BACKGROUND_TURNS: usize = 3;

/// Such as "remember" and "please".
const ADDED_TERMS_MAX: usize = 2;

/// The assistant has so many of the latest turns before it already.
const TURNS_AT_HAND: usize = 20;

pub struct ContextRequest {
    /// Its limit and its passed-over turns are set here.
    pub query: Query,
    pub conversation: Option<Text>,
    pub max_tokens: Option<usize>,
    /// Recalls whatever the retrieval mode.
    pub is_forced: bool,
    /// No assistant is given it, so nothing counts as used.
    pub is_trial: bool,
}

#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct Context {
    pub system_context: String,
    pub diagnostics: Vec<Diagnostic>,
    pub metadata: Metadata,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub struct Diagnostic {
    pub code: String,
    /// `info` or `warning`.
    pub level: String,
    pub message: String,
}

#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub struct Metadata {
    /// An estimate.
    pub tokens: usize,
    /// All that was considered.
    pub trace: Vec<Step>,
}

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = TraceStep)]
pub struct Step {
    /// A hit's type, or `identity`, `topic` or `suggestion`.
    #[serde(rename = "type")]
    pub sort: String,
    /// A file's is its path.
    pub id: String,
    pub score: Option<f32>,
    /// False if a limit left it out.
    pub included: bool,
}

impl Context {
    fn info(&mut self, code: &str, message: &str) {
        self.diagnostics.push(Diagnostic {
            code: code.into(),
            level: "info".into(),
            message: message.into(),
        });
    }

    fn warn(&mut self, code: &str, message: String) {
        self.diagnostics.push(Diagnostic { code: code.into(), level: "warning".into(), message });
    }

    fn trace(&mut self, sort: &str, id: &str, score: Option<f32>, included: bool) {
        self.metadata.trace.push(Step { sort: sort.into(), id: id.into(), score, included });
    }

    fn trace_hit(&mut self, hit: &Hit, included: bool) {
        self.trace(&Json::of(&hit.sort).to_string(), &hit.id, Some(hit.score), included);
    }
}

/// The code and the message of the reason not to recall anything, if there is one.
fn reason_to_skip(
    reader: &Reader,
    request: &ContextRequest,
) -> Option<(&'static str, &'static str)> {
    let (settings, message) = (reader.memory_settings(), &request.query.text);
    let skipped = |why| Some(("memory_retrieval_skipped", why));
    match settings.retrieval_mode {
        _ if reader.scope().is_none() => {
            Some(("memory_access_none", "this conversation reads nothing"))
        }
        _ if !settings.enabled => Some(("memory_disabled", "memory is turned off for this space")),
        _ if request.is_forced => None,
        RetrievalMode::Auto if intent::needs_nothing(message) => {
            skipped("the message needs nothing")
        }
        RetrievalMode::Explicit if !intent::asks_to_recall(message) => {
            skipped("the message does not ask")
        }
        _ => None,
    }
}

impl Memory {
    /// Whatever fails is a diagnostic, and the rest is still given.
    pub async fn context(self: &Arc<Memory>, reader: Reader, request: ContextRequest) -> Context {
        let settings = reader.memory_settings().clone();
        let all =
            settings.max_recalled_tokens + settings.max_topic_tokens + settings.max_identity_tokens;
        let budget = request.max_tokens.unwrap_or(all + 200);
        let (mut context, mut block) = (Context::default(), Block::new(budget));
        let has_files = settings.enabled && reader.scope().is_whole();
        if has_files {
            self.log_edits().await.ok();
            self.file_faults().into_iter().for_each(|it| context.warn("memory_file_error", it));
            // Under a tight budget, most of the room is for what the message needs.
            let share = request.max_tokens.map_or(usize::MAX, |most| most.saturating_sub(100) / 3);
            for section in block_in_place(|| self.identity(settings.max_identity_tokens.min(share)))
            {
                context.trace("identity", &section.path, None, block.add_identity(&section));
            }
        }
        let (wanted, project) = (term_set(&request.query.text), request.query.project.clone());
        if let Some((code, message)) = reason_to_skip(&reader, &request) {
            context.info(code, message);
        } else {
            if let Err(error) = self.add_recalled(&reader, request, &mut block, &mut context).await
            {
                context.warn("memory_provider_error", format!("{error:#}"));
            }
            let room =
                if has_files { settings.max_topic_tokens.min(block.room(Part::Topics)) } else { 0 };
            for section in
                block_in_place(|| self.topics((&wanted, project.as_deref()), &settings, room))
            {
                context.trace("topic", &section.path, None, block.add_topic(&section));
            }
            let failures = [
                self.embedder.error(),
                self.chat
                    .as_ref()
                    .and_then(|chat| chat.error())
                    .map(|it| format!("the language model: {it}")),
            ];
            failures.into_iter().flatten().for_each(|it| context.warn("memory_provider_error", it));
        }
        let is_recalled =
            |it: &Step| it.included && !["identity", "suggestion"].contains(&it.sort.as_str());
        if !context.metadata.trace.iter().any(is_recalled) {
            context.info("memory_context_empty", "nothing was recalled for this message");
        }
        context.system_context = block.text();
        context.metadata.tokens = tokens(&context.system_context);
        context
    }

    async fn add_recalled(
        self: &Arc<Memory>,
        reader: &Reader,
        ContextRequest { mut query, conversation, is_trial, .. }: ContextRequest,
        block: &mut Block,
        context: &mut Context,
    ) -> Result<()> {
        if let Some(topic) = intent::to_forget(&own_words(&query.text).sure) {
            let found =
                self.candidates_to_forget(reader.clone(), topic, conversation.as_deref()).await?;
            for hit in found.iter().take(reader.memory_settings().max_memories) {
                let note = format!("id {}", hit.id);
                context
                    .trace_hit(hit, block.add_line(Part::Forgetting, &hit.text, &note, usize::MAX));
            }
            return Ok(());
        }
        let at_hand = conversation.map_or(&[][..], |id| reader.last_turns(&id, TURNS_AT_HAND));
        let latest = &at_hand[at_hand.len().saturating_sub(BACKGROUND_TURNS)..];
        for turn in block_in_place(|| reader.read_turns(latest.iter()))?.iter().rev() {
            query.add_background(&turn.text);
        }
        query.passed_over = at_hand.iter().map(|mark| mark.id).collect();
        (query.limit, query.is_choosy) = (HITS_LOOKED_AT, true);
        let lists_everything = intent::asks_for_everything(&query.text);
        let mut hits = self.recall(reader.clone(), query).await?;
        let least = hits
            .first()
            .filter(|_| !lists_everything)
            .map_or(0.0, |best| best.score * SHARE_OF_BEST_MIN);
        hits.retain(|hit| hit.score >= least);
        let given = self.add_hits(reader, without_repeats(hits), block, context);
        self.count_uses(given.iter().filter(|_| !is_trial));
        add_questions(reader, &Vec::from_iter(given.iter().map(|hit| hit.item)), block, context);
        Ok(())
    }

    /// Gives those that fitted.
    fn add_hits(
        &self,
        reader: &Reader,
        hits: Vec<Hit>,
        block: &mut Block,
        context: &mut Context,
    ) -> Vec<Hit> {
        let (settings, before) = (reader.memory_settings(), tokens(&block.text()));
        let (mut left, mut given) = ([settings.max_memories, ENTITIES_MAX], Vec::new());
        for hit in hits {
            let left =
                &mut left[usize::from(matches!(hit.sort, ItemType::Entity | ItemType::Record))];
            let room = settings.max_recalled_tokens.saturating_sub(tokens(&block.text()) - before);
            let (part, note) = block::placed(&hit, self.zone);
            let is_included = *left > 0 && block.add_line(part, &hit.text, &note, room);
            *left -= usize::from(is_included);
            context.trace_hit(&hit, is_included);
            given.extend(is_included.then_some(hit));
        }
        given
    }
}

/// Leaves out a bare question, a turn that adds little to the memory that came of it, and a device
/// whose entity of the same name is there.
fn without_repeats(hits: Vec<Hit>) -> Vec<Hit> {
    let name = |hit: &Hit| hit.text.split(" (").next().map(String::from);
    let is_repeated_by = |hit: &Hit, other: &Hit| match hit.sort {
        ItemType::Turn => {
            other.source.iter().flat_map(|source| source.grounds()).any(|turn| turn == hit.item)
                && term_set(&hit.text).difference(&term_set(&other.text)).count() <= ADDED_TERMS_MAX
        }
        ItemType::Entity => {
            hit.text.contains(" (device")
                && other.sort == hit.sort
                && other.item != hit.item
                && name(hit) == name(other)
        }
        _ => false,
    };
    let is_question = |hit: &Hit| {
        hit.role.is_some()
            && sentences(&hit.text).iter().all(|it| it.trim().ends_with(['?', '？', '؟']))
    };
    let is_left_out =
        |hit: &Hit| is_question(hit) || hits.iter().any(|other| is_repeated_by(hit, other));
    let left_out = Vec::from_iter(hits.iter().map(is_left_out));
    hits.into_iter().zip(left_out).filter_map(|(hit, is_out)| (!is_out).then_some(hit)).collect()
}

/// Those about what has just been recalled come first, and then the newest.
fn add_questions(reader: &Reader, recalled: &[Id], block: &mut Block, context: &mut Context) {
    let mut open = block_in_place(|| reader.suggestions(Verdict::Waiting, Id::MIN, 1_000)).items;
    open.retain(|it| matches!(it.reason, Doubt::Contradiction | Doubt::Duplicate));
    open.sort_by_key(|it| {
        let mut ids =
            it.conflicts_with.iter().map(|fact| fact.id).chain([it.subject]).chain(it.object);
        std::cmp::Reverse((ids.any(|id| recalled.contains(&id)), it.id))
    });
    let questions = open.iter().filter_map(|it| Some((it.id, block::question(it, reader)?)));
    for (id, question) in questions.take(QUESTIONS_MAX) {
        let is_included =
            block.add_line(Part::Questions, &question, &format!("suggestion {id}"), usize::MAX);
        context.trace("suggestion", &id.to_string(), None, is_included);
    }
}
