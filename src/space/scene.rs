//! The graph as a rule sees it: the writer's own, the recorded past, or one made up for a test.

use std::sync::Arc;

use anyhow::Result;

use super::{Fired, Occurrence, Reader, Refusal, Selector, Wish};
use crate::graph::{Graph, Placement, Scope, Targets};
use crate::model::{AsOf, Change, Control, Entity, Event, Fact, Id, Live, Timestamp, Track};
use crate::store::{Row, Window};

const ROWS_PER_READ: usize = 256;

/// Is shown each change before it is committed, on the writer's thread, so it must be quick.
pub trait Lookout: Send {
    /// `before` is what is committed, and `after` has these events too.
    fn see(&mut self, events: &[Event], before: &Scene, after: &Scene);
}

/// Entities are always picked by their present names and places, which are those in a rule's text.
#[derive(Clone)]
pub struct Scene {
    backing: Backing,
    /// The time whose values and facts it shows, if that is past.
    then: Option<Timestamp>,
}

#[derive(Clone)]
enum Backing {
    Space(Reader),
    Staged(Graph, Arc<[Occurrence]>),
}

impl Reader {
    pub fn scene(&self, then: Option<Timestamp>) -> Scene {
        Scene { backing: Backing::Space(self.clone()), then }
    }
}

impl Scene {
    /// What is left after these events, with no log behind it.
    pub fn staged(events: &[Event], occurrences: &[Occurrence]) -> Scene {
        let mut graph = Graph::default();
        events.iter().for_each(|event| graph.apply(event));
        Scene { backing: Backing::Staged(graph, occurrences.into()), then: None }
    }

    pub fn reader(&self) -> Option<&Reader> {
        match &self.backing {
            Backing::Space(reader) => Some(reader),
            Backing::Staged(..) => None,
        }
    }

    /// It changes when a commit has failed, and what was seen of that commit never happened.
    pub fn epoch(&self) -> u64 {
        self.reader().map_or(0, |reader| reader.committed.epoch)
    }

    pub fn recorded_at(&self) -> Timestamp {
        self.then.unwrap_or(self.graph().recorded_at)
    }

    /// With its present name, and without regard to the time.
    pub fn outline(&self, id: Id) -> Option<&Arc<Entity>> {
        self.graph().entity(id)
    }

    pub fn live(&self, id: Id) -> Option<Live> {
        let entity = self.outline(id)?;
        let Some((reader, _)) = self.reader().zip(self.then) else {
            return Some(entity.live.clone());
        };
        Some(reader.entity_at(entity, self.as_of()).ok()??.live)
    }

    pub fn fits(&self, entity: &Entity, selector: &Selector) -> bool {
        let is_connector = |name: &str, id: &str| name == id || self.connector_name(id) == name;
        self.graph().fits(entity, selector, self.present(), &is_connector)
    }

    pub fn select(&self, selector: &Selector) -> Vec<&Arc<Entity>> {
        self.graph().active(Id::MIN).filter(|entity| self.fits(entity, selector)).collect()
    }

    pub fn placement(&self, id: Id) -> Placement {
        self.graph().placement(id, self.present(), &|place| self.graph().is_remembered(place))
    }

    pub fn connector_name(&self, id: &str) -> String {
        self.reader().map_or_else(|| id.into(), |reader| reader.connector_name(id))
    }

    pub fn fact(&self, id: Id) -> Option<&Arc<Fact>> {
        self.graph().fact(id)
    }

    /// Those that hold, about a subject, or else pointing at an object, or else all.
    pub fn facts(&self, subject: Option<Id>, object: Option<Id>) -> Vec<&Arc<Fact>> {
        self.graph().facts_between(subject, object, self.as_of()).collect()
    }

    pub fn targets(&self, wish: &Wish) -> Result<Targets, Refusal> {
        self.graph().targets(wish, self.present(), (&Scope::everything(), Control::All))
    }

    /// A rule's latest, newest first. In the past it is taken never to have fired.
    pub fn firings(&self, rule: &str) -> &[Fired] {
        if self.then.is_some() { &[] } else { self.graph().firings(rule) }
    }

    /// At least those of a calendar that overlap the window, as they are now known.
    pub fn occurrences(
        &self,
        calendar: Id,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<Occurrence>> {
        match &self.backing {
            Backing::Space(reader) => reader.occurrences(calendar, from, to),
            Backing::Staged(_, all) => {
                Ok(all.iter().filter(|it| it.calendar == calendar).cloned().collect())
            }
        }
    }

    /// Goes back through a timeline for as long as `visit` says so. Only what is durable is there.
    pub fn go_back(&self, id: Id, track: Track, mut visit: impl FnMut(&Row) -> bool) -> Result<()> {
        let Some(reader) = self.reader() else { return Ok(()) };
        let everything = Window::until(AsOf { valid_at: Timestamp::MAX, ..self.as_of() });
        let mut window = Window { newest_first: true, limit: ROWS_PER_READ, ..everything };
        loop {
            let rows = reader.rows(id, track, &window)?;
            match rows.last() {
                Some(last) if rows.iter().all(&mut visit) => {
                    window.last = (last.valid_at, last.seq - 1);
                }
                _ => return Ok(()),
            }
        }
    }

    /// Whether a change to an entity has already set a rule off.
    pub fn has_fired(&self, rule: &str, entity: Id, seq: u64) -> Result<bool> {
        let mut found = false;
        self.go_back(entity, Track::Rule, |row| {
            found = matches!(row.value.parse(), Ok(Change::RuleFired { rule: own, trigger, .. })
                if own == rule && trigger == Some(seq));
            !found && row.seq > seq
        })?;
        Ok(found)
    }

    fn graph(&self) -> &Graph {
        match &self.backing {
            Backing::Space(reader) => &reader.committed.graph,
            Backing::Staged(graph, _) => graph,
        }
    }

    fn present(&self) -> AsOf {
        let latest = self.graph().recorded_at;
        let staged = AsOf { valid_at: latest, known_at: latest };
        self.reader().map_or(staged, |reader| reader.as_of(super::When::default()))
    }

    fn as_of(&self) -> AsOf {
        self.then.map_or_else(|| self.present(), |then| AsOf { valid_at: then, known_at: then })
    }
}
