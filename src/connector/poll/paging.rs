//! Finding the page after this one.

use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;
use reqwest::header::{HeaderMap, LINK};
use schemars::JsonSchema;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::client::Reply;
use super::request::{Turn, web_url};
use crate::template::{Expression, Scope, Value, optional};

/// A link's target, and its parameters up to the next link.
static LINK_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<([^>]*)>((?:"[^"]*"|[^<"])*)"#).expect("the pattern is valid"));
static RELATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))"#).expect("the pattern is valid")
});

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Paging {
    /// Follows the `Link` header's rel="next".
    Link,
    /// Counts `page` up from 1 until a page has no items.
    Page,
    /// Gives the next `cursor`. The last page gives none, null, false or "".
    Next(Expression),
    /// Gives the next page's URL, which may be relative.
    NextUrl(Expression),
}

impl Paging {
    /// None after the last page. `items` is how many this page's lists had.
    pub fn next(
        &self,
        turn: &Turn,
        reply: &Reply,
        scope: &Scope,
        items: Option<usize>,
    ) -> Result<Option<Step>, String> {
        let eval = |expression: &Expression| {
            let value =
                optional(expression.eval(scope)).map_err(|failure| format!("paging: {failure}"))?;
            Ok::<_, String>(value.filter(|value| value.is_true() || value.is_number()))
        };
        match self {
            Paging::Link => linked(reply),
            Paging::Page => {
                Ok(items.is_some_and(|items| items > 0).then(|| Step::Cursor(turn.cursor.clone())))
            }
            Paging::Next(cursor) => Ok(eval(cursor)?.map(Step::Cursor)),
            Paging::NextUrl(url) => {
                eval(url)?.map(|url| step_to(&url.to_string(), reply)).transpose()
            }
        }
    }
}

/// The page that a reply's `Link` header calls the next.
pub fn linked(reply: &Reply) -> Result<Option<Step>, String> {
    next_link(&reply.headers).map(|link| step_to(&link, reply)).transpose()
}

fn step_to(link: &str, reply: &Reply) -> Result<Step, String> {
    let url = reply
        .url
        .join(link)
        .map_err(|error| error.to_string())
        .and_then(|url| web_url(url.as_str()));
    url.map(Step::Url).map_err(|problem| format!("the link to the next page: {problem}"))
}

/// How to get from one page to the next.
#[derive(Clone)]
pub enum Step {
    Cursor(Value),
    Url(reqwest::Url),
}

impl Step {
    pub fn take(self, turn: &mut Turn) {
        turn.page += 1;
        match self {
            Step::Cursor(cursor) => turn.cursor = cursor,
            Step::Url(url) => turn.url = Some(url),
        }
    }
}

fn next_link(headers: &HeaderMap) -> Option<String> {
    let is_next = |parameters: &str| {
        let relations =
            RELATION.captures(parameters).and_then(|found| found.get(1).or(found.get(2)));
        relations.is_some_and(|it| {
            it.as_str().split_whitespace().any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    headers.get_all(LINK).iter().find_map(|header| {
        let header = String::from_utf8_lossy(header.as_bytes());
        LINK_VALUE
            .captures_iter(&header)
            .find(|link| is_next(&link[2]))
            .map(|link| link[1].to_owned())
    })
}

impl<'de> Deserialize<'de> for Paging {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Paging, D::Error> {
        deserializer.deserialize_any(PagingVisitor)
    }
}

/// Written out so that any mistake is answered with all four forms.
struct PagingVisitor;

const FORMS: &str = r#""link", "page", { next = "…" } or { next_url = "…" }"#;

impl<'de> Visitor<'de> for PagingVisitor {
    type Value = Paging;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(FORMS)
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Paging, E> {
        match name {
            "link" => Ok(Paging::Link),
            "page" => Ok(Paging::Page),
            _ => Err(E::custom(format!("expected {FORMS}"))),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Paging, A::Error> {
        match (table.next_entry::<String, Expression>()?, table.next_key::<String>()?) {
            (Some((key, next)), None) if key == "next" => Ok(Paging::Next(next)),
            (Some((key, next)), None) if key == "next_url" => Ok(Paging::NextUrl(next)),
            _ => Err(A::Error::custom(format!("expected {FORMS}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_however_it_is_written() {
        let headers = [
            (r#"</1>; rel="prev", </3?fields=a,b;c>; rel="next""#, Some("/3?fields=a,b;c")),
            (r#"</3>;REL=Next,</9>;rel=last"#, Some("/3")),
            (r#"</1>; title="<next>"; rel="first", </3>; rel="last next""#, Some("/3")),
            (r#"</1>; rel="next-archive""#, None),
        ];
        for (header, next) in headers {
            let headers = HeaderMap::from_iter([(LINK, header.parse().unwrap())]);
            assert_eq!(next_link(&headers).as_deref(), next, "{header}");
        }
    }
}
