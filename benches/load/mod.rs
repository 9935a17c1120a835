//! What the benchmarks share: the readings that they send, and what they read of a process.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use chrono::{DateTime, SecondsFormat, Utc};

use crate::rig::{Mosquitto, Publisher};

pub const WAVE: u64 = 10_000;

/// The publisher stays at most this far ahead of the subscriber.
const BACKLOG: u64 = 3 * WAVE;

/// How many changes the command line asks for.
pub fn changes(default: u64) -> u64 {
    let given = std::env::args().skip(1).find(|argument| argument != "--bench");
    let changes = given.map_or(default, |it| it.parse().expect("CHANGES is a number"));
    let unit = 10 * WAVE;
    assert!(changes > 0 && changes.is_multiple_of(unit), "CHANGES is a multiple of {unit}");
    changes
}

/// Sensors picked at random, each on a random walk, so that every reading is a change.
pub struct Load {
    client: Publisher,
    dice: u64,
    levels: Vec<i64>,
    pub sent: Vec<usize>,
    /// Only every so many of the sensors are picked.
    pub stride: u64,
}

impl Load {
    pub fn new(broker: &Mosquitto, sensors: u64) -> Load {
        Load {
            client: broker.client(),
            dice: 1,
            levels: vec![2_000; sensors as usize],
            sent: vec![0; sensors as usize],
            stride: 1,
        }
    }

    fn roll(&mut self, sides: u64) -> u64 {
        self.dice = xxhash_rust::xxh3::xxh3_64(&self.dice.to_le_bytes());
        self.dice % sides
    }

    fn reading(&mut self, sensor: u64) -> (String, String) {
        let step = (1 + self.roll(30) as i64) * if self.roll(2) == 0 { 1 } else { -1 };
        self.levels[sensor as usize] += step;
        self.sent[sensor as usize] += 1;
        let (quality, level) = (self.roll(255), self.levels[sensor as usize] as f64 / 100.0);
        (
            format!("bench/{sensor}"),
            format!(r#"{{"battery":97,"linkquality":{quality},"temperature":{level:.2}}}"#),
        )
    }

    /// One reading from each of these.
    pub fn report(&mut self, sensors: Range<u64>) {
        let readings: Vec<_> = sensors.map(|sensor| self.reading(sensor)).collect();
        self.client.publish_all(readings);
    }

    /// Returns when all have arrived. `wait_for` is given a count of these changes to wait for.
    pub fn send(&mut self, changes: u64, mut wait_for: impl FnMut(u64)) {
        for sent in (0..changes).step_by(WAVE as usize) {
            let pick = |_| {
                let sensor = self.roll(self.levels.len() as u64 / self.stride) * self.stride;
                self.reading(sensor)
            };
            let wave: Vec<_> = (0..WAVE).map(pick).collect();
            wait_for(sent.saturating_sub(BACKLOG));
            self.client.publish_all(wave);
        }
        wait_for(changes);
    }
}

pub fn memory_mib(process: u32, field: &str) -> f64 {
    proc_field(process, "status", field) / 1_024.0
}

pub fn proc_field(process: u32, file: &str, field: &str) -> f64 {
    let lines = std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap();
    let found = lines.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    found.unwrap().parse().unwrap()
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut all = Vec::from_iter(figures);
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

pub fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    std::hint::black_box(work());
    began.elapsed().as_secs_f64() * 1e3
}

/// A time so long before the benchmark began, or else before now if that is zero.
pub fn rfc3339(ago: Duration) -> String {
    static BEGAN: LazyLock<DateTime<Utc>> = LazyLock::new(Utc::now);
    let time = if ago.is_zero() { Utc::now() } else { *BEGAN - ago };
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

/// User and system time, of all threads.
pub fn cpu_micros(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let ticks = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    ticks.map(|it| it.parse::<f64>().unwrap()).sum::<f64>() * 1e6
        / rustix::param::clock_ticks_per_second() as f64
}
