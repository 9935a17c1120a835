//! The rule file format. The comments on fields become the descriptions in `cairn schema rule`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::effect::EffectConfig;
use super::test::RuleTest;
use super::trigger::{Trigger, TriggerConfig};
use super::{Rule, Whereabouts, reads, variables};
use crate::connector::file::{Document, Fault, Period, Problem, name_of};
use crate::connector::mapping::Names;
use crate::space::{Scene, Selector};
use crate::template::{Expression, Value};

const MAX_AGE: Duration = Duration::from_secs(5 * 60);

/// A Cairn rule: when any trigger comes and `when` holds, the effects are taken in order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleFile {
    description: Option<String>,
    /// False keeps the rule from firing.
    enabled: Option<bool>,
    /// The condition.
    pub(super) when: Option<Expression>,
    /// After it fires for an entity, it does not fire for that one again for so long.
    pub(super) cooldown: Option<Period>,
    /// A change that the source dates further back than this sets nothing off. The default is "5m".
    max_age: Option<Period>,
    /// Names for expressions, worked out once for each trigger.
    #[serde(default, rename = "let")]
    pub(super) names: Names,
    /// Values for templates, as `vars.<name>`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    vars: BTreeMap<String, Value>,
    #[serde(default)]
    trigger: Vec<TriggerConfig>,
    #[serde(default)]
    pub(super) effect: Vec<EffectConfig>,
    #[serde(default)]
    pub test: Vec<RuleTest>,
}

impl Rule {
    pub fn from_document(document: &Document, here: Whereabouts) -> Result<Rule, Fault> {
        let is_template =
            |key: &str| key == "when" || key.starts_with("let.") || key.starts_with("effect.");
        let (mut file, secrets) = document.parse::<RuleFile>(&[], is_template)?;
        let triggers = std::mem::take(&mut file.trigger);
        let mut rule = Rule {
            name: name_of(document.path()).into(),
            digest: document.digest(&secrets),
            reads: reads::predicates_read(document.text()),
            watches: Vec::new(),
            timed: Vec::new(),
            max_age: file.max_age.map_or(MAX_AGE, |age| age.0),
            vars: file.vars.clone().into(),
            file,
            secrets,
            here,
        };
        let checked = rule.add_triggers(triggers).and_then(|()| rule.check());
        checked.map_err(|problem| rule.fault(document, problem))?;
        Ok(rule)
    }

    pub fn description(&self) -> Option<String> {
        self.file.description.as_ref().map(|text| self.secrets.hide(text))
    }

    pub fn is_enabled(&self) -> bool {
        self.file.enabled != Some(false)
    }

    /// Gives a fault for each `[[test]]` that fails.
    pub fn run_tests(self, document: &Document) -> Vec<Fault> {
        let rule = std::sync::Arc::new(self);
        let run = |(number, test): (usize, &RuleTest)| {
            let problem = test.run(&rule).err()?.under(&format!("test.{number}"));
            Some(rule.fault(document, problem))
        };
        rule.file.test.iter().enumerate().filter_map(run).collect()
    }

    /// A name that fits nothing is no fault, as the entity may be yet to come, but is often a slip.
    pub fn strangers(&self, scene: &Scene) -> Vec<String> {
        let watched = self.watches.iter().map(|watch| &watch.selector);
        let calendars = self.timed.iter().filter_map(|timed| timed.calendars());
        let mut names: Vec<String> = watched.chain(calendars).flat_map(Selector::names).collect();
        names.extend(self.file.effect.iter().flat_map(EffectConfig::names));
        names.sort();
        names.dedup();
        names.retain(|name| scene.select(&Selector::named(name)).is_empty());
        names.iter().map(|name| self.secrets.hide(&format!("nothing is called {name:?}"))).collect()
    }

    fn add_triggers(&mut self, triggers: Vec<TriggerConfig>) -> Result<(), Problem> {
        Problem::unless(!triggers.is_empty(), "", "there is no [[trigger]]")?;
        for (number, config) in triggers.into_iter().enumerate() {
            match config.build(self.here).map_err(|it| it.under(&format!("trigger.{number}")))? {
                Trigger::Watch(watch) => self.watches.push(watch),
                Trigger::Timed(timed) => self.timed.push(timed),
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Problem> {
        let file = &self.file;
        Problem::unless(!file.effect.is_empty(), "", "there is no [[effect]]")?;
        let known = file.names.check(&variables::names(self.here))?;
        Problem::if_unknown(
            "when",
            file.when.iter().flat_map(Expression::variables).collect(),
            &known,
        )?;
        let mut effects = file.effect.iter().enumerate();
        effects.try_for_each(|(number, effect)| {
            effect.check(&known).map_err(|it| it.under(&format!("effect.{number}")))
        })
    }

    fn fault(&self, document: &Document, problem: Problem) -> Fault {
        document.fault(&problem.key, self.secrets.hide(&problem.message))
    }
}
