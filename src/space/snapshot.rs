//! A copy of a running space's log, piece by piece, and a new log made from such pieces. The writer
//! goes on meanwhile, and the copy is of the moment of its last piece.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedRwLockReadGuard;

use super::replay::LOG;
use super::{Shared, Space, erasure};
use crate::store::{Block, Commit, DiskPath, Log, State, StateChanges};

#[derive(Deserialize, Serialize)]
pub struct Piece {
    blocks: Vec<Block>,
    /// The last piece has it.
    state: Option<State>,
}

pub struct Snapshot {
    shared: Arc<Shared>,
    next: Option<u64>,
    /// The operational values of the erasures that were unfinished when it began.
    unfinished: State,
    erasures: u64,
    _no_thinning: OwnedRwLockReadGuard<()>,
}

impl Space {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let _no_thinning = self.shared.undisturbed.clone().read_owned().await;
        let (shared, erasures) = (self.shared.clone(), self.read().committed.erasures);
        let unfinished = shared.log.state(erasure::PREFIX)?;
        Ok(Snapshot { shared, next: Some(1), unfinished, erasures, _no_thinning })
    }
}

impl Piece {
    /// Whether some of what the pieces hold is still to be erased or thinned.
    pub fn has_scrubs(&self) -> bool {
        self.state.iter().flatten().any(|(key, _)| key.starts_with(erasure::PREFIX))
    }
}

impl Snapshot {
    /// None where the next would be the last, which can then be taken while nothing is committed.
    pub fn next_piece_but_last(&mut self) -> Result<Option<Piece>> {
        let before = (self.next, self.unfinished.clone());
        let piece = self.next_piece()?.filter(|piece| piece.state.is_none());
        if piece.is_none() {
            (self.next, self.unfinished) = before;
        }
        Ok(piece)
    }

    pub fn next_piece(&mut self) -> Result<Option<Piece>> {
        let Some(next) = self.next else { return Ok(None) };
        let (blocks, mut state) = self.shared.log.blocks(next)?;
        blocks.iter().try_for_each(Block::check)?;
        // The earlier pieces would speak of something that the later ones know nothing of.
        let erasures = self.shared.committed.read().erasures;
        ensure!(erasures == self.erasures, "something was erased meanwhile; try again");
        state.iter_mut().for_each(|state| state.append(&mut self.unfinished));
        self.next = blocks.last().filter(|_| state.is_none()).map(|block| block.last + 1);
        Ok(Some(Piece { blocks, state }))
    }
}

/// The log of a space that has none yet. Its views are still to be derived.
pub struct Restoration {
    log: Log,
    /// The last `seq` that the pieces have covered.
    covered: u64,
    pub is_whole: bool,
}

impl Restoration {
    pub fn begin(space: &Path) -> Result<Restoration> {
        Ok(Restoration {
            log: Log::open(&DiskPath::real(space).join(LOG))?,
            covered: 0,
            is_whole: false,
        })
    }

    pub fn add(&mut self, Piece { blocks, state }: Piece) -> Result<()> {
        let mut events = Vec::new();
        for block in blocks {
            let (first, next) = (block.first(), self.covered + 1);
            ensure!(
                !self.is_whole && (first..=block.last).contains(&next),
                "event {next} is missing"
            );
            // A repacking meanwhile can have moved the borders between blocks.
            events.extend(block.events()?.into_iter().filter(|event| event.seq >= next));
            self.covered = block.last;
            if events.len() >= 10_000 {
                let events = std::mem::take(&mut events);
                self.log.append(&Commit { events: &events, state: &StateChanges::new() })?;
            }
        }
        self.is_whole = state.is_some();
        let state = state.into_iter().flatten().map(|(key, value)| (key, Some(value))).collect();
        self.log.append(&Commit { events: &events, state: &state })
    }

    /// Closes the log, with some more operational values.
    pub fn finish(self, state: &StateChanges) -> Result<()> {
        self.log.append(&Commit { events: &[], state })
    }
}
