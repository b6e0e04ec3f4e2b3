//! How much to move at once.

use std::cell::Cell;

const MAX_ROWS: usize = 1000;
/// Small enough that storing one batch is a short task, and that a poor connection gets one through.
const MAX_BYTES: usize = 768 << 10;
/// Bodies of this size cost less than the request that they may save.
const LIGHT_BYTES: usize = 16 << 10;

/// What one page of changes came to.
#[derive(Default)]
pub struct Pulled {
    pub rows: usize,
    pub bytes: usize,
    /// The wanted revisions that the feed can bring whole: first ones, and perhaps children of what is here.
    pub firsts: usize,
    pub children: usize,
}

/// Outlives the attempts of one sync.
pub struct Pace {
    failures: Cell<u32>,
    /// How many times batches are halved. A connection that drops long requests may still carry short ones.
    caution: Cell<u32>,
    /// What the documents pulled lately suggest.
    rows: Cell<usize>,
    /// For how many more pages to have the feed bring bodies, even if they turn out not to be wanted.
    winner_pages: Cell<u32>,
    had_bad_request: Cell<bool>,
    /// Cleared once the server has failed to leave tombstones out.
    pub filters_tombstones: Cell<bool>,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            failures: Cell::new(0),
            caution: Cell::new(0),
            rows: Cell::new(MAX_ROWS / 2),
            winner_pages: Cell::new(0),
            had_bad_request: Cell::new(false),
            filters_tombstones: Cell::new(true),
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

    /// Bodies in the feed save a request, and the server a second read. Unwanted ones are a waste of the connection.
    pub fn wants_winners(&self) -> bool {
        self.winner_pages.get() > 0 && self.caution.get() == 0
    }

    pub fn pulled(&self, Pulled { rows, bytes, firsts, children }: Pulled) {
        let is_light = bytes <= LIGHT_BYTES;
        let usable = if is_light { firsts + children } else { firsts };
        self.winner_pages.set(match self.winner_pages.get() {
            pages if rows == 0 => pages,
            _ if usable * 4 >= rows * 3 => 2,
            pages if is_light => pages.saturating_sub(1),
            _ => 0,
        });
        let fitting = MAX_BYTES / (bytes / rows.max(1)).max(1);
        self.rows.set(fitting.min(self.rows.get() * 2).clamp(1, MAX_ROWS));
        self.batch_arrived();
    }

    pub fn reply_was_too_long(&self, rows: usize) {
        self.winner_pages.set(0);
        self.rows.set((rows / 8).max(1));
    }

    pub fn batch_arrived(&self) {
        self.caution.set(self.caution.get().saturating_sub(1));
    }

    pub fn batch_failed(&self) {
        self.caution.set((self.caution.get() + 2).min(10));
    }

    /// Whether the trouble has outlasted a few attempts.
    pub fn is_failing(&self) -> bool {
        self.failures.get() >= 2
    }

    /// Notes a 400 that is no verdict, and returns whether there has been one since the last success.
    pub fn repeats_bad_request(&self) -> bool {
        self.had_bad_request.replace(true)
    }

    pub fn succeeded(&self) {
        self.had_bad_request.set(false);
        self.failures.set(0);
    }

    /// How many times the sync has waited after a failure, since it last succeeded.
    pub fn failures(&self) -> u32 {
        self.failures.get()
    }

    pub fn failed(&self) {
        self.failures.set(self.failures.get().saturating_add(1));
    }
}
