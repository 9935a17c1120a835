//! Readings for 1,000 sensors through Mosquitto at QoS 1: first to a bare rumqttc subscriber that
//! only counts them, then to Cairn. It reads `/proc`, so it runs on Linux.
//!
//! `cargo bench --bench ingest [-- CHANGES]`. It fails if Cairn misses one of its targets.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use load::{Load, WAVE, cpu_micros, memory_mib};
use rig::{Hub, Mosquitto};
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::{AsyncClient, Event, Incoming, MqttOptions};

const SENSORS: u64 = 1_000;

const CPU_RATIO_MAX: f64 = 3.0;
const IDLE_MIB_MAX: f64 = 40.0;

/// The allocator's holdings wander by about this much from one reading to the next.
const GROWTH_MIB_MAX: f64 = 2.0;

const MAPPING: &str = r#"
[[entity]]
key = "{{ topic_parts[1] }}"
kind = "sensor"
name = "Temperature {{ topic_parts[1] }}"
state = "{{ value_json.temperature }}"
type = "number"
unit = "°C"
attributes = { battery = "{{ value_json.battery }}" }
area = "Bench"
device = { key = "{{ topic_parts[1] }}", name = "Probe {{ topic_parts[1] }}" }
"#;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    if let [role, port] = &arguments[..]
        && role == "--count"
    {
        count_messages(port.parse().unwrap());
    }
    let changes = load::changes(10_000_000);
    let ((bare, bare_rate), cairn) = (measure_bare(changes), measure_cairn(changes));
    // Caches and receipts fill up over the first million changes, so growth counts from there.
    let warm = usize::try_from(10_000_000_u64.div_ceil(changes).min(10) - 1).unwrap();
    let (ratio, growth) = (cairn.cpu / bare, cairn.resident[9] - cairn.resident[warm]);
    println!("{changes} changes over {SENSORS} sensors");
    println!(
        "CPU for each change: bare subscriber {bare:.2} µs, Cairn {:.2} µs, ratio {ratio:.2}",
        cairn.cpu
    );
    println!("Changes a second: bare subscriber {bare_rate:.0}, Cairn {:.0}", cairn.rate);
    println!(
        "Resident when idle: {:.1} MiB before, {:.1} MiB after a restart at the end",
        cairn.idle, cairn.restarted
    );
    println!(
        "Resident at rest after each tenth: {:.1?} MiB; peak {:.1} MiB",
        cairn.resident, cairn.peak
    );
    println!("Disk for each change: {:.1} bytes", cairn.disk);
    let idle = cairn.resident.iter().fold(cairn.idle, |a, b| a.max(*b));
    let misses = [
        (ratio > CPU_RATIO_MAX, "CPU"),
        (idle > IDLE_MIB_MAX, "idle memory"),
        (growth > GROWTH_MIB_MAX, "memory growth"),
    ];
    let misses: Vec<_> =
        misses.into_iter().filter_map(|(missed, target)| missed.then_some(target)).collect();
    println!(
        "Targets missed: {}",
        if misses.is_empty() { "none".into() } else { misses.join(", ") }
    );
    if misses.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Gives the bare subscriber's CPU microseconds for each message, and its messages a second.
fn measure_bare(changes: u64) -> (f64, f64) {
    let broker = Mosquitto::start();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut child = command
        .args(["--count", &broker.server.port.to_string()])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut counts = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(|line| line.unwrap().parse::<u64>().unwrap());
    let (mut counted, before) = (counts.next().unwrap(), cpu_micros(child.id()));
    let started = Instant::now();
    Load::new(&broker, SENSORS).send(changes, |wanted| {
        while counted < wanted {
            counted = counts.next().unwrap();
        }
    });
    let spent = cpu_micros(child.id()) - before;
    child.kill().unwrap();
    child.wait().unwrap();
    (spent / changes as f64, changes as f64 / started.elapsed().as_secs_f64())
}

/// The bare subscriber, in a process of its own. It prints its count after each wave.
fn count_messages(port: u16) -> ! {
    let mut options = MqttOptions::new("counter", "127.0.0.1", port);
    options.set_receive_maximum(Some(16_384));
    let (client, mut connection) = AsyncClient::new(options, 16);
    client.try_subscribe("bench/+", QoS::AtLeastOnce).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut count = 0_u64;
        loop {
            match connection.poll().await.unwrap() {
                Event::Incoming(Incoming::Publish(_)) => count += 1,
                Event::Incoming(Incoming::SubAck(_)) => {}
                _ => continue,
            }
            if count.is_multiple_of(WAVE) {
                println!("{count}");
            }
        }
    })
}

struct Figures {
    cpu: f64,
    rate: f64,
    idle: f64,
    resident: Vec<f64>,
    peak: f64,
    restarted: f64,
    disk: f64,
}

fn measure_cairn(changes: u64) -> Figures {
    let broker = Mosquitto::start();
    let (mut hub, mut load) = (
        Hub::prepare("", &[("bench", broker.input(&["bench/+"]) + MAPPING)]),
        Load::new(&broker, SENSORS),
    );
    hub.start();
    load.report(0..SENSORS);
    hub.until_received("bench", SENSORS);
    let (process, idle) = (hub.server.id(), resident_at_rest(&hub));

    let (before, mut busy, mut resident) = (cpu_micros(process), Duration::ZERO, Vec::new());
    for tenth in 0..10 {
        let (started, base) = (Instant::now(), SENSORS + tenth * changes / 10);
        load.send(changes / 10, |wanted| hub.until_received("bench", base + wanted));
        busy += started.elapsed();
        resident.push(resident_at_rest(&hub));
    }
    let (cpu, peak) =
        ((cpu_micros(process) - before) / changes as f64, memory_mib(process, "VmHWM:"));

    hub.crash_and_restart();
    let restarted = resident_at_rest(&hub);
    for sensor in [7, 500, 999] {
        assert_eq!(
            hub.history(&hub.entity(&sensor.to_string()), "state").len(),
            load.sent[sensor],
            "history is incomplete"
        );
    }
    let (rate, disk) = (
        changes as f64 / busy.as_secs_f64(),
        disk_bytes(&hub.path("data")) as f64 / changes as f64,
    );
    Figures { cpu, rate, idle, resident, peak, restarted, disk }
}

fn resident_at_rest(hub: &Hub) -> f64 {
    std::thread::sleep(Duration::from_secs(2));
    memory_mib(hub.server.id(), "VmRSS:")
}

fn disk_bytes(path: &Path) -> u64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| disk_bytes(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().blocks() * 512,
    }
}
