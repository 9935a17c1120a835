//! A PDF is read by another run of this program, within limits. Its parser can panic, loop or fill
//! the memory on a file that anybody could have made, and the hub must outlive that.

use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

/// The hidden command that does the reading.
pub const PDF_COMMAND: &str = "read-pdf";

const PATIENCE: Duration = Duration::from_secs(120);
const MEMORY_BYTES_MAX: u64 = 1 << 30;

pub async fn pages(bytes: &[u8]) -> Result<Vec<String>, String> {
    static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);
    let _turn = ONE_AT_A_TIME.acquire().await;
    let output = match tokio::time::timeout(PATIENCE, run_reader(bytes)).await {
        Ok(output) => {
            output.map_err(|error| format!("the reader of PDFs cannot be run: {error}"))?
        }
        Err(_) => return Err("reading it took over two minutes".into()),
    };
    let last_line =
        output.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let answer: Result<Vec<String>, String> =
        serde_json::from_slice(last_line).unwrap_or(Err("it is damaged, or too intricate".into()));
    answer.map_err(|why| format!("it cannot be read as a PDF: {why}"))
}

async fn run_reader(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.arg(PDF_COMMAND).env_clear().kill_on_drop(true);
    let mut reader =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    if let Some(mut input) = reader.stdin.take() {
        input.write_all(bytes).await?;
    }
    Ok(reader.wait_with_output().await?.stdout)
}

/// Reads a PDF from standard input, and prints its pages, or what is wrong with it, as a line of JSON.
pub fn print_pdf_pages() -> Result<()> {
    // Not every system has these limits, and the hub's patience holds on all.
    let limits = [
        (Resource::Data, MEMORY_BYTES_MAX),
        (Resource::Cpu, PATIENCE.as_secs()),
        (Resource::Core, 0),
    ];
    for (resource, most) in limits {
        setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) }).ok();
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let answer = extract(&bytes).map_err(|error| format!("{error:#}"));
    println!("\n{}", serde_json::to_string(&answer)?);
    Ok(())
}

fn extract(bytes: &[u8]) -> Result<Vec<String>> {
    let mut document = Document::load_mem(bytes).ok().context("it is damaged, or is not one")?;
    ensure!(!document.is_encrypted() || document.decrypt("").is_ok(), "it needs a password");
    let page = |number: u32| {
        let mut text = String::new();
        let read = output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number);
        read.with_context(|| format!("page {number}"))?;
        Ok(text.replace('\0', ""))
    };
    document.get_pages().into_keys().map(page).collect()
}
