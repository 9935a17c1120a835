use std::{env, thread};

/// Without it, the embedding model's library reads `/proc/cpuinfo` before every multiplication.
const THREADS: &str = "RAYON_NUM_THREADS";

fn main() -> std::process::ExitCode {
    if let (None, Ok(cores)) = (env::var_os(THREADS), thread::available_parallelism()) {
        // SAFETY: no other thread has started.
        unsafe { env::set_var(THREADS, cores.to_string()) };
    }
    cairn::main()
}
