//! How much to move at once, and how long to wait after a failure.

use std::cell::Cell;

use crate::host::Host;

const MAX_ROWS: usize = 1000;
/// Small enough that storing one batch is a short task, and that a poor link gets one through.
const MAX_BYTES: usize = 768 << 10;
const FIRST_DELAY: u32 = 500;
const LONGEST_DELAY: u32 = 30_000;
const LONGEST_RETRY_AFTER: u32 = 3_600_000;

/// Outlives the attempts of one sync.
pub struct Pace {
    failures: Cell<u32>,
    /// How many times batches are halved. A link that drops long requests may still carry short ones.
    caution: Cell<u32>,
    /// What the documents pulled lately suggest.
    rows: Cell<usize>,
    retry_after: Cell<u32>,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            failures: Cell::new(0),
            caution: Cell::new(0),
            rows: Cell::new(MAX_ROWS / 2),
            retry_after: Cell::new(0),
        }
    }
}

impl Pace {
    pub fn pull_rows(&self) -> usize {
        (self.rows.get() >> self.caution.get()).max(1)
    }

    pub fn push_rows(&self) -> usize {
        (MAX_ROWS >> self.caution.get()).max(1)
    }

    pub fn bytes(&self) -> usize {
        MAX_BYTES >> self.caution.get()
    }

    pub fn pulled(&self, rows: usize, bytes: usize) {
        let fitting = MAX_BYTES / (bytes / rows.max(1)).max(1);
        self.rows.set(fitting.min(self.rows.get() * 2).clamp(1, MAX_ROWS));
        self.batch_arrived();
    }

    pub fn reply_was_too_long(&self, rows: usize) {
        self.rows.set((rows / 8).max(1));
    }

    pub fn batch_arrived(&self) {
        self.caution.set(self.caution.get().saturating_sub(1));
    }

    pub fn batch_failed(&self) {
        self.caution.set((self.caution.get() + 2).min(10));
    }

    pub fn server_asks_for(&self, milliseconds: u32) {
        self.retry_after.set(milliseconds.min(LONGEST_RETRY_AFTER));
    }

    /// The wait that the server asked for. Nothing cuts it short.
    pub fn take_retry_after(&self) -> u32 {
        self.retry_after.take()
    }

    /// Whether the trouble has outlasted a few attempts.
    pub fn is_failing(&self) -> bool {
        self.failures.get() >= 2
    }

    pub fn succeeded(&self) {
        self.failures.set(0);
    }

    /// Doubles with each failure, and is spread so that clients do not all return together.
    pub fn next_delay(&self, host: &dyn Host) -> u32 {
        let failures = self.failures.replace(self.failures.get().saturating_add(1));
        let longest = (FIRST_DELAY << failures.min(10)).min(LONGEST_DELAY);
        longest / 2 + host.random_u64() as u32 % (longest / 2)
    }
}
