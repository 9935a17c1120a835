//! One person is one node, by whichever address, number or account they are met.

use std::collections::BTreeSet;

use super::command::invalid;
use super::{Draft, Graph, Refusal, handle};
use crate::model::kind::CONTACT;
use crate::model::{Addresses, Change, Id, Source, Text, Timestamp};

const OWN_NAME: &str = "Me";

impl Addresses {
    fn each(&self) -> impl Iterator<Item = Result<Text, Refusal>> {
        let email = self.email.iter().map(|it| handle::email(it).map_err(invalid("email")));
        let phone = self.phone.iter().map(|it| handle::phone(it).map_err(invalid("phone")));
        let account = self.handle.iter().map(|it| handle::account(it).map_err(invalid("handle")));
        email.chain(phone).chain(account)
    }

    pub(super) fn handles(&self) -> Result<Vec<Text>, Refusal> {
        self.each().collect()
    }

    /// For a source, whose report is not refused over a number that is none.
    pub(super) fn readable_handles(&self) -> impl Iterator<Item = Text> {
        self.each().flatten()
    }
}

impl Graph {
    /// The contact of the space's own user.
    pub fn own_contact(&self) -> Option<Id> {
        self.by_handle(handle::SELF).map(|contact| contact.id)
    }

    pub fn is_own_contact(&self, id: Id) -> bool {
        self.own_contact() == Some(id)
    }

    /// The contact that has an email address, a phone number or an account.
    pub fn contact_at(&self, address: &str) -> Option<Id> {
        let holder = handle::readings(address).find_map(|handle| self.by_handle(&handle))?;
        Some(self.canonical(holder.id, Timestamp::MAX))
    }
}

impl Draft<'_> {
    /// Makes it if the space has none, as when it is new or the contact has been erased.
    pub fn own_contact(&mut self) -> Id {
        self.on_behalf_of(Source::process("space").into(), |draft| {
            draft.find_or_create(CONTACT, OWN_NAME, handle::SELF.into(), draft.recorded_at)
        })
    }

    /// The contact that has any of these handles, or else a new one.
    pub(super) fn contact(&mut self, name: &str, handles: Vec<Text>) -> Result<Id, Refusal> {
        // The answer would tell whether somebody out of sight has that address.
        if self.actor.as_ref().is_some_and(|actor| !actor.scope.is_whole()) {
            return Err(Refusal::Forbidden("giving a contact's address needs full access".into()));
        }
        let Some(known) = handles.iter().find_map(|handle| self.graph.by_handle(handle)) else {
            let contact = self.create(CONTACT, name, self.recorded_at);
            handles.into_iter().for_each(|handle| self.identify(contact, handle));
            self.notice_duplicate(contact);
            return Ok(contact);
        };
        let contact = self.graph.canonical(known.id, Timestamp::MAX);
        if self.is_agent() && !self.graph.is_remembered(contact) {
            return Err(Refusal::Forbidden("only an owner can use that address".into()));
        }
        // Whoever can add an address to a person can pass as them, so an agent cannot.
        Ok(if self.is_agent() { contact } else { self.gather(contact, handles) })
    }

    pub(super) fn add_addresses(&mut self, id: Id, addresses: &Addresses) -> Result<Id, Refusal> {
        let (contact, handles) = (self.find_remembered(id)?, addresses.handles()?);
        if contact.kind() != CONTACT {
            return Err(Refusal::Invalid(format!("{:?} is not a contact", contact.name())));
        }
        if handles.is_empty() {
            return Err(Refusal::Invalid("give an `email`, a `phone` or a `handle`".into()));
        }
        let contact = self.gather(id, handles.clone());
        match handles
            .iter()
            .filter_map(|it| self.graph.by_handle(it))
            .find(|holder| self.graph.canonical(holder.id, Timestamp::MAX) != contact)
        {
            Some(other) => Err(Refusal::Conflict(format!(
                "{:?} ({}) has that address; remove it there, or merge the two",
                other.name(),
                other.id
            ))),
            None => Ok(contact),
        }
    }

    pub(super) fn remove_address(&mut self, id: Id, address: &str) -> Result<Id, Refusal> {
        let family = self.graph.family(self.find(id)?.id, Timestamp::MAX);
        let held = handle::readings(address).find_map(|handle| {
            let holder = self.graph.by_handle(&handle).filter(|it| family.contains(&it.id))?;
            Some(Change::Unidentified { entity: holder.id, handle })
        });
        self.emit(held.ok_or_else(|| Refusal::NotFound(format!("it does not have {address:?}")))?);
        Ok(id)
    }

    /// Gives a contact these handles, and merges it with any that has one of them. Gives the one
    /// that goes on.
    pub(super) fn gather(&mut self, contact: Id, handles: Vec<Text>) -> Id {
        for handle in handles {
            match self.graph.by_handle(&handle).map(|holder| holder.id) {
                None if self.graph.is_remembered(contact) => self.identify(contact, handle),
                None => {}
                Some(holder) => self.unite(contact, holder),
            }
        }
        self.graph.canonical(contact, Timestamp::MAX)
    }

    /// Two that the user has taken apart stay so.
    fn unite(&mut self, one: Id, other: Id) {
        let families = [one, other].map(|id| self.graph.family(id, Timestamp::MAX));
        let members = BTreeSet::from_iter(families.iter().flatten());
        let was_parted = families.iter().any(|family| {
            let former = family.iter().flat_map(|id| &self.known(*id).merges).filter_map(|it| it.1);
            former.into_iter().any(|into| members.contains(&into) && !family.contains(&into))
        });
        let mut heads = families.map(|family| family[0]);
        heads.sort_by_key(|id| (!self.graph.is_own_contact(*id), *id));
        let [into, entity] = heads;
        if !was_parted && self.graph.check_merge(entity, into).is_ok() {
            self.emit(Change::Merged { entity, into });
        }
    }
}
