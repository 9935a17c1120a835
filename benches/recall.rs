//! Recall among 100,000 items, against a bare tantivy query of the same index and a bare scan of the
//! same vectors. It fetches the default model.
//!
//! `cargo bench --bench recall`. It fails if Cairn misses a target.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod load;
#[path = "../tests/hub/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest of the rig")]
mod rig;

use std::hint::black_box;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use load::{median, millis};
use rig::memory::with_embeddings;
use rig::{Hub, until};
use serde_json::{Value, json};
use tantivy::collector::TopDocs;
use tantivy::query::BooleanQuery;
use tantivy::{Index, TantivyDocument, Term};
use wide::{i16x16, i32x8};
use xxhash_rust::xxh3::xxh3_64;

const CONVERSATIONS: usize = 900;
const TURNS_EACH: usize = 100;
const MEMORIES: usize = 10_000;
const QUERIES: usize = 500;
const ROUNDS: usize = 10;
const WORDS_RATIO_MAX: f64 = 5.0;
const SCANS_MAX: f64 = 1.5;

/// The file of vectors has a header, and rows of a checksum, a digest, a scale and 384 levels.
const HEADER_BYTES: usize = 16;
const ROW_BYTES: usize = 404;
/// So many are really embedded. The rest repeat those, as embedding all would take half an hour.
const EMBEDDED: usize = 1_000;

fn main() -> ExitCode {
    let (mut hub, mut dice) = (with_embeddings("", &[]), Dice(1));
    let queries = Vec::from_iter((0..QUERIES).map(|_| dice.words(4)));
    hub.server.command.env("CAIRN_SEMANTIC", "off");
    hub.start();
    fill(&hub, &mut dice);
    let small = hub.space("small").token;
    hub.bearing(&small).post("/memories", json!({ "text": "one memory" }));
    let time = |hub: &Hub, token: &str, query: &str| {
        let answer = hub.bearing(token).post("/recall", json!({ "query": query }));
        answer["took_ms"].as_f64().unwrap()
    };
    let (large, search) = (hub.agent().token, hub.path("data/spaces/default/search"));
    let [by_words, small_by_words, bare] = in_turns(
        &queries,
        [
            &|query| time(&hub, &large, query),
            &|query| time(&hub, &small, query),
            &bare_query(&search.join("words")),
        ],
    );

    hub.server.command.env_remove("CAIRN_SEMANTIC");
    hub.restart();
    let vectors = give_vectors(&mut hub, &search);
    until("the small space", || is_ready(&hub.bearing(&small).get("/status")));
    let [by_both, small_by_both, scan] = in_turns(
        &queries,
        [&|query| time(&hub, &large, query), &|query| time(&hub, &small, query), &|_| {
            bare_scan(&vectors)
        }],
    );
    let (embedding, ratio) = (small_by_both - small_by_words, by_words / bare);
    let scans = (by_both - by_words - embedding) / scan;
    println!(
        "By words: {by_words:.2} ms, and bare {bare:.2} ms: {ratio:.1} times (the limit is {WORDS_RATIO_MAX})"
    );
    println!("With embeddings: {by_both:.1} ms, of which the query's takes {embedding:.1} ms");
    println!("A bare scan: {scan:.1} ms, so that adds {scans:.2} scans (the limit is {SCANS_MAX})");
    ExitCode::from(u8::from(ratio > WORDS_RATIO_MAX || scans > SCANS_MAX))
}

/// The median time of each case. They take turns, as the machine's speed drifts by more than a scan takes.
fn in_turns(queries: &[String], cases: [&dyn Fn(&str) -> f64; 3]) -> [f64; 3] {
    let mut times = cases.map(|_| Vec::new());
    for round in queries.chunks(QUERIES / ROUNDS) {
        for (case, times) in cases.iter().zip(&mut times) {
            times.extend(round.iter().map(|query| case(query)));
        }
    }
    times.map(|times| median(times.into_iter()))
}

struct Dice(u64);

