//! Three NATS servers with JetStream, and hubs that share them.

use serde_json::{Value, json};

use super::hub::{Reply, request};
use super::process::{free_port, until_some};
use super::{Hub, Nats, SECRET};

pub struct Cluster {
    pub servers: Vec<Nats>,
}

impl Cluster {
    pub fn start() -> Cluster {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("nats://127.0.0.1:{port}"));
        let start = |(number, port): (usize, u16)| {
            let cluster =
                format!("cluster {{ name: c, listen: \"127.0.0.1:{port}\", routes: {routes:?} }}");
            Nats::start(&format!(
                "server_name: n{number}\njetstream {{ store_dir: store }}\n{cluster}"
            ))
        };
        Cluster { servers: ports.into_iter().enumerate().map(start).collect() }
    }

    pub fn settings(&self, node: &str) -> String {
        let urls = self.servers.iter().map(|it| format!("nats://127.0.0.1:{}", it.server.port));
        format!("[cluster]\nnats = '{}'\nnode = '{node}'\n", Vec::from_iter(urls).join(","))
    }

    /// Returns once it leads the default space or follows a leader.
    pub fn node(&self, name: &str, connectors: &[(&str, String)]) -> Hub {
        let mut hub = Hub::prepare(&self.settings(name), connectors);
        hub.launch();
        hub.leader();
        hub
    }

    /// Those of logs, as JetStream describes them.
    pub fn streams(&self) -> Vec<Value> {
        let server = self.servers.iter().find(|it| it.server.is_running()).unwrap();
        let mut all =
            server.request("$JS.API.STREAM.LIST", "")["streams"].as_array().unwrap().clone();
        all.retain(|stream| stream["config"]["name"] != "KV_cairn");
        all
    }

    /// The server that leads the stream of the only space.
    pub fn stream_leader(&mut self) -> &mut Nats {
        let name = self.streams()[0]["cluster"]["leader"].as_str().unwrap().to_owned();
        &mut self.servers[name[1..].parse::<usize>().unwrap()]
    }
}

/// The first of these that leads the default space, once one does.
#[track_caller]
pub fn leader_among(hubs: &[Hub]) -> usize {
    let leads = |hub: &Hub| hub.server.is_running() && hub.get("/status")["role"] == "leader";
    until_some("a leader", || hubs.iter().position(leads))
}

impl Hub {
    /// The name of the default space's, once this node knows one and has no trouble.
    #[track_caller]
    pub fn leader(&self) -> String {
        let known = |status: Value| {
            status["leader"].as_str().filter(|_| status["error"].is_null()).map(String::from)
        };
        until_some("a leader", || known(self.get("/status")["cluster"].take()))
    }

    /// As a sender does that tries again after a 503.
    #[track_caller]
    pub fn insist(&self, method: &str, path: &str, body: Value) -> Value {
        until_some(path, || Some(self.call(method, path, &body)).filter(|it| it.status != 503)).ok()
    }

    pub fn deliver(&self, number: u64) {
        until_some("a delivery", || {
            deliver_to(&self.url("/hooks/in"), number).filter(|it| it.status == 200)
        });
    }
}

/// A webhook whose delivery id is its value. None if no hub answered.
pub fn deliver_to(url: &str, number: u64) -> Option<Reply> {
    let headers = [
        ("Authorization", &*format!("Bearer {SECRET}")),
        ("Idempotency-Key", &*number.to_string()),
    ];
    request("POST", url, &headers, json!({ "id": "n", "v": number }).to_string().as_bytes()).ok()
}
