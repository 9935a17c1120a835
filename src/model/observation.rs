//! What a connector saw, after mapping and before the graph decides what it changes.

use rust_decimal::Decimal;

use super::{Ability, Category, Flag, Flags, Json, Part, State, Text, Timestamp, Via};

/// All that one message, webhook or poll said. It is applied whole or not at all.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub arrival: Arrival,
    pub reports: Vec<Report>,
    /// Parts of the source that were said to be online (true) or offline.
    pub reachability: Vec<(Part, bool)>,
    /// The forwards that it has come through.
    pub via: Via,
}

#[derive(Clone, Debug, Default)]
pub enum Arrival {
    /// Just sent.
    #[default]
    Live,
    /// A broker's retained message, of unknown age. With `seen`, the hub is known to have had
    /// this message or a later one, so it can only seed an entity that is new.
    Retained {
        seen: bool,
    },
    /// From the queue that a broker kept while the hub was away, so of unknown age too.
    Queued,
    /// From a stream, which stored it at this time.
    Stored(Timestamp),
    Polled(Box<Listing>),
    /// From a mirror, along with all that it knows of the other hub's places.
    Surveyed(Box<Survey>),
}

impl Arrival {
    /// What it says about the age of all that came with it.
    pub fn flags(&self) -> Flags {
        match self {
            Arrival::Retained { .. } => Flags::default().with(Flag::Retained),
            Arrival::Queued => Flags::default().with(Flag::Backlog),
            Arrival::Polled(listing) => Flags::default().with_if(Flag::Backlog, listing.catches_up),
            Arrival::Live | Arrival::Stored(_) | Arrival::Surveyed(_) => Flags::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Survey {
    /// Floors, then areas, then devices.
    pub sites: Vec<Site>,
    /// The key of every entity that exists. None while the other hub may not yet have them all,
    /// and then absence means nothing, for places too.
    pub keys: Option<Vec<Text>>,
}

/// A floor, an area or a device of another hub.
#[derive(Clone, Debug)]
pub struct Site {
    pub mention: Mention,
    /// The key of a device's area, or of an area's floor.
    pub within: Option<Text>,
}

/// A poll whose every page was read. A failed or partial one never becomes a `Listing`.
#[derive(Clone, Debug)]
pub struct Listing {
    pub began: Timestamp,
    /// Keys on the pages that the server said had not changed.
    pub unchanged: Vec<Text>,
    /// It names everything that exists, so absence from it means something.
    pub exhaustive: bool,
    /// Some of it may have been withheld, so it speaks only for the kinds of entity that it names.
    pub has_gap: bool,
    /// It is the first since the hub started, or since a long outage.
    pub catches_up: bool,
}

/// What was said about one entity.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub key: Text,
    /// When it was true, by the source's clock.
    pub time: Option<Timestamp>,
    /// It is the older of two reports with the same `time` if the other gave one of these states.
    pub yields_to: Vec<State>,
    /// It says that its state still holds, and `time` is only when that began.
    pub ongoing: bool,
    /// The source says that the entity is gone.
    pub removed: bool,
    /// None leaves the state as it is.
    pub state: Option<State>,
    pub occurrence: bool,
    /// The same occurrence again this soon is a copy of it.
    pub debounce_ms: Option<u64>,
    /// A hash of the source's id for the occurrence, by which a copy is known at any time.
    pub event_id: Option<u64>,
    pub deadband: Option<Decimal>,
    /// A JSON object with sorted keys.
    pub attributes: Option<Json>,
    pub available: Option<bool>,
    /// It is about the entity and not from it, as an announcement is, so it ends no silence.
    pub aside: bool,
    /// The readings that the device has not given, and that an action led the hub to take for
    /// granted: `state`, or names of attributes.
    pub assumed: Vec<Text>,
    /// Without one, the report cannot make an entity, and says nothing of availability by itself.
    pub profile: Option<Box<Profile>>,
}

impl Report {
    /// Its attributes are laid over those that the entity has.
    pub fn merges(&self) -> bool {
        self.profile.as_ref().is_some_and(|profile| profile.merge)
    }

    /// It tells how another hub has the entity at present, whatever time it bears.
    pub fn is_mirrored(&self) -> bool {
        self.profile.as_ref().is_some_and(|profile| profile.mirrored)
    }
}

/// The slow-changing part of a report.
#[derive(Clone, Debug, Default, Hash)]
pub struct Profile {
    /// The report is partial: what it leaves out stays as it is.
    pub merge: bool,
    pub kind: Text,
    pub name: Option<Text>,
    pub unit: Option<Text>,
    pub index: bool,
    /// Whether a poll found it in a list. Other inputs cannot tell.
    pub listed: Option<bool>,
    pub stale_after_ms: Option<u64>,
    pub archive_after_ms: Option<u64>,
    pub area: Option<Text>,
    pub floor: Option<Text>,
    pub device: Option<Mention>,
    /// For each predicate, everything that now holds.
    pub facts: Vec<(Text, Vec<Target>)>,
    pub class: Option<Text>,
    pub category: Option<Category>,
    pub minor: bool,
    pub hidden: bool,
    pub actions: Vec<Ability>,
    /// Which of a file's mappings gave the actions.
    pub mapping: Option<Text>,
    pub read_only: Option<Text>,
    /// It comes through another hub, and gives way to a connector that has it directly. Its
    /// `area` and `device` are then the keys of surveyed sites, and none means that it has none.
    pub mirrored: bool,
    /// For one that is mirrored, the key that such a connector would have for it. For one that is
    /// not, what a mirror knows it by, if that is not its key.
    pub twin: Option<Text>,
}

#[derive(Clone, Debug, Hash)]
pub enum Target {
    Value(Json),
    Entity(Box<Mention>),
}

impl Target {
    pub fn entity(mention: Mention) -> Target {
        Target::Entity(mention.into())
    }
}

/// Another entity, as a report refers to it.
#[derive(Clone, Debug, Default, Hash)]
pub struct Mention {
    pub kind: Text,
    pub key: Text,
    pub name: Option<Text>,
    pub addresses: Addresses,
    /// Other keys that the connector has for it. Mentions that share any key are of one entity.
    pub aliases: Vec<Text>,
    /// From a mirror, the keys that a connector which has it directly would use.
    pub twins: Vec<Text>,
    /// A suggestion, for a device.
    pub area: Option<Text>,
    /// Values by predicate, such as a device's model.
    pub facts: Vec<(Text, Json)>,
}

/// What makes a contact the same one, whoever mentions it.
#[derive(Clone, Debug, Default, Hash, PartialEq)]
pub struct Addresses {
    pub email: Option<Text>,
    pub phone: Option<Text>,
    /// A service and an account there, such as `github:ana`.
    pub handle: Option<Text>,
}
