//! Cairn is an event-sourced integration hub: MQTT, NATS, polled APIs and webhooks go into one
//! log and one entity graph. Its interfaces are the `cairn` program, its connector files and its
//! HTTP API; this library only starts the program.
//!
//! Each module imports only from those below it in this list: `cli`, `demo`, `web`, `api`, `hub`,
//! `cluster`, `memory`, `rules`, `connector`, `template`, `space`, `store`, `graph`, `model`.

mod api;
mod cli;
mod cluster;
mod connector;
mod demo;
#[cfg(test)]
mod fuzz;
mod graph;
mod hub;
mod memory;
mod model;
mod rules;
mod space;
mod store;
mod template;
mod web;

pub use cli::main;
