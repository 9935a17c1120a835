//! What an assistant would be given for a question.

use axum::response::Response;
use maud::html;

use super::framed;
use crate::memory::{ContextRequest, Query};
use crate::web::frame::Tab;
use crate::web::parts::{card, sentence};
use crate::web::visit::Visit;

pub async fn page(visit: Visit) -> Response {
    let context = match visit.param("q") {
        Some(question) => {
            let query = Query::new(question, 0);
            let request = ContextRequest {
                query,
                conversation: None,
                max_tokens: None,
                is_forced: false,
                is_trial: true,
            };
            Some(visit.caller.hub.memory.context(visit.reader.clone(), request).await)
        }
        None => None,
    };
    visit.show(Tab::Memory, |visit| {
        framed(visit, html! {
            form.filters #filters role="search" data-filter {
                input type="search" name="q" value=[visit.param("q")] placeholder="Turn off the lamp that Alice installed" aria-label="A question";
            }
            @match context {
                None => p.muted { "Type what you might say to an assistant, and see what Cairn would give it. Nothing is stored." },
                Some(context) => {
                    @for it in &context.diagnostics { p.notice.warn[it.level == "warning"] { (sentence(&it.message)) } }
                    @if !context.system_context.is_empty() {
                        (card("What an assistant is given", html! {
                            pre { (context.system_context) }
                            p.meta { "About " (context.metadata.tokens) " tokens." }
                        }))
                    }
                }
            }
        })
    })
}
