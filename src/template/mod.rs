//! Jinja templates and expressions, and schedules.

mod engine;
mod json;
mod path;
mod schedule;
mod scope;

use std::borrow::Cow;
use std::fmt;

use minijinja::{Environment, ErrorKind};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de};

pub use json::parse_json;
pub use minijinja::Value;
pub use minijinja::value::ValueKind;
pub use schedule::Cron;
pub use scope::{Headers, Payload, Scope};

use crate::model::Text;
use path::Path;

/// Why a template or an expression gave no value.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// It names something that the payload does not have.
    #[error("`{0}` names something that is not there")]
    Missing(String),
    #[error("{0}")]
    Unreadable(String),
}

/// Turns a missing value into None, for a field that can do without one.
pub fn optional<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(Failure::Missing(_)) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A Jinja expression, such as `value_json.soil is defined`.
pub struct Expression {
    source: String,
    code: Code,
}

enum Code {
    /// Most expressions only look something up, which needs no interpreter.
    Path(Path),
    Compiled(minijinja::Expression<'static, 'static>),
}

impl Expression {
    pub fn compile(source: &str) -> Result<Expression, String> {
        let source = source.trim().to_owned();
        let compiled = engine::ENGINE.compile_expression_owned(source.clone()).map_err(
            |error| match source.contains("{{") {
                true => "this is an expression, so write it without {{ and }}".into(),
                false => engine::describe(&error),
            },
        )?;
        let code = Path::parse(&source).map_or(Code::Compiled(compiled), Code::Path);
        Ok(Expression { source, code })
    }

    pub fn eval(&self, scope: &Scope) -> Result<Value, Failure> {
        let value = match &self.code {
            Code::Path(path) => path.find(scope),
            Code::Compiled(code) => match code.eval(scope.to_value()) {
                Ok(value) => Some(value).filter(|value| !value.is_undefined()),
                Err(error) => return Err(failure(&self.source, scope, Some(error))),
            },
        };
        value.ok_or_else(|| failure(&self.source, scope, None))
    }

    /// What is missing counts as false.
    pub fn holds(&self, scope: &Scope) -> Result<bool, Failure> {
        Ok(optional(self.eval(scope))?.is_some_and(|value| value.is_true()))
    }

    pub fn variables(&self) -> Vec<String> {
        match &self.code {
            Code::Path(path) => vec![path.root().into()],
            Code::Compiled(code) => code.undeclared_variables(false).into_iter().collect(),
        }
    }
}

/// Text with Jinja in it, such as `Soil {{ topic_parts[1] }}`.
pub struct Template(Form);

enum Form {
    Constant(Value),
    /// One `{{ … }}` and nothing else, which keeps the type of its value.
    Single(Expression),
    /// Text and look-ups in turn.
    Joined(Vec<Template>),
    Whole {
        source: String,
        engine: Box<Environment<'static>>,
    },
}

impl Template {
    pub fn compile(source: &str) -> Result<Template, String> {
        if !["{{", "{%", "{#"].iter().any(|opening| source.contains(opening)) {
            return Ok(Template(Form::Constant(source.into())));
        }
        let mut engine = Box::new(engine::ENGINE.clone());
        engine
            .add_template_owned("", source.to_owned())
            .map_err(|error| engine::describe(&error))?;
        let form = single(source).map(Form::Single).or_else(|| joined(source).map(Form::Joined));
        Ok(Template(form.unwrap_or_else(|| Form::Whole { source: source.into(), engine })))
    }

    pub fn value(&self, scope: &Scope) -> Result<Value, Failure> {
        match &self.0 {
            Form::Constant(value) => Ok(value.clone()),
            Form::Single(expression) => expression.eval(scope),
            Form::Joined(_) | Form::Whole { .. } => Ok(self.text(scope)?.as_str().into()),
        }
    }

    /// `none` comes out as no text.
    pub fn text(&self, scope: &Scope) -> Result<Text, Failure> {
        let mut output = engine::Output::new(scope.output_bytes_max());
        self.write(scope, &mut output)?;
        Ok(output.text)
    }

    /// Tells `none` from empty text, where the template is one expression.
    pub fn text_unless_none(&self, scope: &Scope) -> Result<Option<Text>, Failure> {
        let Form::Single(expression) = &self.0 else { return self.text(scope).map(Some) };
        let (value, mut output) =
            (expression.eval(scope)?, engine::Output::new(scope.output_bytes_max()));
        output.print(&value).map_err(|_| too_long(scope))?;
        Ok((!value.is_none()).then_some(output.text))
    }

    fn write(&self, scope: &Scope, output: &mut engine::Output) -> Result<(), Failure> {
        let written = match &self.0 {
            Form::Constant(value) => output.print(value),
            Form::Single(expression) => output.print(&expression.eval(scope)?),
            Form::Joined(parts) => {
                return parts.iter().try_for_each(|part| part.write(scope, output));
            }
            Form::Whole { source, engine } => {
                let template = engine.get_template("");
                match template.and_then(|it| it.render_captured_to(scope.to_value(), &mut *output))
                {
                    Err(error) if error.kind() == ErrorKind::WriteFailure => Err(fmt::Error),
                    Err(error) => return Err(failure(source, scope, Some(error))),
                    Ok(_) => Ok(()),
                }
            }
        };
        written.map_err(|_| too_long(scope))
    }

