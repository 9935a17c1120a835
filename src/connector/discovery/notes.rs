//! What discovery keeps beside the log, and starting again from it.

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use super::announcements::{self, Announcement};
use super::claims::Claim;
use super::tracked::Reach;
use super::{Discovery, Findings};
use crate::connector::Input;
use crate::model::{Cause, Json, Report, Text};
use crate::space::{Extras, Feed, Note};

// An erasure looks for the keys of its entities among the notes that begin with `discovery/`.
const ANNOUNCEMENTS: &str = "discovery/announcement/";
const CLAIMS: &str = "discovery/claim/";
const REACHES: &str = "discovery/reach/";

pub(super) fn announcement(name: &str, announcement: Option<&Announcement>) -> Note {
    note(ANNOUNCEMENTS, name, announcement)
}

pub(super) fn claim(key: &str, claim: Option<&Claim>) -> Note {
    note(CLAIMS, key, claim)
}

pub(super) fn reach(key: &str, reach: Option<&Reach>) -> Note {
    note(REACHES, key, reach)
}

fn note(folder: &str, name: &str, value: Option<&impl Serialize>) -> Note {
    ([folder, name].concat(), value.map(|value| Json::of(value).text().into()))
}

impl Discovery {
    /// Gives the input all that it had discovered, as it was at the last commit.
    pub async fn load(input: &Input, feed: &Feed) -> Result<()> {
        if input.discovering(|loaded| !loaded.has_begun) {
            return Ok(());
        }
        let (mut discovery, mut findings) = (Discovery::new(&input.connector), Findings::default());
        for (key, claim) in feed.notes::<Claim>(CLAIMS).await? {
            discovery.claims.insert((claim.id.clone(), key.into()), claim);
        }
        discovery.restore_all(feed.notes(ANNOUNCEMENTS).await?, &mut findings);
        let mut extras = Extras::default();
        findings.add_to(&mut extras, Cause::Connection(input.connector.id.clone()));
        if !extras.is_empty() {
            drop(feed.deliver(Vec::new(), extras).await);
        }
        if discovery.dialects.is_empty() {
            return Ok(());
        }
        let mut reaches: HashMap<String, Reach> = feed.notes(REACHES).await?.into_iter().collect();
        discovery.digests = feed.packet_digests().await?;
        let reader = input.space.read();
        for (key, tracked) in &mut discovery.entities {
            tracked.resume(reader.live(&input.connector.id, key), reaches.remove(key.as_str()));
        }
        discovery.requests.listen.clear();
        *input.outlets.discovery.lock() = Some(discovery);
        Ok(())
    }

    /// Nothing is heard of an entity whose announcement cannot be read, so it is unavailable. That
    /// is said only once, since a mapping may have its key by the next connection.
    fn restore_all(&mut self, mut stored: Vec<(String, Announcement)>, findings: &mut Findings) {
        stored.sort_by_key(|(_, announcement)| announcement.serial);
        let mut unheard = Vec::new();
        for (name, announcement) in stored {
            unheard.extend(self.restore(&name.into(), announcement, findings));
        }
        unheard.retain(|key| !self.entities.contains_key(key));
        let unavailable = Report { available: Some(false), aside: true, ..Report::default() };
        findings
            .reports
            .extend(unheard.into_iter().map(|key| Report { key, ..unavailable.clone() }));
    }

    /// Gives its keys if it has just become dormant. It stays stored, for when the file names its
    /// protocol and prefix again.
    fn restore(
        &mut self,
        name: &Text,
        mut stored: Announcement,
        findings: &mut Findings,
    ) -> Vec<Text> {
        self.serial = stored.serial;
        let (dialects, documents) = (self.dialects.clone(), stored.documents.to_map());
        let topic = documents.keys().next().map_or("", Text::as_str);
        let dialect = dialects.iter().find(|it| it.announcement(topic).as_ref() == Some(name));
        let read = dialect.map(|it| announcements::read(&**it, name, &documents, &mut Vec::new()));
        let fault = match read {
            Some(Ok(blueprints)) => {
                self.install(name, &stored, (documents, stored.serial), blueprints, findings);
                let restored = self.announcements.get(name);
                if stored.is_dormant || restored.is_some_and(|it| it.keys != stored.keys) {
                    findings.notes.push(announcement(name, restored));
                }
                return Vec::new();
            }
            Some(Err(fault)) => Some(format!("{topic}: {fault}")),
            None => None,
        };
        let mut keys = Vec::new();
        if !std::mem::replace(&mut stored.is_dormant, true) {
            keys.extend(stored.keys.iter().map(|(_, key)| key.clone()));
            findings.notes.push(announcement(name, Some(&stored)));
            findings.faults.extend(fault);
        }
        // Its device can still mend it, or clear it.
        if dialect.is_some() {
            self.keep(name, stored);
        }
        keys
    }
}
