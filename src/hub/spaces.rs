//! All the spaces of a data folder, and which of them a token belongs to.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::{OptionFuture, join_all};
use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::fleet::{Fleet, Member};
use super::sessions::Codes;
use super::tokens::{self, Pass};
use super::{Hub, Owner, Settings, owner};
use crate::memory::{Chat, Embedder, Models};
use crate::space::{
    DEFAULT_SPACE, DataFolder, Duty, ImportError, Refusal, Staged, WriteError, check_space_name,
};

const NOT_EMPTY: &str =
    "the space is not empty; an import needs one that holds only its user's contact";

/// A space at work, or why it could not be opened.
pub type Slot = Result<Arc<Hub>, String>;

pub struct Spaces {
    /// Cancelled when the program begins to stop.
    pub stopping: CancellationToken,
    pub(super) folder: DataFolder,
    pub(super) settings: Settings,
    /// None on a single machine.
    pub fleet: Option<Fleet>,
    models: Models,
    pub(super) owner: Owner,
    pub(super) codes: Codes,
    slots: RwLock<BTreeMap<String, Slot>>,
    /// Is held while a space is made, replaced or deleted.
    pub(super) changing: Mutex<()>,
}

impl Spaces {
    /// Gives the default space too. Damage to any other stops only that one.
    pub async fn start(settings: Settings, folder: DataFolder) -> Result<(Arc<Spaces>, Arc<Hub>)> {
        folder.finish_deletions()?;
        let (owner, names) = (Owner::load(&folder)?, folder.space_names()?);
        let (stopping, codes, slots, changing) = Default::default();
        let models = Models {
            embedder: Embedder::new(settings.embeddings.clone(), folder.path().join("models")),
            chat: settings.language_model.clone().map(Chat::new).transpose()?.map(Arc::new),
        };
        let fleet =
            OptionFuture::from(settings.cluster.as_ref().map(Fleet::connect)).await.transpose()?;
        let spaces = Arc::new(Spaces {
            stopping,
            folder,
            settings,
            fleet,
            models,
            owner,
            codes,
            slots,
            changing,
        });
        let default = spaces.take_up(DEFAULT_SPACE).await?;
        for name in names.iter().filter(|name| *name != DEFAULT_SPACE) {
            if let Err(error) = spaces.take_up(name).await {
                tracing::error!("the space {name} cannot be opened: {error:#}");
            }
        }
        tokio::spawn(spaces.clone().make_rounds());
        Ok((spaces, default))
    }

    async fn take_up(self: &Arc<Spaces>, name: &str) -> Result<Arc<Hub>> {
        match &self.fleet {
            Some(fleet) => fleet.enlist(self, name, false).await,
            None => self.open(name, Duty::Alone, None).await,
        }
    }

    pub fn slots(&self) -> BTreeMap<String, Slot> {
        self.slots.read().clone()
    }

    pub fn get(&self, name: &str) -> Option<Slot> {
        self.slots.read().get(name).cloned()
    }

    pub fn holder_of(&self, secret: &str) -> Option<(Arc<Hub>, Arc<Pass>)> {
        self.holder_of_hash(&tokens::hash(secret))
    }

    pub(super) fn holder_of_hash(&self, hash: &str) -> Option<(Arc<Hub>, Arc<Pass>)> {
        if self.owner.has_hash(hash) || self.fleet.as_ref().is_some_and(|it| it.has_owner(hash)) {
            let hub = self.get(DEFAULT_SPACE)?.ok()?;
            let (token, hash, ended) = (tokens::owners("owner"), hash.into(), hub.stopping.clone());
            return Some((hub, Pass { token, hash, is_hub_owner: true, ended }.into()));
        }
        self.slots
            .read()
            .values()
            .flatten()
            .find_map(|hub| Some((hub.clone(), hub.passes.find(hash)?)))
    }

