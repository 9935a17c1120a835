use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;
use tempfile::TempDir;

use super::Publisher;
use super::process::{Server, free_port, program};

pub struct Mosquitto {
    pub server: Server,
    _folder: TempDir,
}

impl Mosquitto {
    pub fn start() -> Mosquitto {
        Mosquitto::with("")
    }

    /// `more` can add a second listener. The first is always open to all.
    pub fn with(more: &str) -> Mosquitto {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        // Started as root, it would otherwise change to a user who cannot read the test's files.
        let general =
            "user root\nper_listener_settings true\nmax_queued_messages 0\nset_tcp_nodelay true";
        let settings =
            format!("{general}\nlistener {port} 127.0.0.1\nallow_anonymous true\n{more}\n");
        std::fs::write(folder.path().join("mosquitto.conf"), settings).unwrap();
        let mut command = program("mosquitto");
        command.args(["-c", "mosquitto.conf"]).current_dir(&folder);
        let mut server = Server::new(command, port, folder.path().join("mosquitto.log"));
        server.start();
        Mosquitto { server, _folder: folder }
    }

    pub fn client(&self) -> Publisher {
        Publisher::connect(self.server.port)
    }

    pub fn input(&self, topics: &[&str]) -> String {
        mqtt_input(self.server.port, topics)
    }
}

pub fn mqtt_input(port: u16, topics: &[&str]) -> String {
    format!("[mqtt]\nurl = \"mqtt://127.0.0.1:{port}\"\ntopics = {topics:?}\n")
}

pub struct Nats {
    pub server: Server,
    pub folder: TempDir,
}

impl Nats {
    pub fn start(settings: &str) -> Nats {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        std::fs::write(
            folder.path().join("nats.conf"),
            format!("listen: \"127.0.0.1:{port}\"\n{settings}\n"),
        )
        .unwrap();
        let mut command = program("nats-server");
        command.args(["-c", "nats.conf"]).current_dir(&folder);
        let mut server = Server::new(command, port, folder.path().join("nats.log"));
        server.start();
        Nats { server, folder }
    }

    pub fn with_jetstream() -> Nats {
        Nats::start("jetstream { store_dir: \"store\" }")
    }

    pub fn input(&self, more: &str) -> String {
        format!("[nats]\nurl = \"nats://127.0.0.1:{}\"\n{more}\n", self.server.port)
    }

    /// Returns once the server has the message.
    pub fn publish(&self, subject: &str, payload: &str) {
        self.publish_all([(subject.into(), payload)]);
    }

    pub fn publish_all<'a>(&self, messages: impl IntoIterator<Item = (String, &'a str)>) {
        let line = |(subject, payload): (String, &str)| {
            format!("PUB {subject} {}\r\n{payload}\r\n", payload.len())
        };
        self.exchange(&(messages.into_iter().map(line).collect::<String>() + "PING\r\n"), "PONG");
    }

    /// Publishes to JetStream or its API, and gives the answer.
    pub fn request(&self, subject: &str, payload: &str) -> Value {
        let lines = format!(
            "SUB _INBOX.test 1\r\nPUB {subject} _INBOX.test {}\r\n{payload}\r\n",
            payload.len()
        );
        let answer: Value = serde_json::from_str(&self.exchange(&lines, "{")).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer
    }

    /// Gives the messages as `subject payload`, each when it is asked for.
    pub fn subscribe(&self, subject: &str) -> impl Iterator<Item = String> + use<> {
        let mut lines = self.send(&format!("SUB {subject} 1\r\nPING\r\n"));
        lines.find(|line| line == "PONG");
        std::iter::from_fn(move || {
            let head = lines.find(|line| line.starts_with("MSG "))?;
            Some(format!("{} {}", head.split(' ').nth(1)?, lines.next()?))
        })
    }

    fn exchange(&self, lines: &str, awaited: &str) -> String {
        self.send(lines).find(|line| line.starts_with(awaited)).unwrap()
    }

    fn send(&self, lines: &str) -> impl Iterator<Item = String> + use<> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.server.port)).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
        stream.write_all(format!("CONNECT {{\"verbose\":false}}\r\n{lines}").as_bytes()).unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    }
}
