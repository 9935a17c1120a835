//! Announcements and readings, which anybody who can publish may send, and actions on what they make.

use chrono_tz::Tz;
use serde_json::{Value, json};

use super::{Age, Discovery};
use crate::connector::InputKind;
use crate::connector::fuzz::connector;
use crate::connector::mapping::Message;
use crate::fuzz::{self, corpus};
use crate::model::Observation;
use crate::space::fuzz::Sink;

const FILE: &str =
    "[mqtt]\nurl = 'mqtt://127.0.0.1'\ndiscovery = ['homeassistant', 'tasmota', 'homie']";

const OTHERS: [&str; 3] = [
    r#"tasmota/discovery/0A0B0C0D0E0F/config {"mac":"0A0B0C0D0E0F","dn":"Shed","md":"M","sw":"15.0.1","hn":"h","t":"shed","ft":"%prefix%/%topic%/","tp":["cmnd","stat","tele"],"onln":"Online","ofln":"Offline","state":["OFF","ON","TOGGLE","HOLD"],"rl":[1,3,3,2],"fn":["A",null],"lt_st":5,"lk":1,"swc":[0,-1],"btn":[1],"so":{"17":0,"73":1},"sho":[0],"ver":1}
tasmota/discovery/0A0B0C0D0E0F/sensors {"sn":{"ENERGY":{"Today":0.5,"Voltage":[230,231],"TotalStartTime":"2025-06-01T08:00:00"},"TempUnit":"F"},"ver":1}
tele/shed/LWT Online
tele/shed/SENSOR {"ENERGY":{"Today":0.7,"Voltage":[229,231],"TotalStartTime":"2025-06-01T08:00:00"}}
stat/shed/RESULT {"POWER1":"ON","POWER4":"ON","Dimmer":40,"HSBColor":"30,50,40","CT":200,"Color":"1,2,3,4,5","Shutter1":{"Position":30,"Direction":1}}"#,
    r#"homie/5/tank/$description {"homie":"5.0","version":1,"nodes":{"n":{"properties":{"a":{"datatype":"float","format":"0:9:0.5","settable":true},"b":{"datatype":"enum","format":"x,y","settable":true},"c":{"datatype":"color","format":"rgb,hsv","settable":true}}}}}
homie/5/tank/$state ready
homie/5/tank/n/a 4.5
homie/5/tank/n/c rgb,1,2,3"#,
    "homie/oven/$homie 4.0.0\nhomie/oven/$nodes n\nhomie/oven/n/$properties p\nhomie/oven/n/p/$datatype integer\n\
     homie/oven/n/p/$format 0:300\nhomie/oven/n/p/$settable true\nhomie/oven/$state ready\nhomie/oven/n/p 180",
];

/// One device's messages by topic, and then its actions by name.
#[derive(Default)]
struct Story {
    messages: Vec<(String, String)>,
    actions: Vec<(String, String)>,
}

/// From the scripts that `fixtures/README.md` explains.
fn stories() -> Vec<Story> {
    let mut stories = Vec::<Story>::new();
    for line in corpus("fixtures/discovery", ".txt").concat().lines() {
        let mut words = line.split(" => ").next().unwrap().splitn(3, ' ');
        let [verb, name, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
        let data = if rest.starts_with('{') { rest } else { "{}" };
        match (verb, stories.last_mut()) {
            ("new", _) => {
                let key = name.split_once('/').unwrap().1;
                let mut config =
                    json!({ "uniq_id": key, "stat_t": key, "cmd_t": format!("{key}/set") });
                config.as_object_mut().unwrap().append(&mut serde_json::from_str(data).unwrap());
                let messages = vec![(format!("homeassistant/{name}/config"), config.to_string())];
                stories.push(Story { messages, ..Story::default() });
            }
            ("say", Some(story)) => story.messages.push((name.into(), rest.into())),
            ("act", Some(story)) => story.actions.push((name.into(), data.into())),
            _ => {}
        }
    }
    let other = |text: &str| {
        let messages =
            text.lines().filter_map(|line| line.split_once(' ')).map(|(a, b)| (a.into(), b.into()));
        let light = json!({ "brightness": 9, "rgb_color": [1, 2, 3] });
        let actions =
            [("turn_on", light), ("set_value", json!({ "value": 3 })), ("toggle", Value::Null)];
        Story {
            messages: messages.collect(),
            actions: actions.map(|(a, b)| (a.into(), b.to_string())).into(),
        }
    };
    stories.extend(OTHERS.repeat(5).into_iter().map(other));
    stories
}

#[test]
fn a_message_is_a_fault_or_gives_events_that_can_be_replayed() {
    let (connector, stories) = (connector(FILE), stories());
    fuzz::run(1_500, |fuzzer| {
        let (mut discovery, mut sink, mut is_taken) =
            (Discovery::new(&connector), Sink::default(), true);
        let Story { messages, actions } = fuzzer.pick(&stories);
        for (topic, payload) in messages.iter().chain(&messages[..1]) {
            let payload =
                if fuzzer.dice.u8(..3) == 0 { fuzzer.mutate(payload) } else { payload.clone() };
            let scope =
                connector.scope(&Message::new(InputKind::Mqtt, topic, payload.as_bytes())).unwrap();
            let findings =
                discovery.read(&scope, *fuzzer.pick(&[Age::Live, Age::Live, Age::Retained]));
            let adopted = if topic.ends_with("$state") { discovery.adopt_drafts() } else { vec![] };
            for findings in adopted.into_iter().map(|(_, it)| it).chain([findings]) {
                is_taken &= findings.faults.is_empty();
                sink.observe(&Observation { reports: findings.reports, ..Observation::default() });
            }
        }
        for (action, data) in actions {
            let data = serde_json::from_str(data).unwrap_or_default();
            discovery.entities.values().for_each(|it| drop(it.order(action, &data, Tz::UTC)));
        }
        sink.check_replay();
        is_taken
    });
}