    /// Gives the secret of its owner's token.
    pub async fn create(self: &Arc<Spaces>, name: &str) -> Result<String, WriteError> {
        check_space_name(name).map_err(|why| Refusal::Invalid(format!("name: {why}")))?;
        self.read_registry().await?;
        let _changing = self.changing.lock().await;
        if self.get(name).is_some() {
            return Err(
                Refusal::Conflict(format!("name: there is a space {name:?} already")).into()
            );
        }
        let made = async {
            let hub = match &self.fleet {
                Some(fleet) => fleet.create(self, name).await?,
                None => self.take_up(name).await?,
            };
            hub.issue(tokens::owners(name)).await
        };
        let outcome = made.await.map(|(_, secret)| secret);
        if outcome.is_err() {
            self.remove(name).await.ok();
        }
        outcome
    }

    pub async fn delete(&self, name: &str) -> Result<(), WriteError> {
        let _changing = self.changing.lock().await;
        match self.get(name) {
            None => Err(Refusal::NotFound(format!("there is no space {name:?}")).into()),
            Some(_) if name == DEFAULT_SPACE => {
                let why =
                    "the default space goes with the data folder: stop the hub, and delete that";
                Err(Refusal::Conflict(why.into()).into())
            }
            Some(_) => Ok(self.remove(name).await?),
        }
    }

    async fn remove(&self, name: &str) -> Result<()> {
        if let Some(fleet) = &self.fleet {
            fleet.delete(name).await?;
        }
        if let Some(Ok(hub)) = self.get(name) {
            // What could not be stored is going anyway.
            hub.stop().await.ok();
        }
        self.remove_folder(name)
    }

    /// The space must be closed.
    pub(super) fn remove_folder(&self, name: &str) -> Result<()> {
        self.slots.write().remove(name);
        let outcome = block_in_place(|| self.folder.delete_space(name));
        if let Err(error) = &outcome
            && self.folder.space(name).exists()
        {
            self.slots.write().insert(name.into(), Err(format!("{error:#}")));
        }
        outcome
    }

    /// The space goes on serving while the text is read, and then starts again on the new log.
    /// Gives how many events that has.
    pub async fn import(&self, hub: &Arc<Hub>, text: impl BufRead) -> Result<u64, ImportError> {
        if self.fleet.is_some() {
            return Err(ImportError::Conflict(
                "a cluster takes no import; import on a single machine, and have that join",
            ));
        }
        let busy = |_| ImportError::Conflict("another import into this space is under way");
        let _importing = hub.importing.try_lock().map_err(busy)?;
        if !hub.space.read().is_empty() {
            return Err(ImportError::Conflict(NOT_EMPTY));
        }
        let staged = block_in_place(|| Staged::read(&self.folder.space(&hub.name), text))?;
        let (_changing, events) = (self.changing.lock().await, staged.events);
        if hub.stopping.is_cancelled() {
            return Err(ImportError::Conflict("the space has stopped meanwhile"));
        }
        let outcome = match hub.stop().await {
            Ok(()) if hub.space.read().is_empty() => Ok(block_in_place(|| staged.take_over())),
            Ok(()) => Err(ImportError::Conflict(NOT_EMPTY)),
            Err(error) => Err(error.into()),
        };
        self.open(&hub.name, Duty::Alone, None).await?;
        Ok(outcome?.map(|()| events)?)
    }

    pub(super) async fn open(
        &self,
        name: &str,
        duty: Duty,
        member: Option<Arc<Member>>,
    ) -> Result<Arc<Hub>> {
        let folder = self.folder.space(name);
        let settings = self.settings.for_space(name, &folder);
        let (models, stopping) = (self.models.clone(), self.stopping.child_token());
        let started = Hub::start(name, &folder, &settings, models, (duty, member), stopping).await;
        let slot = started.as_ref().map(Arc::clone).map_err(|error| format!("{error:#}"));
        self.slots.write().insert(name.into(), slot);
        started
    }

    /// Lets commands on this machine find the hub.
    pub fn announce(&self, url: &str) -> Result<()> {
        owner::record_address(&self.folder, url)
    }

    pub async fn stop(&self) -> Result<()> {
        self.stopping.cancel();
        let _changing = self.changing.lock().await;
        if let Some(fleet) = &self.fleet {
            fleet.stop().await;
            return Ok(());
        }
        let stop = |hub: Arc<Hub>| async move {
            hub.stop().await.with_context(|| format!("in the space {}", hub.name))
        };
        join_all(self.slots().into_values().flatten().map(stop)).await.into_iter().collect()
    }
}
