//! Plain data: ids, times, values, events, entities and facts.
//!
//! Invariant: the serde names of [`Change`], and of all that it holds, are the stored format.
//! Fields and variants can be added; none is renamed or removed.

mod access;
mod action;
pub mod calendar;
mod entity;
mod event;
mod fact;
mod helper;
mod id;
mod memory;
mod notice;
mod observation;
mod recall;
mod record;
mod source;
mod suggestion;
mod summary;
mod time;
mod turn;
mod value;
mod via;

pub use access::*;
pub use action::*;
pub use entity::*;
pub use event::*;
pub use fact::*;
pub use helper::*;
pub use id::*;
pub use memory::*;
pub use notice::*;
pub use observation::*;
pub use recall::*;
pub use record::*;
pub use source::*;
pub use suggestion::*;
pub use summary::*;
pub use time::*;
pub use turn::*;
pub use value::*;
pub use via::*;

/// A string that needs no allocation when it is short, as most keys and states are.
pub type Text = compact_str::CompactString;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
