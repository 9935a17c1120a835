//! The status as OpenMetrics text, for Prometheus. The figures are gathered anew for each request.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::caller::Caller;
use super::{Problem, SpacesState};
use crate::hub::{ConnectorStatus, Hub};
use crate::space::{Room, Scope};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Metrics {
    registry: Registry,
    gauges: BTreeMap<&'static str, Family<Labels, Gauge<f64, AtomicU64>>>,
    counters: BTreeMap<&'static str, Family<Labels, Counter<f64, AtomicU64>>>,
}

/// The hub's owner gets every space's, and another token its own space's.
pub async fn serve(State(spaces): SpacesState, caller: Caller) -> Result<Response, Problem> {
    if !caller.scope().is_whole() {
        return Err(Problem::not_found("this needs a token with full access"));
    }
    let (own, is_hub_owner) = (caller.hub.clone(), caller.pass.is_hub_owner);
    let text = caller.read(move |_| {
        let (mut metrics, mut text) = (Metrics::default(), String::new());
        for (name, slot) in spaces.slots().into_iter().filter(|it| is_hub_owner || it.0 == own.name)
        {
            let labels = vec![("space", name)];
            metrics.gauge(
                "cairn_space_up",
                "Whether it could be opened",
                &labels,
                slot.is_ok().into(),
            );
            slot.iter().try_for_each(|hub| metrics.add_space(hub, &labels))?;
        }
        if own.is_default() {
            metrics.add_process();
        }
        prometheus_client::encoding::text::encode(&mut text, &metrics.registry)?;
        Ok(text)
    });
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text.await?).into_response())
}

impl Metrics {
    fn add_space(&mut self, hub: &Hub, labels: &Labels) -> anyhow::Result<()> {
        let (status, reader) = (hub.status(&Scope::everything()), hub.read(&Scope::everything()));
        let Room { log, views, search, free, .. } = reader.room()?;
        self.counter("cairn_events", "The last durable event", labels, status.seq);
        self.counter(
            "cairn_commits",
            "Commits, each of which syncs the disk",
            labels,
            reader.commits(),
        );
        let gauges = [
            ("cairn_space_led", "Whether this node writes it", (status.role == "leader").into()),
            ("cairn_entities", "Entities of any status", reader.entity_count() as u64),
            (
                "cairn_storage_failing",
                "Whether changes cannot be stored",
                status.storage_error.is_some().into(),
            ),
            (
                "cairn_log_damaged",
                "Whether a read has met damage in the log",
                status.log_damage.is_some().into(),
            ),
            (
                "cairn_retention_failing",
                "Whether the last thinning failed",
                status.retention_error.is_some().into(),
            ),
            ("cairn_disk_free_bytes", "What is left of the disk", free),
            (
                "cairn_erasures_pending",
                "Erasures that are not yet off the disk",
                status.erasing as u64,
            ),
            ("cairn_index_pending", "Items that are not yet indexed", status.index.pending),
            (
                "cairn_curator_pending",
                "Turns that the curator has yet to see",
                status.curator.pending as u64,
            ),
            ("cairn_rules_broken", "Rule files with a fault", status.rule_errors.len() as u64),
        ];
        gauges.into_iter().for_each(|(name, help, value)| self.gauge(name, help, labels, value));
        for (part, bytes) in [("log", log), ("views", views), ("search", search)] {
            self.gauge(
                "cairn_disk_used_bytes",
                "What its files take",
                &with(labels, "part", part),
                bytes,
            );
        }
        for connector in &status.connectors {
            self.add_connector(connector, &with(labels, "connector", &connector.name));
        }
        Ok(())
    }

    fn add_connector(&mut self, it: &ConnectorStatus, labels: &Labels) {
        self.gauge("cairn_connector_up", "Whether it is connected", labels, it.connected.into());
        self.gauge("cairn_connector_entities", "Its active entities", labels, it.entities as u64);
        self.counter(
            "cairn_connector_received",
            "Messages, webhooks and polls",
            labels,
            it.received,
        );
        self.counter("cairn_connector_rejected", "Its rejects", labels, it.rejected);
        for forward in &it.forwards {
            let labels = &with(labels, "forward", &forward.name);
            self.gauge(
                "cairn_forward_up",
                "Whether it gets through",
                labels,
                forward.connected.into(),
            );
            self.gauge("cairn_forward_lag_events", "How far behind it is", labels, forward.lag);
            self.counter("cairn_forward_sent", "Changes that were taken", labels, forward.sent);
        }
    }

    /// Only Linux tells.
    fn add_process(&mut self) -> Option<()> {
        let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
        let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
        let field = |at: usize| fields.get(at)?.parse::<u64>().ok();
        let seconds =
            (field(11)? + field(12)?) as f64 / rustix::param::clock_ticks_per_second() as f64;
        let bytes = field(21)? * rustix::param::page_size() as u64;
        let (cpu, resident) =
            (Counter::<f64, AtomicU64>::default(), Gauge::<f64, AtomicU64>::default());
        cpu.inc_by(seconds);
        resident.set(bytes as f64);
        self.registry.register("process_cpu_seconds", "User and system time", cpu);
        self.registry.register("process_resident_memory_bytes", "Resident memory", resident);
        Some(())
    }

    fn gauge(&mut self, name: &'static str, help: &str, labels: &Labels, value: u64) {
        let family =
            self.gauges.entry(name).or_insert_with(|| registered(&mut self.registry, name, help));
        family.get_or_create(labels).set(value as f64);
    }

    fn counter(&mut self, name: &'static str, help: &str, labels: &Labels, value: u64) {
        let family =
            self.counters.entry(name).or_insert_with(|| registered(&mut self.registry, name, help));
        family.get_or_create(labels).inc_by(value as f64);
    }
}

fn registered<M>(registry: &mut Registry, name: &str, help: &str) -> M
where
    M: prometheus_client::registry::Metric + Clone + Default,
{
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn with(labels: &Labels, name: &'static str, value: &str) -> Labels {
    labels.iter().cloned().chain([(name, value.into())]).collect()
}
