use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::*;
use crate::graph::Scrub;
use crate::model::{Cause, Change, Flags, Id, Source, State, Timestamp};

fn open(folder: &Path) -> Log {
    Log::open(&DiskPath::real(folder)).unwrap()
}

fn sealing_at(bytes: u64, folder: &Path) -> Log {
    Log { bytes_to_seal: bytes.into(), ..open(folder) }
}

fn starts(folder: &Path) -> Vec<u64> {
    files::starts_in(&DiskPath::real(folder)).unwrap()
}

fn event(seq: u64) -> Event {
    let state = State::Text(format!("reading {seq}").into());
    Event {
        seq,
        recorded_at: Timestamp(1_800_000_000_000_000 + seq.cast_signed()),
        valid_at: Timestamp(seq.cast_signed() % 3),
        source: Arc::new(Source::connector(if seq % 4 < 2 { "shed" } else { "loft" })),
        cause: Cause::Message(format!("topic/{}", seq / 2).into()),
        change: Change::State { entity: Id(7), state, flags: Flags::default() },
    }
}

/// Three files of ten events each, and a value that was stored with the first.
fn three_files(folder: &Path) -> (Log, Vec<Event>) {
    let log = sealing_at(1, folder);
    let events: Vec<Event> = (1..=30).map(event).collect();
    let mut state = StateChanges::from([("position".into(), Some(vec![42]))]);
    for events in events.chunks(10) {
        log.append(&Commit { events, state: &std::mem::take(&mut state) }).unwrap();
    }
    (log, events)
}

#[test]
fn events_and_state_carry_across_sealed_files() {
    let folder = tempfile::tempdir().unwrap();
    let (_, events) = three_files(folder.path());
    assert_eq!(starts(folder.path()), [1, 11, 21]);
    let log = open(folder.path());
    let read = [0, 10, 20, 30].map(|after| log.read(after, 100).unwrap()).concat();
    assert_eq!(read, events);
    assert_eq!(log.read(14, 1).unwrap(), events[14..20]);
    assert_eq!(log.value("position").unwrap(), Some(vec![42]));
    assert_eq!(log.last_seq().unwrap(), 30);
}

#[test]
fn an_erasure_may_empty_any_of_the_files() {
    for erased in [1..11, 11..21, 5..26, 1..31] {
        let folder = tempfile::tempdir().unwrap();
        let log = sealing_at(1, folder.path());
        let about = |seq| Id(if erased.contains(&seq) { 8 } else { 7 });
        let forgotten = |seq| Change::Forgotten { entity: about(seq) };
        let mut events =
            Vec::from_iter((1..=31).map(|seq| Event { change: forgotten(seq), ..event(seq) }));
        let mut state = ["erasing", "kept"].map(|key| (key.into(), Some(vec![1]))).into();
        for events in events.chunks(10) {
            log.append(&Commit { events, state: &std::mem::take(&mut state) }).unwrap();
        }
        let scrub = Scrub { seq: 31, items: [Id(8)].into(), ..Scrub::default() };
        log.scrub(&scrub, "erasing", &|| Ok(())).unwrap();
        drop(log);

        let (log, mut read) = (open(folder.path()), Vec::<Event>::new());
        while read.last().is_none_or(|last| last.seq < 31) {
            let more = log.read(read.last().map_or(0, |last| last.seq), 100).unwrap();
            assert!(!more.is_empty());
            read.extend(more);
        }
        events.retain(|event| !erased.contains(&event.seq));
        assert_eq!((read, log.state("").unwrap()), (events, vec![("kept".into(), vec![1])]));
    }
}

#[test]
fn a_large_state_does_not_seal_a_file_at_every_commit() {
    let folder = tempfile::tempdir().unwrap();
    let log = sealing_at(4 << 20, folder.path());
    let mut state = (0..5_000).map(|key| (format!("{key}"), Some(vec![7; 1_000]))).collect();
    for seq in 1..5 {
        log.append(&Commit { events: &[event(seq)], state: &std::mem::take(&mut state) }).unwrap();
    }
    assert_eq!(starts(folder.path()), [1]);
}

