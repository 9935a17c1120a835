//! Passing work on to a space's leader, and doing what other nodes pass on.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::Member;
use super::member::PATIENCE;
use crate::cluster::{CallError, Incoming};
use crate::hub::{Hub, Spaces};
use crate::space::{Upstream, WriteError};

const RETRY: Duration = Duration::from_millis(100);

/// A leader that hands over cleanly may still be finishing what it was asked.
const LAST_WORD: Duration = Duration::from_secs(1);

/// A request, whose `line` is its method and target, or a response, whose `line` is its status.
#[derive(Deserialize, Serialize)]
pub struct HttpMessage {
    pub line: String,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

#[derive(Deserialize, Serialize)]
enum Work {
    Http(HttpMessage),
    /// An operational value, such as a browser's session.
    Keep(String, Option<Vec<u8>>),
}

#[derive(Deserialize, Serialize)]
enum Answer {
    Done(Option<HttpMessage>),
    Failed(String),
    /// Nothing was done.
    NotLeading,
}

/// What came of passing a request on.
pub enum Passed {
    Answered(HttpMessage),
    /// This node has become the leader meanwhile.
    Returned(HttpMessage),
}

impl Member {
    /// Waits while the space is between leaders. Tells whether this node is the one.
    pub async fn is_leader(&self) -> Result<bool, WriteError> {
        Ok(self.leader().await?.is_none())
    }

    pub async fn pass_on(&self, request: HttpMessage) -> Result<Passed, WriteError> {
        let work = Work::Http(request);
        match (self.ask_leader(&work).await?.flatten(), work) {
            (Some(response), _) => Ok(Passed::Answered(response)),
            (None, Work::Http(request)) => Ok(Passed::Returned(request)),
            (None, Work::Keep(..)) => unreachable!("it was made just above"),
        }
    }

    /// None if this node leads. It is sent again only if it is known not to have been done.
    async fn ask_leader(&self, work: &Work) -> Result<Option<Option<HttpMessage>>, WriteError> {
        let (began, unavailable) =
            (Instant::now(), |why: &str| Err(WriteError::Unavailable(why.into())));
        while began.elapsed() < PATIENCE {
            let Some(leader) = self.leader().await? else { return Ok(None) };
            let (mut standing, call) = (self.standing.subscribe(), (&self.name, work));
            let is_out_of_reach = async {
                standing
                    .wait_for(|it| it.leader.as_ref() != Some(&leader) || it.trouble.is_some())
                    .await
                    .map(drop)
                    .ok();
                sleep(LAST_WORD).await;
            };
            let answer = tokio::select! {
                answer = self.cluster.call(&leader, &call) => answer,
                () = is_out_of_reach => return unavailable("its leader stopped answering, and may have stored it"),
            };
            match answer {
                Ok(Answer::Done(response)) => return Ok(Some(response)),
                Ok(Answer::Failed(why)) => return unavailable(&why),
                Ok(Answer::NotLeading) | Err(CallError::Absent) => sleep(RETRY).await,
                Err(CallError::Failed(error)) => return Err(error.into()),
            }
        }
        unavailable("the space's leader cannot be reached")
    }
}

impl Upstream for Member {
    fn keep(&self, key: String, value: Option<Vec<u8>>) -> BoxFuture<'_, Result<(), WriteError>> {
        Box::pin(async move {
            let answer = self.ask_leader(&Work::Keep(key, value)).await?;
            answer.map(drop).ok_or(WriteError::Unavailable("the space is starting again".into()))
        })
    }
}

impl Spaces {
    /// Does what other nodes pass on, until the hub stops. `serve` answers a request.
    pub async fn take_calls<F>(
        self: Arc<Spaces>,
        serve: impl Fn(HttpMessage) -> F + Clone + Send + Sync + 'static,
    ) -> Option<()>
    where
        F: Future<Output = anyhow::Result<HttpMessage>> + Send,
    {
        let cluster = self.fleet.as_ref()?.cluster.clone();
        let mut incoming: Incoming = cluster.incoming().await.ok()?;
        loop {
            let ((space, work), inbox): ((String, Work), _) = incoming.next().await?;
            let (spaces, cluster, serve) = (self.clone(), cluster.clone(), serve.clone());
            tokio::spawn(async move {
                cluster.answer(inbox, spaces.do_work(&space, work, serve)).await
            });
        }
    }

    async fn do_work<F>(&self, space: &str, work: Work, serve: impl Fn(HttpMessage) -> F) -> Answer
    where
        F: Future<Output = anyhow::Result<HttpMessage>>,
    {
        let leads = |hub: &Arc<Hub>| {
            hub.member.as_ref().is_some_and(|it| it.leads()) && !hub.stopping.is_cancelled()
        };
        let Some(hub) = self.get(space).and_then(Result::ok).filter(leads) else {
            return Answer::NotLeading;
        };
        let done = match work {
            Work::Http(request) => serve(request).await.map(Some),
            Work::Keep(key, value) => {
                let kept = hub.space.keep(key, value).await;
                kept.map_err(Into::into).and_then(|()| hub.reload_access()).map(|()| None)
            }
        };
        done.map_or_else(|error| Answer::Failed(format!("{error:#}")), Answer::Done)
    }
}
