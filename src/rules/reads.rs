//! Which predicates a rule reads. An agent's facts on those wait for an owner.

use regex_lite::Regex;

use crate::space::PredicateSet;

/// A call that does not spell its predicate out could read any.
pub fn predicates_read(file: &str) -> PredicateSet {
    let pattern = |text: &str| Regex::new(text).expect("a test compiles these");
    let (arguments, word) = (r"(?:[^()]|\([^()]*\))*?", r#"\\?['"]([\w-]+)\\?['"]\s*"#);
    let spelled = pattern(&format!(
        r"^(?:fact\s*\({arguments},\s*{word}\)|facts\s*\({arguments}\bpredicate\s*=\s*{word}[,)])"
    ));
    let mut read = PredicateSet::default();
    for call in pattern(r"\bfacts?\s*\(").find_iter(file) {
        let found = spelled.captures(&file[call.start()..]);
        match found.and_then(|found| found.get(1).or(found.get(2))) {
            Some(predicate) => drop(read.named.insert(predicate.as_str().into())),
            None => read.has_all = true,
        }
    }
    read
}

#[cfg(test)]
mod tests {
    use super::predicates_read;

    #[test]
    fn what_is_not_spelled_out_counts_as_everything() {
        let read = predicates_read(
            r#"when = "fact(find('Hall, east'), 'guest') and facts(predicate=\"away\", subject=entity)"
               effect = [{ fact = "seen", value = "{{ artifact(1) }}" }]"#,
        );
        assert!(read.has("guest") && read.has("away") && !read.has("seen"));
        let vague = [
            "fact(entity, vars.name)",
            "facts(subject=entity)",
            "fact(entity, 'a' ~ b)",
            "facts(predicate='a' ~ b)",
            "facts(subject=entity) or fact(entity, 'a')",
        ];
        assert!(vague.iter().all(|call| predicates_read(call).has("anything")));
    }
}
