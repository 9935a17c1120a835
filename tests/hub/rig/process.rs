use std::fs::{self, File};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// Only ever runs out in a test that is failing, so it is long enough for a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn until_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn until(what: &str, mut probe: impl FnMut() -> bool) {
    until_some(what, || probe().then_some(()));
}

/// From below the range that the system hands out, and never twice, so that a port stays free
/// while its server is being restarted.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next = || {
        12_000 + (std::process::id() % 20 * 1_000 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000
    };
    let mut ports = std::iter::repeat_with(|| u16::try_from(next()).unwrap());
    // Probing by listening is not safe: a child that another test is starting inherits the socket.
    ports.find(|port| TcpStream::connect(("127.0.0.1", *port)).is_err()).unwrap()
}

pub fn program(name: &str) -> Command {
    installed(name).unwrap_or_else(|| panic!("{name} is not installed; tests/run installs it"))
}

pub fn installed(name: &str) -> Option<Command> {
    let path = std::env::var("PATH").unwrap() + ":/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin";
    let mut paths = std::env::split_paths(&path).map(|folder| folder.join(name));
    paths.find(|path| path.is_file()).map(Command::new)
}

/// A child process that listens on a port.
pub struct Server {
    pub command: Command,
    pub port: u16,
    log: PathBuf,
    child: Option<Child>,
}

impl Server {
    pub fn new(command: Command, port: u16, log: PathBuf) -> Server {
        Server { command, port, log, child: None }
    }

    pub fn start(&mut self) {
        let log = || File::options().create(true).append(true).open(&self.log).unwrap();
        let child = self.command.stdin(Stdio::null()).stdout(log()).stderr(log()).spawn().unwrap();
        let (child, log, port) = (self.child.insert(child), &self.log, self.port);
        // It looks often, as benchmarks time this.
        let is_listening = |_| {
            sleep(Duration::from_millis(1));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        };
        until("a server to listen", || {
            let has_exited = child.try_wait().unwrap().is_some();
            assert!(!has_exited, "it exited: {}", fs::read_to_string(log).unwrap());
            (0..100).any(is_listening)
        });
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn stop(&mut self) -> ExitStatus {
        let mut child = self.child.take().unwrap();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        child.wait().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some()
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log());
        }
    }
}
