//! Handing freed memory back to the system. glibc would otherwise keep all that the busiest
//! moment needed, for as long as the hub runs.

/// After so many events, the next quiet moment is worth a trim.
const BURST_EVENTS: u64 = 1_000;

#[derive(Default)]
pub(super) struct Trimmer {
    seen_seq: u64,
    trimmed_seq: u64,
}

impl Trimmer {
    /// Is told the last `seq` at each tick with nothing pending.
    pub fn tick(&mut self, seq: u64) {
        let is_quiet = std::mem::replace(&mut self.seen_seq, seq) == seq;
        if is_quiet && seq.abs_diff(self.trimmed_seq) >= BURST_EVENTS {
            self.trimmed_seq = seq;
            release_memory();
        }
    }
}

/// Is called before any thread starts. With an arena for each, the slack in them grows as threads come and go.
pub fn share_one_arena() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks each arena while it works.
    unsafe {
        libc::malloc_trim(0);
    }
}
