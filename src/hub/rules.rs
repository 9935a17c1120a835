//! Keeps the rules that are running in step with the rule files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Settings;
use super::runner::Runner;
use super::watch::{files_or_none, tell_of_fault};
use crate::connector::file::{Document, name_of};
use crate::model::Timestamp;
use crate::rules::{Rule, Whereabouts};
use crate::space::{Fired, PredicateSet, Reader, Space};

/// One rule file. After a broken edit it has both a fault and its last good version running.
#[derive(Clone, Default)]
struct Slot {
    rule: Option<Arc<Rule>>,
    fault: Option<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct RuleStatus {
    pub name: String,
    pub description: Option<String>,
    /// It is running, if perhaps as its last good version.
    pub enabled: bool,
    /// What is wrong with its file.
    pub error: Option<String>,
    /// Names that fit nothing, why its condition last failed, and triggers that it missed.
    pub warnings: Vec<String>,
    /// The latest ten, newest first.
    pub firings: Vec<Fired>,
}

pub struct Rules {
    pub here: Whereabouts,
    pub(super) runner: Runner,
    folder: Option<PathBuf>,
    slots: RwLock<BTreeMap<String, Slot>>,
    read: RwLock<Arc<PredicateSet>>,
}

impl Rules {
    pub(super) fn new(settings: &Settings, space: Space) -> Rules {
        Rules {
            here: settings.whereabouts(),
            runner: Runner::new(space),
            folder: settings.rules.clone(),
            slots: RwLock::default(),
            read: RwLock::default(),
        }
    }

    /// A rule that is new or changed takes up what has come due since `seen_until`.
    pub(super) async fn reload(&self, seen_until: Timestamp) {
        let Some(paths) = self.folder.as_deref().and_then(files_or_none) else { return };
        let old = self.slots.read().clone();
        let load = |path: PathBuf| {
            let name = name_of(&path);
            let loaded = Document::read(&path).and_then(|it| Rule::from_document(&it, self.here));
            let slot = old.get(&name).cloned().unwrap_or_default();
            (name, slot.updated(loaded.map_err(|fault| fault.to_string())))
        };
        let new: BTreeMap<String, Slot> = paths.into_iter().map(load).collect();
        // A rule that is switched off counts too, as it would meet those facts once it is on.
        let reads = || new.values().flat_map(|slot| &slot.rule).map(|rule| &rule.reads);
        let named = reads().flat_map(|reads| reads.named.iter().cloned()).collect();
        *self.read.write() = PredicateSet { named, has_all: reads().any(|it| it.has_all) }.into();
        let [before, after] = [&old, &new].map(enabled);
        if !before.iter().map(Arc::as_ptr).eq(after.iter().map(Arc::as_ptr)) {
            self.runner.arm(&after, seen_until).await;
        }
        *self.slots.write() = new;
    }

    pub(super) fn predicates_read(&self) -> Arc<PredicateSet> {
        self.read.read().clone()
    }

    pub(super) fn faults(&self) -> Vec<String> {
        self.slots.read().values().filter_map(|slot| slot.fault.clone()).collect()
    }

    /// It goes through every entity for each name in a rule, so keep it off the async threads.
    pub fn statuses(&self, reader: &Reader) -> Vec<RuleStatus> {
        // A rule can speak of anything.
        if !reader.scope().is_whole() {
            return Vec::new();
        }
        let (slots, scene) = (self.slots.read().clone(), reader.scene(None));
        let status = |(name, Slot { rule, fault }): (String, Slot)| {
            let mut warnings = rule.as_ref().map(|it| it.strangers(&scene)).unwrap_or_default();
            warnings.extend(self.runner.warnings(&name));
            RuleStatus {
                description: rule.as_ref().and_then(|rule| rule.description()),
                enabled: rule.is_some_and(|rule| rule.is_enabled()),
                error: fault,
                warnings,
                firings: reader.firings(&name),
                name,
            }
        };
        slots.into_iter().map(status).collect()
    }
}

fn enabled(slots: &BTreeMap<String, Slot>) -> Vec<Arc<Rule>> {
    slots.values().filter_map(|slot| slot.rule.clone()).filter(|rule| rule.is_enabled()).collect()
}

impl Slot {
    fn updated(self, loaded: Result<Rule, String>) -> Slot {
        match loaded {
            Ok(rule) if self.rule.as_ref().is_some_and(|old| old.digest == rule.digest) => {
                Slot { fault: None, ..self }
            }
            Ok(rule) => {
                tracing::info!("the rule {} is loaded", rule.name);
                Slot { rule: Some(rule.into()), fault: None }
            }
            Err(fault) => {
                tell_of_fault(&fault, self.fault.as_deref(), self.rule.is_some());
                Slot { fault: Some(fault), ..self }
            }
        }
    }
}
