use std::sync::LazyLock;

use minijinja::Value;
use regex_lite::Regex;

use super::Scope;

static STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:\.([A-Za-z_]\w*)|\[(-?\d{1,9})\]|\['([^'\\]*)'\]|\["([^"\\]*)"\])"#)
        .expect("the pattern is valid")
});

/// A plain look-up, such as `value_json.readings[0]['soil-moisture']`.
pub struct Path {
    root: String,
    steps: Vec<Value>,
}

impl Path {
    pub fn parse(source: &str) -> Option<Path> {
        let (root, mut rest) = source.split_at(source.find(['.', '[']).unwrap_or(source.len()));
        if !Scope::NAMES.contains(&root) {
            return None;
        }
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step = STEP.captures(rest)?;
            steps.push(match step.get(2) {
                Some(index) => index.as_str().parse::<i64>().ok()?.into(),
                None => step.iter().skip(1).flatten().next()?.as_str().into(),
            });
            rest = &rest[step[0].len()..];
        }
        Some(Path { root: root.into(), steps })
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn find(&self, scope: &Scope) -> Option<Value> {
        let step = |value: Value, step| value.get_item(step).ok().filter(|it| !it.is_undefined());
        self.steps.iter().try_fold(scope.get(&self.root)?, step)
    }
}
