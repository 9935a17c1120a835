//! The real writer, log and views on a simulated disk, under faults that a seed picks. All of it is on
//! one thread: the writer goes on during a chore by being run from that chore's pauses.
//!
//! `CAIRN_SEEDS=0..10000 cargo test --lib simulation -- --nocapture` runs more than the usual few.

mod disk;
mod model;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::chore::{Chore, Task};
use super::replay::LOG;
use super::upkeep;
use crate::store::{Found, Remains};
use disk::Fault;
use world::World;

const STEPS: usize = 60;
const USUAL_SEEDS: Range<u64> = 0..150;

/// How often each fault has struck, by what was under way.
type Strikes = BTreeMap<(&'static str, Fault), u64>;

fn run(world: World, strikes: &mut Strikes) -> Result<()> {
    let (disk, world) = (world.disk.clone(), RefCell::new(world));
    world.borrow_mut().restart()?;
    for _ in 0..STEPS {
        let choice = world.borrow_mut().dice.u8(..20);
        let struck = disk.0.lock().struck.len();
        let during = match choice {
            0..=3 => do_chore(&world)?,
            4 => {
                world.borrow_mut().stop().ok();
                "a stop"
            }
            5..=7 => {
                world.borrow_mut().plan_fault(30);
                continue;
            }
            _ => world.borrow_mut().stir().map(|()| "a commit")?,
        };
        disk.0.lock().struck[struck..]
            .iter()
            .for_each(|it| *strikes.entry((during, *it)).or_default() += 1);
        if world.borrow().is_down() {
            world.borrow_mut().restart()?;
        }
    }
    finish(&mut world.into_inner())
}

fn do_chore(world: &RefCell<World>) -> Result<&'static str> {
    let shared = world.borrow().shared();
    let choice = world.borrow_mut().dice.u8(..10);
    let (task, name) = match (choice, Task::owed(&shared)) {
        (0..=6, Some(owed @ Task::Scrub(_))) => (owed, "an erasure or a thinning"),
        (0..=3, _) | (7, _) => (Task::Repack, "a repacking"),
        (9, _) => (Task::Mend, "a mending"),
        _ => (Task::Checkpoint, "a checkpoint"),
    };
    if world.borrow_mut().dice.bool() {
        world.borrow_mut().plan_fault(if matches!(task, Task::Checkpoint) { 12 } else { 200 });
    }
    let failure = RefCell::new(Ok(()));
    Chore::begin(task, &shared).run(&|| {
        let world = &mut *world.borrow_mut();
        if !world.is_down() && world.dice.bool() && failure.borrow().is_ok() {
            *failure.borrow_mut() = world.stir();
        }
        ensure!(!world.is_down(), "the hub is down");
        Ok(())
    });
    failure.into_inner().map(|()| name)
}

/// With no more faults, all is delivered and every chore is done.
fn finish(world: &mut World) -> Result<()> {
    world.calm();
    world.tick();
    // The first delivery may find its connection ended by an earlier failure.
    [0, 0, 1, 1].into_iter().for_each(|sender| world.deliver(sender, true));
    let is_told = world.model.senders.iter().all(|it| it.acknowledged == it.messages.len());
    ensure!(is_told, "the hub has not recovered by itself");
    world.restart()?;
    while let Some(task) = Task::owed(&world.shared()) {
        ensure!(Chore::begin(task, &world.shared()).run(&|| Ok(())), "a chore cannot be finished");
    }
    world.check(true)?;
    world.stop()?;
    upkeep::compare(&world.folder(), &mut |_, _| {})?;
    Remains::of(&world.folder().join(LOG))?.each(0, |found| match found {
        Found::Lost(first, last) => bail!("the files lack events {first} to {last}"),
        Found::Events(events) => {
            let mut items = events.iter().filter_map(|event| event.change.item());
            ensure!(
                !items.any(|it| world.model.erased.contains(&it)),
                "what was erased is in a file"
            );
            Ok(())
        }
    })
}

#[test]
fn nothing_acknowledged_is_lost_and_nothing_is_doubled() {
    let seeds = std::env::var("CAIRN_SEEDS").map_or(USUAL_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("CAIRN_SEEDS is a range, such as 0..500");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut strikes, is_many) = (Strikes::new(), seeds.clone().count() >= USUAL_SEEDS.count());
    let failure =
        |seed| Some(format!("seed {seed}: {:#}", run(World::new(seed), &mut strikes).err()?));
    let failures = Vec::from_iter(seeds.filter_map(failure).take(10));
    strikes
        .iter()
        .for_each(|((during, fault), count)| println!("{count:7} × {fault:?} during {during}"));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(!is_many || strikes.len() == 6 * 4, "some fault has never struck during some work");
}

#[test]
fn a_planted_fault_is_found() {
    let finds = |symptom: &str, plant: fn(&mut World)| {
        USUAL_SEEDS.map(World::new).any(|mut world| {
            plant(&mut world);
            run(world, &mut Strikes::new())
                .is_err_and(|error| error.to_string().starts_with(symptom))
        })
    };
    assert!(finds("lost", |world| world.disk.0.lock().ignores_syncs = true));
    assert!(finds("doubled", |world| world.hides_repeats = true));
}

/// Seeds reach its last steps too seldom, so a fault strikes at each in turn.
#[test]
fn a_mending_that_fails_anywhere_doubles_nothing() {
    let has_struck = |step: &u32| {
        let mut world = World::new(0);
        world.restart().unwrap();
        for _ in 0..3 {
            world.publish(0);
            world.deliver(0, true);
            world.shared().history.freeze();
        }
        let chore = |world: &World, task| Chore::begin(task, &world.shared()).run(&|| Ok(()));
        world.disk.0.lock().planned = Some((Fault::Error, *step));
        chore(&world, Task::Mend);
        let has_struck = world.disk.0.lock().planned.take().is_none();
        assert!(chore(&world, Task::Checkpoint));
        world.check(false).unwrap();
        finish(&mut world).unwrap();
        has_struck
    };
    assert!((0..).take_while(has_struck).count() > 10);
}
