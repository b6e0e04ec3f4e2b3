//! How a connection reports every change to what its snapshots show.
//!
//! Another connection's commit is reported from its log row, so no message has to arrive for the report to be whole.
//! A flush has no log row. Its writer sends a summary, and without one the flush counts as a change to everything.

use bytes::Bytes;

use super::Connection;
use crate::store::head::Head;
use crate::store::report::{Report, encode_spans};
use crate::store::writes::Writes;

impl Connection {
    /// Reports cost a little, so none is kept until this is called.
    pub fn set_reporting(&self, is_on: bool) {
        self.report.replace(is_on.then(Report::default));
    }

    pub fn is_reporting(&self) -> bool {
        self.report.borrow().is_some()
    }

    /// What has changed since the last call.
    pub fn take_report(&self) -> Report {
        // Finds out whether another connection's commit has cost this one its notes.
        self.unsaved();
        self.report.borrow_mut().as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// `None` reports everything.
    pub fn report_spans(&self, spans: Option<&[u8]>) {
        if let Some(report) = &mut *self.report.borrow_mut() {
            report.add(spans);
        }
    }

    pub(super) fn report_writes(&self, writes: &Writes) {
        if self.is_reporting() {
            self.report_spans(Some(&encode_spans(writes)));
        }
    }

    /// Reports what lies between `before` and another connection's flush.
    pub(super) fn report_flush(&self, before: Head) {
        // The flush has deleted the log rows of any commits in between.
        let next = Head { flushed: before.commit + 1, ..before };
        let summary = self.flush_summary.take();
        let spans = summary.strip_prefix(&next.encode()[..]);
        self.report_spans(spans.filter(|_| self.head().flushed == next.flushed));
    }
}

/// The head row that a flush writes, which tells it from any other, and then its spans.
pub(super) fn summarise_flush(head: Head, spans: &[u8]) -> Bytes {
    [&head.encode()[..], spans].concat().into()
}
