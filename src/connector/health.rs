//! How a connector's inputs are doing. An outage is logged once, and so is its end.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::InputKind;
use crate::model::{Text, Timestamp};
use crate::space::{Link, Space, clock};

#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
pub struct InputStatus {
    #[serde(rename = "type")]
    pub kind: InputKind,
    /// Subscribed; for a poll, that the last one succeeded.
    pub connected: bool,
    /// Why it is not connected.
    pub error: Option<String>,
    /// When `connected` became what it is.
    pub since: Timestamp,
    #[serde(skip)]
    is_down: bool,
}

pub struct Health {
    name: Text,
    id: Text,
    space: Space,
    inputs: Mutex<Vec<InputStatus>>,
    /// Held from working out a link until the graph has it, so that two inputs cannot cross.
    telling: tokio::sync::Mutex<Option<Link>>,
}

impl Health {
    pub fn new(name: &str, id: &str, kinds: Vec<InputKind>, space: Space) -> Health {
        let since = clock::now();
        let starting =
            |kind| InputStatus { kind, connected: false, error: None, since, is_down: false };
        let inputs = Mutex::new(kinds.into_iter().map(starting).collect());
        Health { name: name.into(), id: id.into(), space, inputs, telling: None.into() }
    }

    pub fn inputs(&self) -> Vec<InputStatus> {
        self.inputs.lock().clone()
    }

    pub async fn up(&self, kind: InputKind) {
        self.change(kind, None, false).await;
    }

    /// `is_down` is false for a connection that has only just dropped, and may be back at once.
    pub async fn fail(&self, kind: InputKind, error: String, is_down: bool) {
        self.change(kind, Some(error), is_down).await;
    }

    async fn change(&self, kind: InputKind, error: Option<String>, is_down: bool) {
        let mut told = self.telling.lock().await;
        let mut inputs = self.inputs();
        for input in inputs.iter_mut().filter(|input| input.kind == kind) {
            let (name, kind) = (&self.name, kind.name());
            match (&input.error, &error) {
                (None, Some(error)) => tracing::warn!("{name}: {kind} is down: {error}"),
                (Some(_), None) => tracing::info!("{name}: {kind} is working again"),
                _ => {}
            }
            if input.connected != error.is_none() {
                input.since = clock::now();
            }
            (input.connected, input.error, input.is_down) =
                (error.is_none(), error.clone(), is_down);
        }
        let link = link_of(&inputs);
        if told.replace(link) != Some(link) {
            self.space.set_link(&self.id, link).await;
        }
        *self.inputs.lock() = inputs;
    }
}

fn link_of(inputs: &[InputStatus]) -> Link {
    if inputs.iter().all(|input| input.connected) {
        Link::Up
    } else if inputs.iter().any(|input| input.connected) {
        Link::Partial
    } else if inputs.iter().all(|input| input.is_down) {
        Link::Down
    } else {
        Link::Unsure
    }
}
