use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use super::{Global, logging, say};
use crate::demo::Demo;
use crate::hub::{Overrides, Settings, Spaces};
use crate::space::{DataFolder, release_memory};
use crate::{api, web};

/// How long requests that are under way get to finish when the hub stops.
const DRAIN: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve the API and webhooks [default: 127.0.0.1:8470]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// A second address that serves only webhooks
    #[arg(long, value_name = "ADDR", value_parser = address)]
    hooks_listen: Option<SocketAddr>,
    /// Run exactly the *.toml files in this folder [default: connectors, beside the settings file]
    #[arg(long, value_name = "DIR")]
    connectors: Option<PathBuf>,
    /// Run the rules in this folder [default: rules, beside the settings file; none with --connectors]
    #[arg(long, value_name = "DIR")]
    rules: Option<PathBuf>,
    /// Run a simulated home, with its data apart from yours
    #[arg(long, conflicts_with_all = ["connectors", "rules"])]
    demo: bool,
    /// How the lines on standard error are written
    #[arg(long, env = "CAIRN_LOG_FORMAT", value_enum, default_value_t = logging::Format::Text)]
    log_format: logging::Format,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "give an IP address and a port, such as 127.0.0.1:8470")
}

pub fn run(args: Args, global: &Global) -> Result<()> {
    let Args { listen, hooks_listen, connectors, rules, demo, log_format } = args;
    for (of, folder) in [("connectors", &connectors), ("rules", &rules)] {
        if let Some(folder) = folder {
            ensure!(folder.is_dir(), "there is no folder of {of} at {}", folder.display());
        }
    }
    let overrides = Overrides { listen, hooks_listen, connectors, rules, ..global.overrides() };
    let mut settings = Settings::load(overrides)?;
    if demo {
        Demo::set_apart(&mut settings);
        settings.hooks_listen = hooks_listen;
    }
    logging::start(log_format)?;
    // Inputs and the writer have threads of their own, so these serve only HTTP.
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(2).max_blocking_threads(16).enable_all().build()?;
    let outcome = runtime.block_on(serve(settings, demo, global));
    runtime.shutdown_background();
    outcome
}

async fn serve(settings: Settings, is_demo: bool, global: &Global) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let folder = DataFolder::open_or_create(&settings.data)?;
    let listener = bind(settings.listen, "--listen").await?;
    let hooks_listener = match settings.hooks_listen {
        Some(address) => Some(bind(address, "--hooks-listen").await?),
        None => None,
    };
    let demo = if is_demo { Some(Demo::prepare(&settings).await?) } else { None };
    let (spaces, hub) = Spaces::start(settings.clone(), folder).await?;
    let url = url_of(listener.local_addr()?);
    // A hub on a full disk can still be read.
    if let Err(error) = spaces.announce(&url) {
        tracing::warn!("commands may need CAIRN_URL to find this hub: {error:#}");
    }
    if let Some(demo) = demo {
        say(&demo.start(&hub, &url, &invocation(global)).await?)?;
    }

    let mut servers = JoinSet::new();
    tracing::info!(
        "serving {url}, with data in {} and connectors in {}",
        settings.data.display(),
        settings.connectors.display()
    );
    let link = api::SignInLink::with(&spaces.sign_in_code(None)?).path;
    // A service may have nowhere to print, and the hub is no less use for that.
    say(&format!(
        "Open {url}{link}\nThat link works once, for ten minutes; `cairn open` makes another."
    ))
    .ok();
    let router = api::router(spaces.clone()).merge(web::router(spaces.clone()));
    servers.spawn(api::serve(listener, router, spaces.stopping.clone()));
    if let Some(listener) = hooks_listener {
        tracing::info!("serving only webhooks on {}", listener.local_addr()?);
        servers.spawn(api::serve(
            listener,
            api::hooks_router(spaces.clone()),
            spaces.stopping.clone(),
        ));
    }
    release_memory();
    if hub.connectors.slots().is_empty() && spaces.fleet.is_none() {
        tracing::info!("there are no connector files yet; `cairn init` writes a starter folder");
    }
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    spaces.stopping.cancel();
    tokio::time::timeout(DRAIN, servers.join_all()).await.ok();
    spaces.stop().await.context("the hub did not stop cleanly")?;
    tracing::info!("stopped");
    Ok(())
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use, so choose another address with {flag}")
        }
        _ => anyhow!("cannot listen on {address}: {error}"),
    })
}

/// How this machine reaches a listener.
pub fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}")
}

/// What to type to run this program against this hub.
fn invocation(global: &Global) -> String {
    let quoted = |text: String| {
        if text.contains([' ', '\'', '"', '$']) {
            format!("'{}'", text.replace('\'', r"'\''"))
        } else {
            text
        }
    };
    let program = std::env::args_os()
        .next()
        .map_or("cairn".into(), |program| program.to_string_lossy().into_owned());
    let flags = [("--config", &global.config), ("--data", &global.data)];
    let flags = flags.into_iter().filter_map(|(flag, path)| {
        Some(format!(" {flag} {}", quoted(path.as_ref()?.display().to_string())))
    });
    quoted(program) + &flags.collect::<String>()
}
