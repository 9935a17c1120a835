//! Handles are the names by which an entity is found again when a source or a user mentions it.
//! They are stored in the log, so their spelling is fixed.

use compact_str::format_compact;

use crate::model::kind::DEVICE;
use crate::model::{Entity, Text};

const ADDRESS_BYTES_MAX: usize = 320;

/// A name as it is compared: without case or spaces.
pub fn fold(name: &str) -> Text {
    folded(name).collect()
}

pub fn is_same_name(one: &str, other: &str) -> bool {
    folded(one).eq(folded(other))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !c.is_whitespace()).flat_map(char::to_lowercase)
}

/// An area or a floor. It keeps each name that it has had, so sources that use an old one find it.
pub fn place(kind: &str, name: &str) -> Text {
    format_compact!("{kind}:{}", fold(name))
}

/// An area whose name is also in use on another floor.
pub fn area_on_floor(name: &str, floor: &str) -> Text {
    format_compact!("area_on:{} {}", fold(floor), fold(name))
}

/// Something that a connector refers to by a key of its own, such as a device or an assignee.
pub fn mention(connector: &str, kind: &str, key: &str) -> Text {
    format_compact!("mention:{connector}/{kind}/{key}")
}

/// Something that a mirror has, by the key that a connector with it at first hand would use.
pub fn twin(kind: &str, key: &str) -> Text {
    format_compact!("twin:{kind}/{key}")
}

pub fn has_twin(entity: &Entity) -> bool {
    entity.handles.iter().any(|handle| handle.starts_with("twin:"))
}

/// The key that an entity had before its device was replaced.
pub fn retired(connector: &str, key: &str) -> Text {
    format_compact!("retired:{connector}/{key}")
}

/// Marks a handle that a device had before it was replaced.
pub fn former(handle: &str) -> Text {
    format_compact!("former:{handle}")
}

pub fn is_from_source(handle: &str) -> bool {
    handle.starts_with("mention:") || handle.starts_with("twin:")
}

/// Each connector and key by which a device is mentioned, less its former ones.
pub fn device_keys(device: &Entity) -> impl Iterator<Item = (&str, &str)> {
    let mentions = device
        .handles
        .iter()
        .filter(|held| device.kind() == DEVICE && !device.handles.contains(&former(held)));
    mentions.filter_map(|held| held.strip_prefix("mention:")?.split_once("/device/"))
}

pub fn device_group(name: &str) -> Text {
    format_compact!("group:{}", fold(name))
}

/// The space's own user.
pub const SELF: &str = "self";

pub fn retired_key(handle: &str) -> Option<(&str, &str)> {
    handle.strip_prefix("retired:")?.split_once('/')
}

/// The handles by which a person is reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Email,
    Phone,
    Account,
}

impl Sort {
    pub fn of(handle: &str) -> Option<Sort> {
        let prefix = handle.split_once(':')?.0;
        [Sort::Email, Sort::Phone, Sort::Account].into_iter().find(|sort| sort.field() == prefix)
    }

    /// Its name in a request, and the prefix of its handles.
    pub fn field(self) -> &'static str {
        match self {
            Sort::Email => "email",
            Sort::Phone => "phone",
            Sort::Account => "handle",
        }
    }

    fn of_address(self, address: &str) -> Result<Text, String> {
        match address.len() <= ADDRESS_BYTES_MAX {
            true => Ok(format_compact!("{}:{address}", self.field())),
            false => Err(format!("must not be longer than {ADDRESS_BYTES_MAX} bytes")),
        }
    }
}

pub fn email(text: &str) -> Result<Text, String> {
    let folded = fold(text);
    let address = folded.trim_start_matches("mailto:").trim_matches(['<', '>']);
    match address.split_once('@') {
        Some((user, host)) if !user.is_empty() && !host.is_empty() => {
            Sort::Email.of_address(address)
        }
        _ => Err(format!("{text:?} is not an address")),
    }
}

/// A number without its country's code is not guessed at, so it differs from the same one with it.
pub fn phone(text: &str) -> Result<Text, String> {
    let bare = fold(text).trim_start_matches("tel:").replace("(0)", "");
    let bare = bare.replace(['-', '.', '/', '(', ')', '\u{2010}', '\u{2011}', '\u{2013}'], "");
    let abroad = bare.strip_prefix('+').or(bare.strip_prefix("00"));
    let digits = abroad.unwrap_or(&bare);
    if !(3..=20).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("{text:?} is not a phone number, such as +44 20 7946 0000"));
    }
    Sort::Phone.of_address(&format!("{}{digits}", if abroad.is_some() { "+" } else { "" }))
}

pub fn account(text: &str) -> Result<Text, String> {
    let folded = fold(text);
    match folded.split_once(':').map(|(service, name)| (service, name.trim_start_matches('@'))) {
        Some((service, name)) if !service.is_empty() && !name.is_empty() => {
            Sort::Account.of_address(&format!("{service}:{name}"))
        }
        _ => Err(format!("{text:?} is not a service and an account, such as github:ana")),
    }
}

/// Each handle that an address could be.
pub fn readings(address: &str) -> impl Iterator<Item = Text> {
    [email(address), phone(address), account(address)].into_iter().flatten()
}

pub fn address(handle: &str) -> Option<&str> {
    Sort::of(handle).and(handle.split_once(':')).map(|(_, address)| address)
}

pub fn addresses_of(entity: &Entity, sort: Sort) -> impl Iterator<Item = &str> {
    entity.handles.iter().filter(move |it| Sort::of(it) == Some(sort)).filter_map(|it| address(it))
}
