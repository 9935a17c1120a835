//! Clients that hold connections open.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Hub;

/// Each has sent `greeting`, and sends no more.
pub fn idle_connections(port: u16, count: usize, greeting: &str) -> Vec<TcpStream> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit { current: Some(maximum.unwrap_or(8_192).min(8_192)), maximum },
    )
    .unwrap();
    let connect = |_| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream.write_all(greeting.as_bytes()).ok();
        stream
    };
    (0..count).map(connect).collect()
}

/// The events from the first on, of which nothing has been read.
pub fn stalled_stream(hub: &Hub) -> TcpStream {
    let request = format!(
        "GET /api/v1/events/stream?after=0 HTTP/1.0\r\nAuthorization: {}\r\n\r\n",
        hub.authorization()
    );
    idle_connections(hub.server.port, 1, &request).remove(0)
}
