/// Hands freed memory back to the system. glibc would otherwise keep all that the busiest moment
/// needed, in the arena of each thread, for as long as the hub runs.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks each arena while it works.
    unsafe {
        libc::malloc_trim(0);
    }
}
