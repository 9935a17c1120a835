//! The demo's task API: a short list in two pages, in which a task comes and goes.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use axum::extract::Query;
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::space::clock;

const TASKS: [(&str, &str); 5] = [
    ("Bleed the radiators", "Alice"),
    ("Descale the kettle", "Ravi"),
    ("Book the boiler service", "Alice"),
    ("Water the plants", "Ravi"),
    ("Put the bins out", "Ravi"),
];

const PAGE_SIZE: usize = 3;

#[derive(Deserialize)]
struct Paging {
    #[serde(default)]
    start: usize,
}

pub async fn serve() -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, Router::new().route("/tasks", get(page))).into_future());
    Ok(address)
}

async fn page(Query(Paging { start }): Query<Paging>) -> Json<Value> {
    let minute = clock::now().utc().timestamp() / 60;
    let listed = if minute % 4 == 3 { &TASKS[..TASKS.len() - 1] } else { &TASKS };
    let task = |(id, (title, owner)): (i64, &(&str, &str))| {
        let status = if (minute + id) % 3 == 0 { "done" } else { "open" };
        let assignee =
            json!({ "name": owner, "email": format!("{}@example.com", owner.to_lowercase()) });
        json!({ "id": id, "title": title, "status": status, "assignee": assignee })
    };
    let tasks: Vec<Value> = (1..).zip(listed).skip(start).take(PAGE_SIZE).map(task).collect();
    let next = start.checked_add(PAGE_SIZE).filter(|next| *next < listed.len());
    Json(json!({ "tasks": tasks, "next": next.map(|next| format!("/tasks?start={next}")) }))
}
