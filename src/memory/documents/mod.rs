//! Reading a text, Markdown or PDF file into passages.

mod pdf;

use xxhash_rust::xxh3::xxh3_128;

pub use pdf::{PDF_COMMAND, print_pdf_pages};

use super::prose::{head, sentences, tokens};
use crate::model::{Cover, Id, Passage};

pub const FILE_BYTES_MAX: usize = 25 << 20;
const TEXT_BYTES_MAX: usize = 4 << 20;

/// A passage ends with a paragraph once it has the first, and with a sentence before it has the second.
const PASSAGE_TOKENS: std::ops::Range<usize> = 80..220;

/// The error says what is wrong with the file.
pub async fn read(
    name: &str,
    about: Option<Id>,
    bytes: &[u8],
) -> Result<(Cover, Vec<Passage>), String> {
    let is_pdf = bytes.starts_with(b"%PDF-") || name.to_lowercase().ends_with(".pdf");
    let pages = match is_pdf {
        true => pdf::pages(bytes).await?,
        false => decode(bytes)?.split('\u{c}').map(String::from).collect(),
    };
    if pages.iter().map(String::len).sum::<usize>() > TEXT_BYTES_MAX {
        return Err(format!("it has over {} MiB of text; split it", TEXT_BYTES_MAX >> 20));
    }
    let of_page = |(page, text): (u32, &String)| {
        passages(text).into_iter().map(move |text| Passage { page, text })
    };
    let all = tokio::task::block_in_place(|| Vec::from_iter((1..).zip(&pages).flat_map(of_page)));
    if all.is_empty() {
        let hint = if is_pdf { "; a scan needs its text recognised first" } else { "" };
        return Err(format!("it has no text{hint}"));
    }
    let digest = format!("{:032x}", xxh3_128(pages.join("\u{c}").as_bytes())).into();
    Ok((Cover { name: name.trim().into(), about, pages: pages.len() as u32, digest }, all))
}

/// Lines end in `\n`, however they were saved.
pub(super) fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("it is not text in UTF-8; save it as that".into());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A heading begins a new one.
fn passages(page: &str) -> Vec<String> {
    let (mut done, mut open) = (Vec::new(), String::new());
    for mut piece in sentences(page) {
        let has_ended = open.ends_with("\n\n") && tokens(&open) >= PASSAGE_TOKENS.start;
        let is_heading =
            piece.starts_with('#') && !open.trim_end().lines().all(|it| it.starts_with('#'));
        if has_ended || is_heading || tokens(&open) + tokens(piece) > PASSAGE_TOKENS.end {
            done.push(std::mem::take(&mut open));
        }
        while let start = head(piece, PASSAGE_TOKENS.end)
            && start.len() < piece.len()
        {
            let words = start.rfind(' ').map_or(start, |space| &start[..=space]);
            done.push(words.into());
            piece = &piece[words.len()..];
        }
        open.push_str(piece);
    }
    done.push(open);
    done.iter().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect()
}