    pub fn variables(&self) -> Vec<String> {
        match &self.0 {
            Form::Constant(_) => Vec::new(),
            Form::Single(expression) => expression.variables(),
            Form::Joined(parts) => parts.iter().flat_map(Template::variables).collect(),
            Form::Whole { engine, .. } => {
                let template = engine.get_template("").into_iter();
                template.flat_map(|template| template.undeclared_variables(false)).collect()
            }
        }
    }

    /// The text, if it is the same for every payload.
    pub fn constant(&self) -> Option<String> {
        match &self.0 {
            Form::Constant(value) => Some(value.to_string()),
            _ => None,
        }
    }
}

fn single(source: &str) -> Option<Expression> {
    let inner = source.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    let is_alone = !inner.contains("{{") && !inner.starts_with(['-', '+']);
    is_alone.then(|| Expression::compile(inner).ok())?
}

fn joined(mut rest: &str) -> Option<Vec<Template>> {
    if rest.contains("{%") || rest.contains("{#") || rest.ends_with('\n') {
        return None;
    }
    let mut parts = Vec::new();
    while let Some((text, tail)) = rest.split_once("{{") {
        let (inner, tail) = tail.split_once("}}")?;
        let code = Code::Path(Path::parse(inner.trim())?);
        parts.push(Template(Form::Constant(text.into())));
        parts.push(Template(Form::Single(Expression { source: inner.trim().into(), code })));
        rest = tail;
    }
    parts.push(Template(Form::Constant(rest.into())));
    Some(parts)
}

/// Blames the payload where it is the real cause: nothing can be found in broken JSON.
fn failure(source: &str, scope: &Scope, error: Option<minijinja::Error>) -> Failure {
    if let Some(problem) = source.contains("value_json").then(|| scope.json_problem()).flatten() {
        return Failure::Unreadable(format!("the payload is not JSON: {problem}"));
    }
    match error.filter(|error| error.kind() != ErrorKind::UndefinedError) {
        Some(error) => {
            Failure::Unreadable(format!("`{source}` failed: {}", engine::describe(&error)))
        }
        None => Failure::Missing(source.into()),
    }
}

fn too_long(scope: &Scope) -> Failure {
    Failure::Unreadable(format!("it comes to more than {} bytes", scope.output_bytes_max()))
}

/// A value as JSON text, within the same limit as a template's output.
pub fn to_json(
    value: &impl serde::Serialize,
    scope: &Scope,
) -> Result<crate::model::Json, Failure> {
    let mut output = engine::Output::new(scope.output_bytes_max());
    serde_json::to_writer(&mut output, value)
        .and_then(|()| serde_json::from_str(&output.text))
        .map_err(|error| {
            if error.is_io() { too_long(scope) } else { Failure::Unreadable(error.to_string()) }
        })
}

/// Whether templates know this name without being given it, as they do `range`.
pub fn is_built_in(name: &str) -> bool {
    engine::ENGINE.globals().any(|(global, _)| global == name)
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Expression, D::Error> {
        Expression::compile(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Template, D::Error> {
        Template::try_from(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A number or a boolean stands for itself.
impl TryFrom<Value> for Template {
    type Error = String;

    fn try_from(value: Value) -> Result<Template, String> {
        match (value.as_str(), value.kind()) {
            (Some(source), _) => Template::compile(source),
            (_, ValueKind::Number | ValueKind::Bool) => Ok(Template(Form::Constant(value))),
            (_, kind) => Err(format!("expected a template in quotes, not a {kind}")),
        }
    }
}

impl JsonSchema for Expression {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "type": "string" })
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(payload: &str) -> Scope {
        Scope::new(Payload { text: payload.into(), topic: "a/b c/d".into(), ..Payload::default() })
    }

    #[test]
    fn the_short_cuts_render_as_the_interpreter_does() {
        let scope = scope(r#"{"t":21.0,"on":true,"no":null,"a-b":[{"c":"x"}],"items":3}"#);
        let sources = [
            "{{ value_json.t }}",
            "{{value_json.on}} and {{ value_json.no }}.",
            "{{ value_json['a-b'][0].c }}",
            "Room {{ topic_parts[1] }} }} {{ topic_parts[-1] }}",
            "{{ value_json.items }}{{ topic }}",
            "{{- value_json.items }}",
            "{{ true }} {{ value_json.gone }}",
            "{{ value_json.t.deeper }}",
        ];
        for source in sources {
            let quick = Template::compile(source).unwrap().text(&scope).ok();
            let whole = Template::compile(&format!("{{# #}}{source}")).unwrap().text(&scope).ok();
            assert_eq!(quick, whole, "{source}");
        }
    }

    #[test]
    fn endless_work_and_endless_output_are_refused() {
        let refusal =
            |source| Template::compile(source).unwrap().text(&scope("1")).unwrap_err().to_string();
        let loops = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        assert!(refusal(loops).contains("too much work"));
        assert!(refusal("{{ value * 5000000 }}").contains("more than"));
        assert!(
            refusal("{% for a in range(999) %}{{ value * 9999 }}{% endfor %}")
                .contains("more than")
        );
    }

    #[test]
    fn broken_json_is_blamed_and_a_missing_field_is_not_an_error_in_a_condition() {
        let condition = Expression::compile("value_json.a.b is defined").unwrap();
        assert!(!condition.holds(&scope("{}")).unwrap());
        assert!(condition.holds(&scope("{\"a\":")).unwrap_err().to_string().contains("not JSON"));
    }
}
