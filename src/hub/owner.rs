//! The owner's token, and how a command on the same machine comes by it.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use subtle::ConstantTimeEq;

use super::tokens::{hash, new_id, new_secret, owners};
use crate::space::{DEFAULT_SPACE, DataFolder, Token, keep_token_in, write_private};

pub(super) const TOKEN_FILE: &str = "owner.token";
const ADDRESS_FILE: &str = "address";

/// Holds only a hash of the token.
pub struct Owner(String);

impl Owner {
    pub fn token_from_environment() -> Option<String> {
        Some(std::env::var_os("CAIRN_TOKEN")?.to_string_lossy().trim().into())
    }

    pub(super) fn load(folder: &DataFolder) -> Result<Owner> {
        let given = Owner::token_from_environment().filter(|token| !token.is_empty());
        let token = given.map_or_else(|| stored_token(folder.path()), Ok)?;
        Ok(Owner(hash(&token)))
    }

    pub(super) fn hash(&self) -> String {
        self.0.clone()
    }

    pub(super) fn has_hash(&self, offered: &str) -> bool {
        offered.as_bytes().ct_eq(self.0.as_bytes()).into()
    }
}

fn stored_token(folder: &Path) -> Result<String> {
    let path = folder.join(TOKEN_FILE);
    let token = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let token = new_secret()?;
            write_private(&path, &format!("{token}\n")).map(|()| token)
        }
        read => read,
    };
    let token = token.with_context(|| format!("cannot use {}", path.display()))?;
    ensure!(
        !token.trim().is_empty(),
        "{} is empty; delete it to have a new token made",
        path.display()
    );
    Ok(token.trim().into())
}

/// Makes a new token for the hub's owner, or one more for the owner of another space.
pub fn reset_token(folder: &DataFolder, space: &str) -> Result<String> {
    ensure!(folder.space_names()?.iter().any(|it| it == space), "there is no space {space:?}");
    let (secret, path) = (new_secret()?, folder.path().join(TOKEN_FILE));
    if space == DEFAULT_SPACE {
        write_private(&path, &format!("{secret}\n"))
            .with_context(|| format!("cannot write {}", path.display()))?;
    } else {
        let token = Token { id: new_id()?, ..owners(space) };
        keep_token_in(&folder.space(space), &hash(&secret), &token)?;
    }
    Ok(secret)
}

pub(super) fn record_address(folder: &DataFolder, url: &str) -> Result<()> {
    let path = folder.path().join(ADDRESS_FILE);
    write_private(&path, &format!("{url}\n"))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A hub that is running on a data folder of this machine.
pub struct RunningHub {
    pub url: String,
    pub token: Option<String>,
}

impl RunningHub {
    /// A stopped hub's address is not trusted, as another program may be listening there now.
    pub fn on(folder: &Path) -> Option<RunningHub> {
        let read = |name| Some(fs::read_to_string(folder.join(name)).ok()?.trim().to_owned());
        let url = read(ADDRESS_FILE).filter(|_| DataFolder::is_in_use(folder))?;
        Some(RunningHub { url, token: read(TOKEN_FILE) })
    }
}
