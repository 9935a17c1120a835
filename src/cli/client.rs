//! Finding a running hub, and calling its API.

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Method, RequestBuilder, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Global, output};
use crate::api::mcp;
use crate::connector::default_tls;
use crate::connector::poll::web_url;
use crate::hub::{Owner, RunningHub, Settings};
use crate::model::{Json, Verdict};
use crate::space::{Page, SuggestionView};

/// Query parameters. One without a value is left out.
pub type Query<'a> = &'a [(&'a str, Option<String>)];

/// No hub was found, or none answered.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoHub(String);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Absent(String);

/// Ends a command whose write became a suggestion, which has been said. It is no failure.
#[derive(Debug, thiserror::Error)]
#[error("it waits as a suggestion")]
pub struct Suggested;

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: String,
    channel: String,
    wants_json: bool,
}

impl Client {
    pub fn find(global: &Global) -> Result<Client> {
        Client::with(global, Owner::token_from_environment(), "cli")
    }

    /// An assistant is never given the owner's token from the data folder.
    pub fn for_assistant(global: &Global, channel: &str) -> Result<Client> {
        let token = Owner::token_from_environment();
        let token = token.context("set CAIRN_TOKEN to a token from `cairn mcp setup`")?;
        Client::with(global, Some(token), channel)
    }

    fn with(global: &Global, token: Option<String>, channel: &str) -> Result<Client> {
        // A script that failed to make a narrow token must not go on as the owner.
        ensure!(token.as_deref() != Some(""), "CAIRN_TOKEN is empty; give it a token, or unset it");
        let wanted = std::env::var("CAIRN_URL").ok().filter(|url| !url.is_empty());
        let wanted = wanted
            .map(|url| web_url(&url).map_err(|problem| anyhow!("CAIRN_URL {problem}")))
            .transpose()?;
        let (url, token) = match (wanted, token) {
            (Some(url), Some(token)) => (url, token),
            (wanted, token) => find_here(global, wanted, token)?,
        };
        let http = reqwest::Client::builder().tls_backend_preconfigured(default_tls()?).no_proxy();
        let http = http.redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Client { http, url, token, channel: channel.into(), wants_json: global.json })
    }

    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub fn wants_json(&self) -> bool {
        self.wants_json
    }

    /// Prints `value` as JSON if that was asked for, and otherwise what `text` makes of it.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        if self.wants_json { output::json(value) } else { output::say(&text(value)) }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: Query<'_>) -> Result<T> {
        Ok(self.open(path, query).await?.json().await?)
    }

    /// A response whose body is still to be read.
    pub async fn open(&self, path: &[&str], query: Query<'_>) -> Result<Response> {
        self.send(self.request(Method::GET, path).query(query)).await
    }

    /// Every page of a list.
    pub async fn all<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Query<'_>,
    ) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let paging = [("limit", Some("10000".into())), ("cursor", cursor)];
            let page: Page<T> = self.get(path, &[query, &paging].concat()).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        let response = self.send(self.request(method, path).json(body)).await?;
        let (is_held, answer) =
            (response.status() == StatusCode::ACCEPTED, response.json::<Json>().await?);
        if let Some(suggestion) = answer.parse::<SuggestionView>().ok().filter(|_| is_held) {
            self.print(&suggestion, |it| match it.status {
                Verdict::Rejected => {
                    format!("Nothing was changed: an owner has rejected that, as {}.", it.id)
                }
                _ => format!(
                    "It waits for an owner, as the suggestion {} ({}).",
                    it.id,
                    output::word(&it.reason)
                ),
            })?;
            bail!(Suggested);
        }
        Ok(answer.parse()?)
    }

    pub async fn upload<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Query<'_>,
        content_type: &str,
        body: Body,
    ) -> Result<T> {
        let request =
            self.request(Method::POST, path).query(query).header(CONTENT_TYPE, content_type);
        Ok(self.send(request.body(body)).await?.json().await?)
    }

    /// None for what the hub does not have, or does not show.
    pub async fn get_if_there<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        match self.get(path, &[]).await {
            Err(error) if error.is::<Absent>() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", "v1"]).extend(path);
        }
        self.request_to(method, url.as_str())
    }

    fn request_to(&self, method: Method, url: &str) -> RequestBuilder {
        self.http
            .request(method, url)
            .bearer_auth(&self.token)
            .header("Cairn-Channel", &self.channel)
    }

    /// Makes the call of an MCP tool.
    pub async fn relay(&self, call: mcp::Call) -> Result<serde_json::Value, String> {
        let request = self.request_to(call.method, &format!("{}{}", self.url(), call.target));
        let answer = async { Ok(self.send(request.json(&call.body)).await?.json().await?) };
        answer.await.map_err(|error: anyhow::Error| format!("{error:#}"))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let unreachable = |error| {
            NoHub(format!(
                "cannot reach a hub at {}: {}",
                self.url(),
                anyhow::Error::from(error).root_cause()
            ))
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: serde_json::Value = response.json().await.unwrap_or_default();
        match problem["detail"].as_str() {
            Some(detail) if status.as_u16() == 401 => {
                bail!("{detail}; set CAIRN_TOKEN to the right one")
            }
            Some(detail) if status == StatusCode::NOT_FOUND => bail!(Absent(detail.into())),
            Some(detail) => bail!("{detail}"),
            None => bail!("{} answered {status}", self.url()),
        }
    }
}

/// Fills in what the environment leaves out from the data folder. Its token goes only to the
/// address recorded beside it.
fn find_here(global: &Global, wanted: Option<Url>, token: Option<String>) -> Result<(Url, String)> {
    let settings = global.settings()?;
    let running = [settings.data.clone(), Settings::demo_folder(&settings.data)]
        .into_iter()
        .filter_map(|folder| RunningHub::on(&folder));
    let mut running = running.filter_map(|hub| Some((hub.url.parse::<Url>().ok()?, hub.token)));
    let found = running.find(|(url, _)| wanted.as_ref().is_none_or(|wanted| wanted == url));
    match (found, wanted, token) {
        (Some((url, stored)), _, token) => Ok((
            url,
            token
                .or(stored)
                .context("this hub was given its token in CAIRN_TOKEN, so set that here too")?,
        )),
        (None, None, Some(token)) => Ok((super::serve::url_of(settings.listen).parse()?, token)),
        (None, Some(url), _) => bail!(
            "set CAIRN_TOKEN for {url}; the token in the data folder goes only to the hub that runs on it"
        ),
        (None, None, None) => bail!(NoHub(format!(
            "no hub is running on {}; start one with `cairn serve`, \
             name its folder with --data, or set CAIRN_URL and CAIRN_TOKEN",
            settings.data.display()
        ))),
    }
}
