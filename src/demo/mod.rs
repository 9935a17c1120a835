//! A simulated home. It reaches the hub as a real one would: over MQTT and HTTP, through the
//! ordinary connector files in `config/demo`.

mod devices;
mod home;
mod knowledge;
mod past;
mod tasks;

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::connector::mqtt::BrokerSettings;
use crate::hub::{Hub, Settings};
use crate::model::{Cause, Helper, HelperType, Id, Number, Source, State, kind};
use crate::space::{Command, Edit, EntityFilter, HelperEdit, Scope, When};

const CONNECTORS: [(&str, &str); 2] = [
    ("home.toml", include_str!("../../config/demo/home.toml")),
    ("tasks.toml", include_str!("../../config/demo/tasks.toml")),
];

const RULES: [(&str, &str); 1] =
    [("doorbell.toml", include_str!("../../config/demo/rules/doorbell.toml"))];

/// Where `tasks.toml` finds the task API, whose port is whichever was free.
const TASKS_ADDRESS_FILE: &str = "tasks.address";

pub struct Demo {
    connectors: PathBuf,
}

impl Demo {
    /// Keeps the demo away from the user's data, connectors and broker.
    pub fn set_apart(settings: &mut Settings) {
        settings.data = Settings::demo_folder(&settings.data);
        settings.connectors = settings.data.join("connectors");
        settings.rules = Some(settings.data.join("rules"));
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        (settings.markdown, settings.language_model, settings.cluster) = (None, None, None);
        settings.retention.clear();
        settings.broker = Some(BrokerSettings { listen, ..BrokerSettings::default() });
    }

    /// Starts the task API and writes the connector and rule files. Those that exist keep their edits.
    pub async fn prepare(settings: &Settings) -> Result<Demo> {
        let (folder, address) = (&settings.connectors, tasks::serve().await?);
        let write = || {
            write_missing(folder, &CONNECTORS)?;
            fs::write(folder.join(TASKS_ADDRESS_FILE), address.to_string())?;
            settings.rules.iter().try_for_each(|folder| write_missing(folder, &RULES))
        };
        write().with_context(|| format!("cannot write to {}", settings.data.display()))?;
        Ok(Demo { connectors: folder.clone() })
    }

    /// Brings the home to life, and gives what to tell the user. `cairn` is how they run the program.
    pub async fn start(self, hub: &Hub, url: &str, cairn: &str) -> Result<String> {
        let failed = || {
            format!(
                "the demo's broker did not start; delete {} to start afresh",
                self.connectors.display()
            )
        };
        let broker = hub.connectors.broker_address().with_context(failed)?;
        home::start(broker, hub.stopping.clone()).await?;
        let helpers = EntityFilter { kind: Some(kind::HELPER.into()), ..EntityFilter::default() };
        if hub
            .read(&Scope::everything())
            .entities(&helpers, When::default(), Id::MIN, 1)?
            .items
            .is_empty()
        {
            add_floors(hub).await?;
            add_helpers(hub).await?;
            past::add(hub).await?;
            knowledge::add(hub).await?;
        }
        let steps = [
            ("entities", "everything in the home"),
            ("places", "floors, rooms and devices"),
            ("log --follow", "changes as they happen"),
            ("act \"Study lamp\" turn_on", "switch a lamp"),
            ("why \"Study lamp\"", "what led to that"),
            ("act Upstairs turn_off", "switch off a whole floor"),
            ("rules", "a rule that answers the doorbell"),
            ("stats \"Electricity Energy\" --since 15m --every 1m", "a meter's use, by the minute"),
            ("show \"Bleed the radiators\"", "a polled task, and whose it is"),
            ("context the lamp Alice installed", "what an assistant is given"),
        ];
        let steps: String = steps
            .iter()
            .map(|(command, what)| format!("  {cairn} {command:<31} # {what}\n"))
            .collect();
        Ok(format!(
            "\nA simulated home is running at {url}. In another terminal, try:\n\n{steps}\n\
             Or be a sensor yourself:\n\n  \
             mosquitto_pub -p {} -t diy/Upstairs/Attic -m '{{\"temperature\": 12.5}}'\n\n\
             Its connector files are in {}, and reload when you save them.\nCtrl-C stops it.\n",
            broker.port(),
            self.connectors.display(),
        ))
    }
}

fn write_missing(folder: &Path, files: &[(&str, &str)]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut missing = files.iter().filter(|(name, _)| !folder.join(name).exists());
    missing.try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

async fn execute(hub: &Hub, command: Command) -> Result<Option<Id>> {
    execute_from(hub, Source::hub(), command).await
}

async fn execute_from(hub: &Hub, source: Source, command: Command) -> Result<Option<Id>> {
    let cause = Cause::Request("serve --demo".into());
    Ok(hub.execute(Scope::everything(), command, source, cause).await?.pop())
}

fn find(hub: &Hub, kind: &str, name: &str) -> Result<Id> {
    let filter =
        EntityFilter { kind: Some(kind.into()), q: Some(name.into()), ..EntityFilter::default() };
    let found = hub.read(&Scope::everything()).entities(&filter, When::default(), Id::MIN, 1)?;
    found
        .items
        .first()
        .map(|entity| entity.id)
        .with_context(|| format!("the demo lacks its {name}"))
}

/// A device can say which room it is in, but only a person knows the floor.
async fn add_floors(hub: &Hub) -> Result<()> {
    let place = |kind: &str, name: &str, edit| Command::Create {
        kind: kind.into(),
        name: name.into(),
        addresses: Default::default(),
        edit,
    };
    for (floor, room, _) in devices::ROOMS {
        let floor = Some(execute(hub, place(kind::FLOOR, floor, Edit::default())).await?);
        execute(hub, place(kind::AREA, room, Edit { floor, ..Edit::default() })).await?;
    }
    Ok(())
}

/// One of each type.
async fn add_helpers(hub: &Hub) -> Result<()> {
    let (number, text) = (Number::parse, |text: &str| State::Text(text.into()));
    let target = Helper {
        min: number("15"),
        max: number("25"),
        step: number("0.5"),
        initial: text("20"),
        ..Helper::new(HelperType::Number)
    };
    let modes = ["home", "away", "holiday"].map(Into::into).into();
    let helpers = [
        ("Guest mode", "House controls", Helper::new(HelperType::Toggle)),
        (
            "House mode",
            "House controls",
            Helper { options: modes, ..Helper::new(HelperType::Select) },
        ),
        ("Target temperature", "House controls", target),
        (
            "Wake-up time",
            "House controls",
            Helper { has_time: true, initial: text("06:45"), ..Helper::new(HelperType::Datetime) },
        ),
        ("Cat fed", "Fridge door", Helper::new(HelperType::Button)),
        ("Coffees today", "Fridge door", Helper::new(HelperType::Counter)),
        (
            "Fridge note",
            "Fridge door",
            Helper { initial: text("Buy oat milk"), ..Helper::new(HelperType::Text) },
        ),
    ];
    for (name, group, helper) in helpers {
        let unit = (helper.kind == HelperType::Number).then(|| Some("°C".into()));
        let edit = HelperEdit {
            rules: Box::new(|_| Ok(helper)),
            unit,
            device_group: Some(Some(group.into())),
            entity: Edit::default(),
        };
        let command = Command::CreateHelper { name: name.into(), edit, zone: hub.zone };
        execute(hub, command).await?;
    }
    Ok(())
}
