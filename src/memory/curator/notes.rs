//! What one turn's own words give, by the rules or by a model.

use anyhow::Result;
use chrono::NaiveDate;

use super::own_words::OwnWords;
use super::statements::{self, Statement};
use super::{RETRY_FIRST, dates, extraction, filing};
use crate::memory::chat::{Chat, ChatError};
use crate::memory::intent;
use crate::memory::prose::{head, sentences};
use crate::model::{Doubt, Json};
use crate::space::{Lesson, Party, Reader};

/// After so many answers about one turn that cannot be used, the quick pass's rules read it.
const ATTEMPTS_MAX: u32 = 3;

/// A finding, less what its turn says of it.
#[derive(Debug, PartialEq)]
pub struct Note {
    pub lesson: Lesson,
    pub since: Option<NaiveDate>,
    pub doubt: Option<Doubt>,
}

/// What a turn's "I" stands for.
pub struct Voice {
    pub party: Party,
    /// Goes before each memory, where several people speak and none is known.
    pub prefix: Option<String>,
    pub today: NaiveDate,
}

/// The model is not shown what the quick pass has dealt with, nor anything that may have been pasted.
pub async fn by_model(
    chat: &Chat,
    reader: &Reader,
    words: &OwnWords,
    voice: &Voice,
) -> Result<Vec<Note>> {
    let is_left =
        |it: &&str| statements::requested(it.trim()).is_none() && intent::to_forget(it).is_none();
    let left = String::from_iter(sentences(&words.sure).into_iter().filter(is_left));
    let left = head(&left, reader.memory_settings().max_stage_input_tokens);
    for attempt in 0..if intent::needs_nothing(left) { 0 } else { ATTEMPTS_MAX } {
        match extraction::extract(chat, left, &voice.party, voice.today).await {
            Ok(found) => {
                return Ok(found.into_iter().filter_map(|note| voice.adapt(note)).collect());
            }
            Err(ChatError::Unusable(_)) => {
                tokio::time::sleep(RETRY_FIRST * 2_u32.pow(attempt)).await
            }
            Err(outage) => return Err(outage.into()),
        }
    }
    Ok(by_rules(words, voice, |statement| !statement.is_requested))
}

/// What the rules find. In text that may have been pasted, only a request is worth asking about.
pub fn by_rules(
    words: &OwnWords,
    voice: &Voice,
    is_wanted: impl Fn(&Statement) -> bool,
) -> Vec<Note> {
    let sure = statements::statements(&words.sure).into_iter().map(|it| (it, None));
    let doubtful = statements::statements(&words.doubtful).into_iter().filter(|it| it.is_requested);
    let all = sure.chain(doubtful.map(|it| (it, Some(Doubt::Untrusted))));
    let lessons = |(statement, doubt): (Statement, _)| {
        let since = dates::began(&statement.text, voice.today);
        let fact = filing::as_fact(&statement.text).filter(|_| voice.prefix.is_none());
        let is_all_said = fact.as_ref().is_some_and(|(.., says_more)| !says_more);
        let fact = fact.map(|(predicate, value, _)| Lesson::Fact {
            subject: voice.party.clone(),
            predicate: predicate.into(),
            value: Some(Json::of(&value)),
            object: None,
        });
        let (category, importance) = filing::rating(&statement);
        let memory = Lesson::Memory {
            about: voice.party.clone(),
            text: statement.text,
            category,
            importance,
        };
        let lessons = fact.into_iter().chain((!is_all_said).then_some(memory));
        lessons.map(move |lesson| Note { lesson, since, doubt })
    };
    all.filter(|(it, _)| is_wanted(it))
        .flat_map(lessons)
        .filter_map(|note| voice.adapt(note))
        .collect()
}

impl Voice {
    /// Makes a memory one that can be read on another day, by somebody else. A fact about a speaker
    /// whom nobody knows has no subject.
    fn adapt(&self, mut note: Note) -> Option<Note> {
        match &mut note.lesson {
            Lesson::Memory { text, .. } => {
                let prefix =
                    self.prefix.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
                *text = prefix + &dates::resolved(text, self.today);
            }
            Lesson::Fact { subject: Party::User, .. }
            | Lesson::Fact { object: Some(Party::User), .. }
                if self.prefix.is_some() =>
            {
                return None;
            }
            _ => {}
        }
        Some(note)
    }
}
