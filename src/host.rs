//! What the core needs from its surroundings. Browsers supply the real thing; tests supply a seeded one.

use std::cmp::Ordering;
use std::future::Future;
use std::pin::Pin;
use std::task::Poll;

use crate::collections::Gather;
use crate::error::Result;

pub type LocalFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

pub trait Host {
    /// The wall clock, in milliseconds since 1970. It may be wrong, and may go backwards.
    fn now(&self) -> u64;

    fn fill_random(&self, bytes: &mut [u8]);

    /// Waits. With 0 it only lets the page run its other tasks.
    fn sleep(&self, milliseconds: u32) -> LocalFuture<'static, ()>;

    /// Runs a task to its end, whether or not anyone waits for it.
    fn spawn(&self, task: LocalFuture<'static, ()>);

    /// Compares strings by the Unicode Collation Algorithm's root order.
    fn collate(&self, left: &str, right: &str) -> Ordering;
}

/// Runs futures side by side. The first error drops the rest.
pub fn all<'a, T: 'a>(futures: Vec<LocalFuture<'a, Result<T>>>) -> LocalFuture<'a, Result<Vec<T>>> {
    let mut futures: Vec<_> = futures.into_iter().map(|future| (future, None)).gather();
    Box::pin(std::future::poll_fn(move |context| {
        let mut is_done = true;
        for (future, value) in futures.iter_mut().filter(|(_, value)| value.is_none()) {
            match future.as_mut().poll(context)? {
                Poll::Ready(ready) => *value = Some(ready),
                Poll::Pending => is_done = false,
            }
        }
        if is_done {
            Poll::Ready(Ok(futures.drain(..).filter_map(|(_, value)| value).gather()))
        } else {
            Poll::Pending
        }
    }))
}

impl dyn Host + '_ {
    pub fn random<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill_random(&mut bytes);
        bytes
    }

    pub fn random_u64(&self) -> u64 {
        u64::from_le_bytes(self.random())
    }
}