impl Dice {
    /// Made-up words that no stemmer changes. They follow Zipf's law from the 30th to the 30,000th,
    /// as a language's do without its stop words.
    fn words(&mut self, count: usize) -> String {
        let word = |_| {
            self.0 = xxh3_64(&self.0.to_le_bytes());
            let rank = (30.0 * 1_000_f64.powf(self.0 as f64 / u64::MAX as f64)) as usize;
            let syllable =
                |it: usize| [b"bdfgklmnprt"[it % 11], b"aou"[it / 11 % 3]].map(char::from);
            String::from_iter([rank, rank / 33, rank / 1_089].map(syllable).concat()) + "k"
        };
        Vec::from_iter((0..count).map(word)).join(" ")
    }
}

fn is_ready(status: &Value) -> bool {
    status["index"]["pending"] == 0 && status["index"]["semantic"] == true
}

fn fill(hub: &Hub, dice: &mut Dice) {
    for conversation in 0..CONVERSATIONS {
        let turn = |at| json!({ "role": (["user", "assistant"][at % 2]), "text": dice.words(5 + at % 21) });
        hub.add_turns(&format!("c{conversation}"), (0..TURNS_EACH).map(turn).collect());
    }
    (0..MEMORIES).for_each(|_| drop(hub.remember(&dice.words(6))));
    hub.until_curated();
    until("the index", || hub.get("/status")["index"]["pending"] == 0);
    // Its segments are merged in the background.
    std::thread::sleep(Duration::from_secs(5));
}

/// Times a search for the ten best by any of the terms, with their stored text.
fn bare_query(folder: &Path) -> impl Fn(&str) -> f64 + use<> {
    let index = Index::open_in_dir(folder).unwrap();
    let (searcher, field) =
        (index.reader().unwrap().searcher(), index.schema().get_field("terms").unwrap());
    assert_eq!(searcher.num_docs() as usize, CONVERSATIONS * TURNS_EACH + MEMORIES);
    let ask = move |query: &str| {
        let terms = query.split(' ').map(|word| Term::from_field_text(field, word));
        let query = BooleanQuery::new_multiterms_query(terms.collect());
        let best = searcher.search(&query, &TopDocs::with_limit(10).order_by_score()).unwrap();
        assert_eq!(best.len(), 10);
        Vec::from_iter(best.iter().map(|(_, at)| searcher.doc::<TantivyDocument>(*at).unwrap()))
    };
    move |query| millis(|| ask(query))
}

/// Gives the file as it then is.
fn give_vectors(hub: &mut Hub, search: &Path) -> Vec<u8> {
    let (file, enough) = (search.join("vectors"), HEADER_BYTES + EMBEDDED * ROW_BYTES);
    for part in 1..=10 {
        until("vectors", || {
            file.metadata().is_ok_and(|it| it.len() as usize >= enough * part / 10)
        });
    }
    hub.stop();
    let real = std::fs::read(&file).unwrap();
    let (mut all, mut rows) =
        (real[..HEADER_BYTES].to_vec(), real[HEADER_BYTES..].chunks_exact(ROW_BYTES).cycle());
    let searcher = Index::open_in_dir(search.join("words")).unwrap().reader().unwrap().searcher();
    for segment in searcher.segment_readers() {
        let digests = segment.fast_fields().u64("digest").unwrap();
        for digest in segment.doc_ids_alive().filter_map(|doc| digests.first(doc)) {
            let body = [&digest.to_le_bytes()[..], &rows.next().unwrap()[16..]].concat();
            all.extend(xxh3_64(&body).to_le_bytes().into_iter().chain(body));
        }
    }
    std::fs::write(&file, &all).unwrap();
    hub.start();
    until("the index", || is_ready(&hub.get("/status")));
    all
}

/// The likeness of one vector with every other, and the best of those.
fn bare_scan(file: &[u8]) -> f64 {
    let rows = || file[HEADER_BYTES..].chunks_exact(ROW_BYTES).map(|row| &row[ROW_BYTES - 384..]);
    let scan = |query: &[u8]| {
        let widen = |levels: &[u8; 16]| i16x16::from_i8x16(bytemuck::cast(*levels));
        let query = Vec::from_iter(query.as_chunks().0.iter().map(widen));
        let likeness = |row: &[u8]| {
            let pairs = row.as_chunks().0.iter().zip(&query);
            pairs.fold(i32x8::ZERO, |sums, (own, other)| sums + widen(own).dot(*other)).reduce_add()
        };
        rows().map(likeness).max()
    };
    millis(|| scan(black_box(rows().next().unwrap())))
}
