//! Taking connections, so that no number of idle ones can keep others out.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

const CONNECTIONS_MAX: u32 = 2_048;
const FILES_WANTED: u64 = 16_384;

/// A connection that takes longer to send the head of its next request is closed.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const HEAD_BYTES_MAX: usize = 64 << 10;

/// Ends once `stopping` is cancelled and every request has been answered.
pub async fn serve(mut listener: TcpListener, router: Router, stopping: CancellationToken) {
    let most = connections_max();
    let (room, mut closing) = (Arc::new(Semaphore::new(most as usize)), stopping.child_token());
    while let Some((stream, _)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        if room.available_permits() == 0 {
            // The idle ones close at once, and the rest when they have been answered.
            std::mem::replace(&mut closing, stopping.child_token()).cancel();
        }
        let (permit, closing) = (room.clone().acquire_owned().await, closing.clone());
        let router = router.clone();
        tokio::spawn(async move {
            converse(stream, router, closing).await;
            drop(permit);
        });
    }
    drop(listener);
    room.acquire_many(most).await.ok();
}

async fn converse(stream: TcpStream, router: Router, closing: CancellationToken) {
    stream.set_nodelay(true).ok();
    // Until something is sent, no buffer is needed.
    let first = closing.run_until_cancelled(tokio::time::timeout(HEAD_TIMEOUT, stream.readable()));
    if !matches!(first.await, Some(Ok(Ok(())))) {
        return;
    }
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(HEAD_BYTES_MAX);
    let (router, has_asked) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let service = service_fn(|request| {
        has_asked.store(true, Relaxed);
        router.call(request)
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // hyper would wait for the rest of a first request that has only been begun.
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() && has_asked.load(Relaxed) {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

/// Many systems allow 1,024 open files until a program asks for more. Most must stay for the rest
/// of the hub, and for a second listener.
fn connections_max() -> u32 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(FILES_WANTED);
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
    let files = getrlimit(Resource::Nofile).current.unwrap_or(FILES_WANTED);
    u32::try_from(files / 3).unwrap_or(u32::MAX).clamp(1, CONNECTIONS_MAX)
}
