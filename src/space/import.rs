//! Reading an export into a log of its own, which takes the place of a space's only once it is whole.

use std::fs;
use std::io::{BufRead, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::export::{EventLine, FORMAT, FirstLine, LastLine, VERSION};
use super::replay::{LOG, SEARCH, VIEWS};
use super::{tokens, upkeep};
use crate::graph::Graph;
use crate::model::Event;
use crate::store::{Commit, DiskPath, Log, StateChanges, Views, remove_folder, rename_durably};

const STAGE: &str = "import";
const FORMER_LOG: &str = "log.old";

/// An event can hold all of a large payload.
const LINE_BYTES_MAX: u64 = 128 << 20;
const COMMIT_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("line {0}: {1}")]
    Damaged(u64, String),
    #[error("{0}")]
    Conflict(&'static str),
    #[error(transparent)]
    Storage(#[from] anyhow::Error),
}

/// A whole space beside the one that it is for. Dropping it removes what is left of it.
pub struct Staged {
    space: PathBuf,
    pub events: u64,
}

impl Staged {
    /// Its folder is still to be filled.
    pub fn beside(space: &Path) -> Result<Staged> {
        let staged = Staged { space: space.into(), events: 0 };
        remove_folder(&staged.folder()).map(|()| staged)
    }

    pub fn read(space: &Path, text: impl BufRead) -> Result<Staged, ImportError> {
        let mut staged = Staged::beside(space)?;
        let mut lines = Lines { text, line: Vec::new(), number: 0 };
        lines.read_first()?;
        staged.events =
            lines.read_events(&Log::open(&DiskPath::real(&staged.folder().join(LOG)))?)?;
        upkeep::rebuild(&staged.folder(), &mut |_, _| {})?;
        Ok(staged)
    }

    /// The space must be closed. Its tokens go on working. The rest of its operational state, such
    /// as a forward's position, would mean nothing in the new log.
    pub fn take_over(self) -> Result<()> {
        let (old, new) = (self.space.join(LOG), self.folder().join(LOG));
        let tokens = Log::open(&DiskPath::real(&old))?.state(tokens::PREFIX)?;
        let state: StateChanges = tokens.into_iter().map(|(key, it)| (key, Some(it))).collect();
        Log::open(&DiskPath::real(&new))?.append(&Commit { events: &[], state: &state })?;
        self.replace()
    }

    /// The space must be closed. Nothing of its log is kept, nor anything that was derived from that.
    pub fn replace(self) -> Result<()> {
        let (old, new) = (self.space.join(LOG), self.folder().join(LOG));
        remove_folder(&self.space.join(SEARCH))?;
        Views::discard(&DiskPath::real(&self.space.join(VIEWS)))?;
        rename_durably(&old, &self.space.join(FORMER_LOG))?;
        rename_durably(&new, &old)?;
        Ok(rename_durably(&self.folder().join(VIEWS), &self.space.join(VIEWS))?)
    }

    pub fn folder(&self) -> PathBuf {
        self.space.join(STAGE)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // The next start tries again.
        tidy(&self.space).ok();
    }
}

/// After an import that was cut short, the space has either its old log or all of the new one.
pub(super) fn tidy(space: &Path) -> Result<()> {
    let former = space.join(FORMER_LOG);
    if fs::exists(&former)? && !fs::exists(space.join(LOG))? {
        rename_durably(&former, &space.join(LOG))?;
    }
    remove_folder(&former)?;
    remove_folder(&space.join(STAGE))
}

struct Lines<Text> {
    text: Text,
    line: Vec<u8>,
    number: u64,
}

impl<Text: BufRead> Lines<Text> {
    fn read_first(&mut self) -> Result<(), ImportError> {
        let first = if self.advance()? { self.parse::<FirstLine>().ok() } else { None };
        match first.filter(|first| first.format == FORMAT).map(|first| first.version) {
            Some(..=VERSION) => Ok(()),
            Some(newer) => Err(self.fault(format!("version {newer} needs a newer Cairn"))),
            None => Err(self.fault("this is not the first line of an export of Cairn's".into())),
        }
    }

    /// Gives how many there were.
    fn read_events(&mut self, log: &Log) -> Result<u64, ImportError> {
        let (mut graph, mut events, mut bytes, mut count) = (Graph::default(), Vec::new(), 0, 0);
        loop {
            if !self.advance()? {
                return Err(self.fault("the export is cut short: its last line is missing".into()));
            }
            let event = self.read_event(&mut graph, count)?;
            bytes += self.line.len();
            if bytes >= COMMIT_BYTES || event.is_none() {
                log.append(&Commit { events: &events, state: &StateChanges::new() })?;
                (events, bytes) = (Vec::new(), 0);
            }
            let Some(event) = event else { break };
            events.push(event);
            count += 1;
        }
        match self.advance()? {
            true => Err(self.fault("nothing may follow the export's last line".into())),
            false => Ok(count),
        }
    }

    /// None for the last line.
    fn read_event(&self, graph: &mut Graph, count: u64) -> Result<Option<Event>, ImportError> {
        let line = match (self.parse::<LastLine>(), self.parse::<EventLine>()) {
            (Ok(LastLine { events }), _) if events == count => return Ok(None),
            (Ok(LastLine { events }), _) => {
                return Err(
                    self.fault(format!("{events} events were exported, and {count} are here"))
                );
            }
            (_, line) => line?,
        };
        let EventLine { seq, follows, recorded_at, valid_at, source, cause, change } = line;
        if follows.unwrap_or(seq.saturating_sub(1)) != graph.seq {
            let last = graph.seq;
            return Err(
                self.fault(format!("event {seq} follows {last}: a line is missing or misplaced"))
            );
        }
        let (source, cause) = (source.into_owned().into(), cause.into_owned());
        let event =
            Event { seq, recorded_at, valid_at, source, cause, change: change.into_owned() };
        graph.admit(&event).map_err(|why| self.fault(why))?;
        Ok(Some(event))
    }

    /// Goes on to the next line that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool, ImportError> {
        loop {
            self.line.clear();
            self.number += 1;
            match self.text.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut self.line) {
                Ok(0) => return Ok(false),
                Ok(bytes) if bytes as u64 == LINE_BYTES_MAX => {
                    return Err(self.fault("it is too long".into()));
                }
                Ok(_) if self.line.trim_ascii().is_empty() => {}
                Ok(_) => return Ok(true),
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    return Err(self.fault("nothing more arrived for a minute".into()));
                }
                Err(_) => return Err(self.fault("the body was cut short".into())),
            }
        }
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, ImportError> {
        let json = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        serde_json::from_slice(json.trim_ascii_end()).map_err(|error| {
            // To the parser, each line is the first.
            self.fault(error.to_string().replace("at line 1 column", "at column"))
        })
    }

    fn fault(&self, why: String) -> ImportError {
        ImportError::Damaged(self.number, why)
    }
}
