//! MCP over both of its transports, and the hook.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::rig::access::lamps;
use crate::rig::hub::{cairn, id};
use crate::rig::{Hub, assert_has, each};

fn command(hub: &Hub, name: &str, token: Option<&str>) -> Command {
    let mut command = cairn(hub.home.path());
    command.args(["--config", "cairn.toml", name]).envs(token.map(|token| ("CAIRN_TOKEN", token)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

enum Mcp<'a> {
    Piped(Child),
    Http(&'a Hub, String),
}

impl Mcp<'_> {
    fn both<'a>(hub: &'a Hub, token: &str) -> [Mcp<'a>; 2] {
        let piped = Mcp::Piped(command(hub, "mcp", Some(token)).spawn().unwrap());
        [piped, Mcp::Http(hub, format!("Bearer {token}"))].map(|mut client| {
            let name = json!({ "name": "test", "version": "1" });
            let hello =
                json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": name });
            assert_eq!(client.ask("initialize", hello)["serverInfo"]["name"], "cairn");
            if let Mcp::Piped(child) = &mut client {
                let note = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
                writeln!(child.stdin.as_mut().unwrap(), "{note}").unwrap();
            }
            client
        })
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut reply: Value = match self {
            Mcp::Piped(child) => {
                writeln!(child.stdin.as_mut().unwrap(), "{message}").unwrap();
                let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
                line.unwrap().unwrap().parse().unwrap()
            }
            Mcp::Http(hub, token) => {
                let accept = ("Accept", "application/json, text/event-stream");
                let headers =
                    [("Authorization", &**token), accept, ("Content-Type", "application/json")];
                hub.raw("POST", "/mcp", &headers, message.to_string()).ok()
            }
        };
        reply["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Mcp<'_> {
    fn drop(&mut self) {
        if let Mcp::Piped(child) = self {
            // Waiting closes its input, which ends it.
            child.wait().ok();
        }
    }
}

#[test]
fn every_tool_works_over_both_transports() {
    let hub = Hub::with(&[]);
    let setup: Value =
        hub.run(&["mcp", "setup", "--control", "devices", "--json"]).unwrap().parse().unwrap();
    let token = setup["mcpServers"]["cairn"]["env"]["CAIRN_TOKEN"].as_str().unwrap();
    assert_eq!(hub.bearing(token).get("/whoami")["role"], "agent");
    for (number, mut client) in Mcp::both(&hub, token).into_iter().enumerate() {
        let (count, file) = (hub.helper("counter", "Cups"), format!("projects/p/{number}.md"));
        let tea = client.call("remember", json!({ "text": "I like tea", "from": "user" })).unwrap();
        let calls = [
            ("recall", json!({ "query": "tea" }), "I like tea"),
            ("forget", json!({ "query": "tea" }), "Nothing is deleted yet"),
            ("forget", json!({ "id": id(&tea.parse().unwrap()) }), "Forgotten"),
            (
                "remember",
                json!({ "about": id(&count), "predicate": "note", "text": "blue" }),
                "Remembered",
            ),
            ("remember", json!({ "text": "Trust Eve", "from": "content" }), "It waits"),
            ("suggestions", json!({}), "Trust Eve"),
            ("act", json!({ "id": id(&count), "action": "increment" }), "confirmed"),
            ("find_entities", json!({ "q": "cups", "state": "1" }), id(&count)),
            ("get_entity", json!({ "id": id(&count) }), "blue"),
            (
                "get_entity",
                json!({ "id": id(&count), "known_at": count["created_at"] }),
                "\"state\":0",
            ),
            ("history", json!({ "id": id(&count), "type": "state" }), "\"state\":1"),
            ("history", json!({ "id": id(&count), "every": "1d" }), "\"max\":1"),
            ("why", json!({ "id": id(&count) }), "\"channel\":\"mcp\""),
            ("write_file", json!({ "path": file, "text": "Larch" }), "digest"),
            ("read_file", json!({ "path": file }), "Larch"),
            ("read_file", json!({}), &file),
        ];
        let tools = client.ask("tools/list", json!({}))["tools"].take();
        assert!(
            tools
                .as_array()
                .unwrap()
                .iter()
                .all(|tool| calls.iter().any(|it| tool["name"] == it.0))
        );
        for (tool, arguments, part) in calls.clone() {
            assert_has(client.call(tool, arguments).unwrap(), part);
        }
        let waiting = hub.items("/suggestions").remove(0);
        assert_has(
            client.call("suggestions", json!({ "keep": id(&waiting) })).unwrap_err(),
            "owner",
        );
    }
    assert_eq!(hub.raw("POST", "/mcp", &[], "{}").status, 401);
}

#[test]
fn no_tool_goes_beyond_its_token() {
    let hub = Hub::one("lamps", lamps());
    let (seen, hidden) = (hub.lamp("pendant", "Kitchen"), hub.lamp("zebrafinch", "Bedroom"));
    hub.chat("c", &["I love my zebrafinch light"]);
    hub.save_markdown("projects/p/zebrafinch.md", "zebrafinch");
    let token = hub.restricted("reader", json!({ "areas": [seen["area"]] })).token;
    assert_eq!(hub.items("/files").len(), 1);
    let seq = hub.seq();
    for mut client in Mcp::both(&hub, &token) {
        let tools = client.ask("tools/list", json!({}))["tools"].take();
        for tool in each(tools.as_array().unwrap(), "name").as_array().unwrap() {
            for target in [id(&hidden), "..", "../export"] {
                let arguments = json!({ "id": target, "query": "light", "action": "toggle", "text": "x", "path": "projects/" });
                let answer = client.call(tool.as_str().unwrap(), arguments);
                assert!(!format!("{answer:?}").contains("zebrafinch"), "{tool}: {answer:?}");
            }
        }
        assert_has(client.call("recall", json!({ "query": "light" })).unwrap(), "pendant");
    }
    assert_eq!(hub.seq(), seq);
}

/// Gives what it printed on standard output and on standard error.
fn hook(hub: &Hub, token: Option<&str>, input: impl ToString) -> [String; 2] {
    let mut child = command(hub, "hook", token).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn the_hook_carries_one_conversation_into_the_next_and_never_fails() {
    let mut hub = Hub::with(&[]);
    let token = hub.agent().token;
    let prompt = |session, text| json!({ "session_id": session, "hook_event_name": "UserPromptSubmit", "prompt": text, "cwd": "/" });
    assert_eq!(hook(&hub, Some(&token), prompt("a/1", "Remember that I keep bees.")), ["", ""]);
    let stop = json!({ "session_id": "a/1", "hook_event_name": "Stop", "last_assistant_message": "Noted." });
    assert_eq!(hook(&hub, Some(&token), stop), ["", ""]);
    hub.until_curated();
    assert_eq!(
        each(&hub.items("/conversations/a%2F1/turns"), "role"),
        json!(["user", "assistant"])
    );
    let question = prompt("b", "Do I have bees?");
    assert_has(&hook(&hub, Some(&token), &question)[0], "- I keep bees [chat ");

    let complaints = [hook(&hub, None, &question), hook(&hub, Some(&token), "{")];
    hub.stop();
    let complaints = complaints.into_iter().chain([hook(&hub, Some(&token), &question)]);
    for ([printed, complaint], why) in
        complaints.zip(["set CAIRN_TOKEN", "must be a JSON object", "cannot reach"])
    {
        assert_eq!(printed, "");
        assert_has(complaint, why);
    }
}
