use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tiny_http::{Header, Response, Server};

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
    pub body: String,
    pub at: Instant,
}

impl Asked {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    body: String,
    headers: Vec<Header>,
}

impl Answer {
    pub fn ok(body: impl ToString) -> Answer {
        Answer { status: 200, body: body.to_string(), headers: Vec::new() }
    }

    pub fn status(status: u16) -> Answer {
        Answer { status, ..Answer::ok("") }
    }

    pub fn with(mut self, name: &str, value: &str) -> Answer {
        self.headers.push(Header::from_bytes(name, value).unwrap());
        self
    }
}

type Script = Box<dyn FnMut(&Asked) -> Answer + Send>;

/// An HTTP server that answers by a script and remembers what it was asked.
pub struct Web {
    pub url: String,
    server: Arc<Server>,
    script: Arc<Mutex<Script>>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Web {
    pub fn serve(script: impl FnMut(&Asked) -> Answer + Send + 'static) -> Web {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let script: Arc<Mutex<Script>> = Arc::new(Mutex::new(Box::new(script)));
        let web = Web {
            url: format!("http://{}", server.server_addr()),
            server,
            script,
            asked: Arc::default(),
        };
        let (server, script, history) = (web.server.clone(), web.script.clone(), web.asked.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let asked = read(&mut request);
                history.lock().push(asked.clone());
                let Answer { status, body, headers } = script.lock()(&asked);
                let response = Response::from_string(body).with_status_code(status);
                request.respond(headers.into_iter().fold(response, Response::with_header)).ok();
            }
        });
        web
    }

    pub fn always(answer: Answer) -> Web {
        Web::serve(move |_| answer.clone())
    }

    pub fn now_serve(&self, script: impl FnMut(&Asked) -> Answer + Send + 'static) {
        *self.script.lock() = Box::new(script);
    }

    pub fn now_always(&self, answer: Answer) {
        self.now_serve(move |_| answer.clone());
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().clone()
    }

    /// A `[poll]` that runs at start, and after that only by Sync now.
    pub fn input(&self, path: &str, more: &str) -> String {
        format!("[poll]\nurl = \"{}{path}\"\nevery = \"1h\"\n{more}\n", self.url)
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn read(request: &mut tiny_http::Request) -> Asked {
    let url = url::Url::parse(&format!("http://test{}", request.url())).unwrap();
    let header =
        |header: &Header| (header.field.to_string().to_lowercase(), header.value.to_string());
    Asked {
        method: request.method().to_string(),
        path: url.path().into(),
        query: url.query_pairs().into_owned().collect(),
        headers: request.headers().iter().map(header).collect(),
        body: std::io::read_to_string(request.as_reader()).unwrap(),
        at: Instant::now(),
    }
}
