use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::output::{self, table};
use super::{Global, say};
use crate::connector::file::{Sample, Tried};
use crate::connector::mqtt::MqttConfig;
use crate::connector::{Connector, InputKind};
use crate::model::{Json, Part};

#[derive(clap::Args)]
pub struct Args {
    /// A connector's name, or the path of its file
    connector: PathBuf,
    /// The payload itself, or @FILE [default: standard input]
    #[arg(allow_hyphen_values = true)]
    payload: Option<String>,
    /// The MQTT topic or NATS subject that it arrives on, or a webhook's ?query
    #[arg(long, default_value = "", hide_default_value = true)]
    topic: String,
    /// A header that it arrives with
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    /// The input that it arrives on [default: the file's first]
    #[arg(long, value_parser = input_kind())]
    input: Option<InputKind>,
}

fn input_kind() -> impl TypedValueParser<Value = InputKind> {
    let names = PossibleValuesParser::new(["mqtt", "nats", "poll", "webhook"]);
    names.try_map(|name| Json::of(&name).parse::<InputKind>())
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(':')
        .map(|(name, value)| (name.trim().into(), value.trim().into()))
        .ok_or("write it as \"Name: value\"")
}

/// A path as it is, or the file that has this name in the folder.
pub fn file_meant(typed: &Path, folder: &Path) -> PathBuf {
    match typed.extension().is_some_and(|it| it == "toml") || typed.is_file() {
        true => typed.into(),
        false => folder.join(typed).with_added_extension("toml"),
    }
}

pub fn run(args: &Args, global: &Global) -> Result<()> {
    let settings = global.settings()?;
    let path = file_meant(&args.connector, &settings.connectors);
    let connector = Connector::load(&path, settings.zone)?;
    let headers = args.headers.iter().cloned().collect();
    let Tried { observation, is_announcement, faults } = connector
        .try_payload(args.input, &args.topic, &headers, &payload(args)?)
        .map_err(|reason| {
            let needs_topic = args.topic.is_empty() && reason.contains("topic");
            anyhow!(
                "this would be rejected: {reason}{}",
                if needs_topic { " (give --topic)" } else { "" }
            )
        })?;
    for fault in faults {
        eprintln!("This part would be rejected: {}", output::printable(&fault));
    }
    let samples: Vec<Sample> = observation.reports.into_iter().map(Sample::from).collect();
    if global.json {
        return output::json(&samples);
    }
    let said: Vec<String> = samples
        .iter()
        .map(describe)
        .chain(observation.reachability.iter().map(availability))
        .collect();
    match said.is_empty() {
        true => say(why_nothing(&connector, is_announcement)),
        false => say(&said.join("\n\n")),
    }
}

fn why_nothing(connector: &Connector, is_announcement: bool) -> &'static str {
    if is_announcement {
        "This is part of an announcement, or clears one. It describes no entity by itself."
    } else if connector.file.mqtt.as_ref().is_some_and(MqttConfig::discovers) {
        "No mapping applies to this payload, and --topic is not one for announcements. \
         Only a running hub knows whether a discovered entity reads it."
    } else {
        "No mapping applies to this payload, so it would change nothing."
    }
}

fn payload(args: &Args) -> Result<Vec<u8>> {
    let mut piped = Vec::new();
    match args.payload.as_deref().map(|text| text.strip_prefix('@').ok_or(text)) {
        Some(Ok(path)) => std::fs::read(path).with_context(|| format!("cannot read {path}")),
        Some(Err(text)) => Ok(text.into()),
        None => {
            ensure!(!std::io::stdin().is_terminal(), "give a payload, or pipe one in");
            std::io::stdin().read_to_end(&mut piped)?;
            Ok(piped)
        }
    }
}

fn describe(sample: &Sample) -> String {
    let text = |text: &Option<_>| text.as_ref().map(ToString::to_string);
    let object = |json: Json| Some(json.text().to_owned()).filter(|text| text != "{}");
    let fields = [
        ("key", Some(sample.key.to_string())),
        ("kind", Some(sample.kind.to_string())),
        ("class", text(&sample.class)),
        ("category", sample.category.map(|it| Json::of(&it).to_string())),
        ("name", text(&sample.name)),
        ("state", (!sample.archived).then(|| sample.state.text().into())),
        ("unit", text(&sample.unit)),
        ("attributes", object(sample.attributes.clone())),
        ("time", sample.time.map(|time| time.to_string())),
        ("ongoing", sample.ongoing.then(|| "true".into())),
        ("area", text(&sample.area)),
        ("floor", text(&sample.floor)),
        ("device", text(&sample.device)),
        ("facts", object(Json::of(&sample.facts))),
        ("available", (!sample.available).then(|| "false".into())),
        ("event", sample.event.then(|| "true".into())),
        ("archived", sample.archived.then(|| "true".into())),
        ("actions", Some(sample.actions.join(", ")).filter(|it| !it.is_empty())),
    ];
    table(["", ""], fields.into_iter().filter_map(|(name, value)| Some([name.into(), value?])), "")
}

fn availability((part, online): &(Part, bool)) -> String {
    let part = match part {
        Part::Key(key) => format!("The entity {key:?}"),
        Part::Device(key) => format!("The device {key:?}"),
        Part::Bridge | Part::Link => "Everything that the connector feeds".into(),
    };
    format!("{part} is {}.", if *online { "online" } else { "offline" })
}