#[test]
fn a_missing_file_is_reported_with_its_range() {
    let folder = tempfile::tempdir().unwrap();
    three_files(folder.path());
    fs::remove_file(folder.path().join("0000000000000011.redb")).unwrap();
    let error = open(folder.path()).read(10, 100).unwrap_err();
    assert!(error.to_string().contains("lacks events 11 to 20"), "{error}");
}

#[test]
fn a_block_keeps_gaps_and_notices_any_flipped_bit_in_its_events() {
    let events = [event(5), event(6), event(19)];
    let block = block::Encoder::quick().unwrap().encode(5, 19, &events).unwrap();
    assert_eq!((block.first(), block.events().unwrap()), (5, events.to_vec()));
    for position in 9..block.bytes.len() {
        let mut damaged = Block { last: 19, bytes: block.bytes.clone() };
        damaged.bytes[position] ^= 4;
        assert!(damaged.events().ok().is_none_or(|read| read == events), "byte {position}");
    }
}

#[test]
fn repacking_gathers_the_blocks_of_a_loose_file_once_and_joins_small_files() {
    let folder = tempfile::tempdir().unwrap();
    let (log, events) = (open(folder.path()), Vec::from_iter((1..=630).map(event)));
    let append = |events: &[Event]| log.append(&Commit { events, state: &[].into() }).unwrap();
    let repack = || {
        let rounds =
            (0..10).take_while(|_| log.is_untidy()).map(|_| log.repack(&|| Ok(())).unwrap());
        assert!(rounds.count() < 10);
        (starts(folder.path()), log.read(0, 1).unwrap())
    };
    events[..600].chunks(1).for_each(append);
    log.bytes_to_seal.store(1, Relaxed);
    append(&events[600..610]);
    assert_eq!(repack(), (vec![1, 601], events[..600].to_vec()));
    events[610..].chunks(10).for_each(append);
    assert_eq!(repack(), (vec![1, 621], events[..620].to_vec()));
}

#[test]
fn a_missing_file_is_a_lost_range_and_an_erasure_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let (log, _) = three_files(folder.path());
    let scrub = Scrub { seq: 25, items: [Id(7)].into(), ..Scrub::default() };
    let found = || {
        let (mut kept, mut lost) = (0, Vec::new());
        let count = |found| {
            match found {
                Found::Events(events) => kept += events.len(),
                Found::Lost(first, last) => lost.push((first, last)),
            }
            Ok(())
        };
        Remains::of(&DiskPath::real(folder.path())).unwrap().each(30, count).unwrap();
        (kept, lost)
    };
    assert_eq!(found(), (30, vec![]));
    log.scrub(&scrub, "", &|| Ok(())).unwrap();
    assert_eq!(found(), (6, vec![]));
    fs::remove_file(folder.path().join("0000000000000001.redb")).unwrap();
    assert_eq!(found(), (6, vec![(1, 10)]));
}

#[test]
fn a_failed_commit_in_a_free_page_gives_way_to_the_stored_one_whatever_the_clock_said() {
    let folder = tempfile::tempdir().unwrap();
    let stored = Vec::from_iter((1..=3).map(event));
    open(folder.path()).append(&Commit { events: &stored, state: &StateChanges::new() }).unwrap();
    let later = |it: &Event| Event { recorded_at: Timestamp(it.recorded_at.0 + 9), ..it.clone() };
    let failed = Vec::from_iter(stored.iter().map(later));
    let failed = block::Encoder::quick().unwrap().encode(1, 3, &failed).unwrap().bytes;
    let path = files::path_of(&DiskPath::real(folder.path()), 1).path;
    let mut bytes = fs::read(&path).unwrap();
    let free = bytes.chunks_mut(1_024).rfind(|part| part.iter().all(|byte| *byte == 0)).unwrap();
    free[..failed.len()].copy_from_slice(&failed);
    fs::write(&path, bytes).unwrap();
    let mut found = Vec::new();
    let keep = |it| {
        let Found::Events(events) = it else { panic!("something is lost") };
        found.extend(events);
        Ok(())
    };
    Remains::of(&DiskPath::real(folder.path())).unwrap().each(3, keep).unwrap();
    assert_eq!(found, stored);
}
