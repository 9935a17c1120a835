//! What the demo's household has told its assistant, so that every view has something to show.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::{execute_from, find};
use crate::hub::Hub;
use crate::model::{
    Addresses, Cause, Claim, Doubt, Id, Json, MemoryCategory, Origin, Source, Timestamp, Turn,
    TurnRole, kind,
};
use crate::space::{Command, ConversationEdit, Edit, MemoryEdit, NewTurn, Statement, clock};

const CONVERSATION: &str = "weekend-plans";

const FILES: [(&str, &str); 2] = [
    ("identity/voice.md", "Be brief and plain. Use metric units and the 24-hour clock.\n"),
    (
        "topics/heating.md",
        "---\ntitle: Heating\nprojects: []\n---\n\nThe boiler is in the hall cupboard. Its pressure \
         should read 1.2 bar when cold.\n\nThe living room radiator needs bleeding each autumn.\n",
    ),
];

fn days_ago(days: u32) -> Timestamp {
    clock::now().minus(Duration::from_hours(24) * days)
}

fn owner() -> Source {
    Source { user: Some("owner".into()), ..Source::of(Origin::UserInput) }
}

fn assistant() -> Source {
    Source { agent: Some("assistant".into()), ..Source::of(Origin::Chat) }
        .in_conversation(CONVERSATION)
}

pub async fn add(hub: &Hub) -> Result<()> {
    add_facts(hub).await?;
    add_memories(hub).await?;
    add_conversation(hub).await?;
    add_records(hub).await?;
    for (path, text) in FILES {
        hub.memory
            .write_file((path, None, Some(text)), owner(), Cause::Timer("demo".into()))
            .await?;
    }
    Ok(())
}

async fn contact(hub: &Hub, name: &str, phone: &str) -> Result<Id> {
    let email = format!("{}@example.com", name.to_lowercase());
    let addresses =
        Addresses { email: Some(email.into()), phone: Some(phone.into()), handle: None };
    let command = Command::Create {
        kind: kind::CONTACT.into(),
        name: name.into(),
        addresses,
        edit: Edit::default(),
    };
    execute_from(hub, owner(), command).await?.context("no contact was made")
}

async fn add_facts(hub: &Hub) -> Result<()> {
    let alice = contact(hub, "Alice", "+44 20 7946 0001").await?;
    let ravi = contact(hub, "Ravi", "+44 20 7946 0002").await?;
    let noor = contact(hub, "Noor", "+44 20 7946 0003").await?;
    let (lamp, radiator) = (find(hub, "light", "Kitchen lamp")?, find(hub, "climate", "Radiator")?);
    let value = |subject, predicate, text: &str| Claim {
        value: Some(Json::of(&text)),
        ..Claim::link(subject, predicate, None)
    };
    let manual = Source::of(Origin::Document).with("document", &"receipts.pdf").with("page", &3);
    let facts = [
        (value(alice, "job_title", "electrician"), 400, owner(), None),
        (Claim::link(lamp, "installed_by", Some(alice)), 40, owner(), None),
        (value(lamp, "warranty_until", "2031-05-01"), 40, manual, None),
        (Claim::link(radiator, "serviced_by", Some(noor)), 90, owner(), None),
        (Claim::link(ravi, "friend_of", Some(alice)), 900, assistant(), None),
        (value(ravi, "lives_in", "Leeds"), 900, owner(), None),
        (value(ravi, "lives_in", "Bristol"), 3, owner(), None),
        (value(noor, "works_at", "Hearth & Pipe"), 300, owner(), None),
        (value(noor, "works_at", "Northside Heating"), 2, assistant().with("turn", &"3"), None),
        (value(alice, "likes", "jazz"), 1, assistant().with("turn", &"5"), Some(Doubt::Inferred)),
    ];
    for (claim, days, source, doubt) in facts {
        execute_from(
            hub,
            source,
            Command::State(Statement { claim, valid_from: Some(days_ago(days)), doubt }),
        )
        .await?;
    }
    Ok(())
}

async fn add_memories(hub: &Hub) -> Result<()> {
    let memories = [
        ("The stopcock is under the kitchen sink", MemoryCategory::Place, true, owner()),
        ("I sleep best with the bedroom at 17 °C", MemoryCategory::Preference, false, owner()),
        (
            "We settled on the Saturday market for the picnic food",
            MemoryCategory::General,
            false,
            assistant(),
        ),
    ];
    for (text, category, is_pinned, source) in memories {
        let (text, category, pinned) =
            (Some(text.into()), Some(category), is_pinned.then_some(true));
        execute_from(
            hub,
            source,
            Command::Remember(None, MemoryEdit { text, category, pinned, ..MemoryEdit::default() }),
        )
        .await?;
    }
    Ok(())
}

/// The curator finds a memory in it by itself.
async fn add_conversation(hub: &Hub) -> Result<()> {
    let texts = [
        "I'm allergic to walnuts, so what could we take on a picnic?",
        "Bread, cheese and plums from the Saturday market would do well.",
        "Good. Noor came about the radiator in a Northside Heating van.",
        "I had Noor down as working at Hearth & Pipe. I'll ask you before I change that.",
        "Alice can't come on Sunday, she has tickets for a jazz trio.",
        "Saturday it is, then.",
    ];
    let turn = |(number, text): (u32, &str)| {
        let role = if number % 2 == 1 { TurnRole::User } else { TurnRole::Assistant };
        let turn = Turn {
            key: number.to_string().into(),
            role,
            speaker: None,
            text: text.into(),
            narrow: false,
        };
        NewTurn { turn, at: Some(days_ago(1).plus(Duration::from_mins(number.into()))) }
    };
    let edit =
        ConversationEdit { channel: Some(Some("phone".into())), ..ConversationEdit::default() };
    execute_from(hub, assistant(), Command::SetConversation(CONVERSATION.into(), edit)).await?;
    execute_from(
        hub,
        assistant(),
        Command::AddTurns(CONVERSATION.into(), (1..).zip(texts).map(turn).collect()),
    )
    .await
    .map(drop)
}

async fn add_records(hub: &Hub) -> Result<()> {
    let in_days = |days: u32| clock::now().plus(Duration::from_hours(24) * days).utc().date_naive();
    let records = [
        (
            "vehicle",
            "Blue hatchback",
            json!({ "year": 2019, "odometer": 61_200, "inspection_due": in_days(20) }),
        ),
        (
            "policy",
            "Home insurance",
            json!({ "insurer": "Larch Mutual", "renews_on": in_days(120), "term": "yearly" }),
        ),
    ];
    for (kind, name, fields) in records {
        let (values, edit) = (Json::of(&fields).parse()?, Edit::default());
        execute_from(
            hub,
            owner(),
            Command::CreateRecord { kind: kind.into(), name: name.into(), values, edit },
        )
        .await?;
    }
    hub.remind().await;
    Ok(())
}
