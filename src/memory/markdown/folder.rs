//! The files themselves. No path leaves the folder, by its name or through a link.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64;

use crate::space::{Refusal, WriteError, rename_durably};

pub const FILE_BYTES_MAX: usize = 1 << 20;
const PATH_BYTES_MAX: usize = 200;
const DEPTH_MAX: usize = 6;

pub const IDENTITY: [&str; 3] =
    ["identity/voice.md", "identity/style_guide.md", "identity/author_bio.md"];

pub fn digest(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// Such as `topics/garden.md`.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct FilePath(String);

impl FilePath {
    pub fn new(path: &str) -> Result<FilePath, Refusal> {
        let is_plain = |part: &&str| {
            // A letter's accents and vowel signs are part of it.
            let is_allowed = |c: char| c.is_alphanumeric() || " ._-'’,&+()".contains(c);
            part.starts_with(char::is_alphanumeric)
                && part.graphemes(true).all(|letter| letter.starts_with(is_allowed))
        };
        let parts = Vec::from_iter(path.split('/'));
        let has_place = match parts[..] {
            ["identity" | "topics", name] => name.ends_with(".md"),
            ["projects", _, .., name] => parts.len() <= DEPTH_MAX && name.contains('.'),
            _ => false,
        };
        match has_place && path.len() <= PATH_BYTES_MAX && parts.iter().all(is_plain) {
            true => Ok(FilePath(path.into())),
            false => Err(Refusal::Invalid(format!(
                "path: {path:?} must be identity/NAME.md, topics/NAME.md or projects/PROJECT/NAME.EXT, \
                 in letters, digits, spaces and . _ - ' , & + ( )"
            ))),
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// None unless it is a topic.
    pub fn slug(&self) -> Option<&str> {
        self.0.strip_prefix("topics/")?.strip_suffix(".md")
    }

    pub fn project(&self) -> Option<&str> {
        self.0.strip_prefix("projects/")?.split('/').next()
    }
}

pub struct Folder(pub PathBuf);

fn failed(path: &FilePath, error: &io::Error) -> WriteError {
    WriteError::Unavailable(format!("{}: {error}", path.text()).into())
}

impl Folder {
    /// In the order of their paths. What has no valid path, such as `.git`, is passed over.
    pub fn list(&self) -> Vec<FilePath> {
        let (mut open, mut found) =
            (Vec::from(["identity", "topics", "projects"].map(String::from)), Vec::new());
        open.retain(|top| !self.0.join(top).is_symlink());
        while let Some(within) = open.pop() {
            for entry in fs::read_dir(self.0.join(&within)).into_iter().flatten().flatten() {
                let (name, Ok(sort)) = (entry.file_name(), entry.file_type()) else { continue };
                let path = format!("{within}/{}", name.to_string_lossy());
                if sort.is_file() {
                    found.extend(FilePath::new(&path));
                } else if sort.is_dir() && FilePath::new(&format!("{path}/a.md")).is_ok() {
                    open.push(path);
                }
            }
        }
        found.sort();
        found
    }

    /// None if there is no such file. One byte more than the limit is read of a larger one.
    pub fn read(&self, path: &FilePath) -> Result<Option<Vec<u8>>, WriteError> {
        let (place, mut bytes) = (self.place(path)?, Vec::new());
        if !place.is_file() {
            return Ok(None);
        }
        let read = File::open(place)
            .and_then(|it| it.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes));
        read.map(|_| Some(bytes)).map_err(|error| failed(path, &error))
    }

    /// Writes or deletes it, if it is still as `base` has it: with that digest, or absent.
    pub fn replace(
        &self,
        path: &FilePath,
        base: Option<&str>,
        text: Option<&str>,
    ) -> Result<(), WriteError> {
        let place = self.place(path)?;
        let draft = place.with_file_name(".draft");
        text.map_or(Ok(()), |text| write_draft(&draft, &place, text))
            .map_err(|it| failed(path, &it))?;
        // This comes last, so that only an edit in the instant before the rename could be missed.
        let found = self.read(path)?.map(|bytes| digest(&bytes));
        if found.as_deref() != base {
            fs::remove_file(&draft).ok();
            let why = match base {
                None => "is there already; read it, and give its digest as `base`",
                Some(_) => "has changed since it was read; read it again",
            };
            return Err(Refusal::Conflict(format!("{} {why}", path.text())).into());
        }
        let outcome =
            if text.is_some() { rename_durably(&draft, &place) } else { fs::remove_file(&place) };
        outcome.map_err(|error| failed(path, &error))
    }

    fn place(&self, path: &FilePath) -> Result<PathBuf, Refusal> {
        let place = self.0.join(path.text());
        match place.ancestors().take_while(|it| *it != self.0).any(Path::is_symlink) {
            true => Err(Refusal::Invalid(format!("path: {} leads through a link", path.text()))),
            false => Ok(place),
        }
    }
}

/// It is given the mode of the file that it will replace.
fn write_draft(draft: &Path, place: &Path, text: &str) -> io::Result<()> {
    draft.parent().map(fs::create_dir_all).transpose()?;
    match fs::remove_file(draft) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut file = OpenOptions::new().write(true).create_new(true).open(draft)?;
    fs::metadata(place).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
}

#[cfg(test)]
mod tests {
    use super::FilePath;

    #[test]
    fn a_name_may_be_in_any_script() {
        for name in ["स्वास्थ्य", "บ้านเช่า", "cafe\u{301}", "Ana's (old) flat"]
        {
            assert!(FilePath::new(&format!("topics/{name}.md")).is_ok(), "{name}");
        }
        assert!(FilePath::new("topics/a\u{202e}b.md").is_err());
    }
}
