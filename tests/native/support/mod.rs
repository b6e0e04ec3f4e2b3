//! What the native tests share: a seeded host, a failing disk, random edits and a reference fold.

pub mod client;
pub mod device;
pub mod edits;
mod faulty;
mod host;
pub mod memory;
pub mod slow_fold;

pub use faulty::FaultyBackend;
pub use host::World;

use settee::store::Tuning;

/// Sizes so small that a few dozen writes reach deep runs, partial merges and outside values.
pub const TINY: Tuning = Tuning {
    page_bytes: 256,
    inline_bytes: 96,
    log_rows: 4,
    log_bytes: 600,
    merge_bytes: 700,
    cache_bytes: 4096,
    reserve_bytes: 0,
};

/// Runs a property for each seed, and names the one that fails.
/// `SETTEE_SEED=n` runs that seed alone, and `SETTEE_SECONDS=n` runs fresh seeds for that long.
pub fn for_each_seed(count: u64, property: impl Fn(u64)) {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect("a number"));
    let started = std::time::Instant::now();
    let seeds: Box<dyn Iterator<Item = u64>> = match (setting("SETTEE_SEED"), setting("SETTEE_SECONDS")) {
        (Some(seed), _) => Box::new(seed..=seed),
        (_, Some(seconds)) => {
            let first = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() * 1000;
            Box::new((first..).take_while(move |_| started.elapsed().as_secs() < seconds))
        }
        _ => Box::new(0..count),
    };
    for seed in seeds {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| property(seed))).is_err() {
            panic!("failed with SETTEE_SEED={seed}");
        }
    }
}
