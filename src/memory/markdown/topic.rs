//! A topic's front matter.

use chrono::NaiveDate;
use serde::Deserialize;

use crate::model::Json;

#[derive(Debug, Default, PartialEq)]
pub struct Topic {
    pub title: Option<String>,
    pub last_updated: Option<String>,
    pub projects: Vec<String>,
    /// As it was written, with its comments and any keys of the user's own.
    front_matter: String,
    pub body: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    title: Option<String>,
    last_updated: Option<String>,
    projects: Option<Vec<String>>,
}

impl Topic {
    /// A file without front matter is all body.
    pub fn parse(text: &str) -> Result<Topic, String> {
        let is_fence = |line: &str| line.trim_end() == "---";
        let mut lines = text.trim_start_matches('\n').split_inclusive('\n');
        if !lines.next().is_some_and(is_fence) {
            return Ok(Topic { body: text.into(), ..Topic::default() });
        }
        if !lines.clone().any(is_fence) {
            return Err("its front matter has no closing ---".into());
        }
        let front_matter = String::from_iter(lines.by_ref().take_while(|line| !is_fence(line)));
        // The line before it makes the parser's line numbers those of the file.
        let parsed = serde_saphyr::from_str::<Option<FrontMatter>>(&format!("\n{front_matter}"));
        let FrontMatter { title, last_updated, projects } = parsed
            .map_err(|error| {
                format!(
                    "its front matter is broken (`title` is text, and `projects` a [list]): {}",
                    error.without_snippet()
                )
            })?
            .unwrap_or_default();
        let (projects, body) = (projects.unwrap_or_default(), lines.collect());
        Ok(Topic { title, last_updated, projects, front_matter, body })
    }

    /// The file with a section added for a project. All else in it stays as it was written.
    pub fn with_project(
        &self,
        slug: &str,
        project: &str,
        section: &str,
        today: NaiveDate,
    ) -> String {
        let mut projects = self.projects.clone();
        projects.extend((!projects.iter().any(|it| it == project)).then(|| project.into()));
        let mut front_matter = self.front_matter.clone();
        if self.title.is_none() {
            front_matter = with_key(&front_matter, "title", Json::of(&slug).text());
        }
        front_matter = with_key(&front_matter, "last_updated", &today.to_string());
        front_matter = with_key(&front_matter, "projects", Json::of(&projects).text());
        format!("---\n{front_matter}---\n{}\n\n{section}", self.body.trim_end())
    }
}

/// `value` is YAML on one line. It takes the place of the old one, over however many lines that ran.
fn with_key(front_matter: &str, key: &str, value: &str) -> String {
    let mut lines = Vec::from_iter(front_matter.split_inclusive('\n'));
    let has_key = |line: &&str| {
        line.split_once(':').is_some_and(|it| it.0.trim_end().trim_matches(['"', '\'']) == key)
    };
    let first = lines.iter().position(has_key).unwrap_or(lines.len());
    let more = lines
        .iter()
        .skip(first + 1)
        .take_while(|line| line.starts_with([' ', '\t', '-', ']', '\n']));
    let (end, line) = ((first + 1 + more.count()).min(lines.len()), format!("{key}: {value}\n"));
    lines.splice(first..end, [line.as_str()]);
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::Topic;

    #[test]
    fn adding_a_project_keeps_all_that_the_user_wrote() {
        let text = "---\n# mine\ntitle: 1984\nprojects:\n- shed\n- 2025\ntags: [a]\n---\nBody\n";
        let day = "2027-03-14".parse().unwrap();
        assert_eq!(
            Topic::parse(text).unwrap().with_project("x", "pond: two", "## More\n", day),
            "---\n# mine\ntitle: 1984\nprojects: [\"shed\",\"2025\",\"pond: two\"]\ntags: [a]\n\
             last_updated: 2027-03-14\n---\nBody\n\n## More\n"
        );
        for (broken, why) in
            [("---\ntitle: x\n", "no closing"), ("---\n\ntitle: [\n---\n", "line 3")]
        {
            let error = Topic::parse(broken).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
