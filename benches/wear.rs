//! What the hub writes to the disk, and how often it syncs it. It reads `/proc` and runs `strace`, so it
//! runs on Linux. The cases run side by side, as they mostly wait.
//!
//! `cargo bench --bench wear`. It fails if a hub that has nothing new writes more than a little.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::process::{ExitCode, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use load::proc_field;
use rig::process::program;
use rig::{Hub, Mosquitto, by_topic};
use rustix::process::{Pid, Signal, kill_process};

const LENGTH: Duration = Duration::from_mins(10);
const SENSORS: u64 = 50;
const QUIET_BYTES_MAX: f64 = 100_000.0;

/// The value of a message, by its number. None sends nothing.
type Reading = fn(u64) -> Option<u64>;

const CASES: [(&str, &str, Reading); 4] = [
    ("Idle", "1s", |_| None),
    ("50 sensors repeat their values every 5 s", "1s", |_| Some(0)),
    ("10 changes a second", "1s", |number| Some(number + 1)),
    ("10 changes a second", "5s", |number| Some(number + 1)),
];

fn main() -> ExitCode {
    let runs =
        CASES.map(|(_, interval, reading)| thread::spawn(move || measure(interval, reading)));
    let figures = runs.map(|run| run.join().unwrap());
    for ((name, interval, _), (bytes, syncs)) in CASES.iter().zip(figures) {
        let a_day = bytes * 86_400.0 / LENGTH.as_secs_f64() / 1e9;
        println!(
            "{name}, commits {interval} apart: {bytes} bytes and {syncs} syncs, or {a_day:.2} GB a day"
        );
    }
    ExitCode::from(u8::from(figures[..2].iter().any(|(bytes, _)| *bytes > QUIET_BYTES_MAX)))
}

/// Gives the bytes that were written, and the number of syncs.
fn measure(interval: &str, reading: Reading) -> (f64, usize) {
    let broker = Mosquitto::start();
    let file = broker.input(&["s/+"]) + &by_topic("");
    let (mut hub, mut client) =
        (Hub::prepare(&format!("commit_interval = '{interval}'"), &[("s", file)]), broker.client());
    hub.start();
    client.publish_all((0..SENSORS).map(|sensor| (format!("s/{sensor}"), "0")));
    hub.until_received("s", SENSORS);
    sleep(Duration::from_secs(5));

    let (process, trace) = (hub.server.id(), hub.path("trace"));
    let mut strace = program("strace");
    strace
        .args(["-f", "-e", "trace=fsync,fdatasync", "-p", &process.to_string(), "-o"])
        .arg(&trace);
    let mut strace = strace.stderr(Stdio::null()).spawn().unwrap();
    let (before, began) = (proc_field(process, "io", "write_bytes:"), Instant::now());
    for number in 0..LENGTH.as_secs() * 10 {
        if let Some(value) = reading(number) {
            client.publish(&format!("s/{}", number % SENSORS), value.to_string());
        }
        sleep(
            (began + Duration::from_millis(100 * (number + 1)))
                .saturating_duration_since(Instant::now()),
        );
    }
    let bytes = proc_field(process, "io", "write_bytes:") - before;
    assert!(strace.try_wait().unwrap().is_none(), "strace could not attach");
    kill_process(Pid::from_child(&strace), Signal::INT).unwrap();
    strace.wait().unwrap();
    (bytes, std::fs::read_to_string(trace).unwrap().matches("sync(").count())
}
