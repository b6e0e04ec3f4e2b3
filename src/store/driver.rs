//! Runs synchronous reads and writes over a backend that makes them wait.
//!
//! The driver calls a body or a job's step. If that missed rows, it loads them and calls again. If another tab has
//! overtaken the whole operation, it starts that again. So a body must have no effect but its writes and its result.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::backend::Durability;
use super::flush::Merging;
use super::job::{ReadJob, Step, WriteJob};
use super::reserve::Purpose;
use super::snapshot::{Snapshot, Transaction};
use super::transact::{Store, closed};
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;
use crate::slices::Slices;

/// A read or a write. It starts when it is awaited.
#[must_use]
pub struct Operation<'a, T> {
    /// It does not know the result's type, so that the driver is compiled once.
    run: LocalFuture<'a, Result<()>>,
    result: Rc<Cell<Option<T>>>,
}

impl<T> Future for Operation<'_, T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        std::task::ready!(self.run.as_mut().poll(context))?;
        Poll::Ready(self.result.take().ok_or_else(closed))
    }
}

enum Access {
    Read,
    ReadFrom(Snapshot),
    Write(Purpose, Durability),
}

/// Takes a step. It is told whether the operation starts, or starts again, with this one.
type Steps<'a, T> = Box<dyn FnMut(&mut Transaction, bool) -> Result<Step<T>> + 'a>;

impl Store {
    /// Runs `body` on the latest commit.
    pub fn read<'a, T: 'a>(&'a self, body: impl Fn(&Snapshot) -> Result<T> + 'a) -> Operation<'a, T> {
        self.operation(Access::Read, Box::new(move |snapshot, _| body(snapshot).map(Step::Done)))
    }

    /// Runs `body` on a snapshot that was taken earlier.
    pub fn read_from<'a, T: 'a>(
        &'a self,
        snapshot: Snapshot,
        body: impl Fn(&Snapshot) -> Result<T> + 'a,
    ) -> Operation<'a, T> {
        self.operation(
            Access::ReadFrom(snapshot),
            Box::new(move |snapshot, _| body(snapshot).map(Step::Done)),
        )
    }

    /// Runs the job that `start` makes on the latest commit.
    pub fn read_in_steps<'a, T: 'a>(
        &'a self,
        start: impl Fn(&Snapshot) -> Result<ReadJob<'a, T>> + 'a,
    ) -> Operation<'a, T> {
        let start = move |snapshot: &Snapshot| -> Result<WriteJob<'a, T>> {
            let mut job = start(snapshot)?;
            Ok(Box::new(move |snapshot| job(snapshot)))
        };
        self.operation(Access::Read, steps_of(Box::new(start)))
    }

    /// Runs `body` and commits what it wrote, or nothing if it fails. Once the body has run, the commit goes ahead
    /// even if the caller stops waiting.
    pub fn write<'a, T: 'a>(
        &'a self,
        durability: Durability,
        body: impl Fn(&mut Transaction) -> Result<T> + 'a,
    ) -> Operation<'a, T> {
        self.write_for(Purpose::Data, durability, body)
    }

    /// As [`Store::write`], for what can be worked out again. A full quota does not make it fail.
    pub fn note<'a, T: 'a>(
        &'a self,
        durability: Durability,
        body: impl Fn(&mut Transaction) -> Result<T> + 'a,
    ) -> Operation<'a, T> {
        self.write_for(Purpose::Notes, durability, body)
    }

    pub fn write_for<'a, T: 'a>(
        &'a self,
        purpose: Purpose,
        durability: Durability,
        body: impl Fn(&mut Transaction) -> Result<T> + 'a,
    ) -> Operation<'a, T> {
        self.write_boxed(Access::Write(purpose, durability), Box::new(body))
    }

    /// Runs the job that `start` makes, and commits what all its steps wrote, or nothing if one fails.
    pub fn write_in_steps<'a, T: 'a>(
        &'a self,
        purpose: Purpose,
        durability: Durability,
        start: impl Fn(&Snapshot) -> Result<WriteJob<'a, T>> + 'a,
    ) -> Operation<'a, T> {
        self.operation(Access::Write(purpose, durability), steps_of(Box::new(start)))
    }

    fn write_boxed<'a, T: 'a>(&'a self, access: Access, body: Body<'a, T>) -> Operation<'a, T> {
        self.operation(access, Box::new(move |transaction, _| transaction.atomically(&body).map(Step::Done)))
    }

    fn operation<'a, T: 'a>(&'a self, access: Access, mut steps: Steps<'a, T>) -> Operation<'a, T> {
        let result = Rc::new(Cell::new(None));
        let slot = result.clone();
        let untyped = Box::new(move |transaction: &mut Transaction, is_first| {
            let Step::Done(result) = steps(transaction, is_first)? else { return Ok(Step::Continue) };
            slot.set(Some(result));
            Ok(Step::Done(()))
        });
        Operation { run: self.run(access, untyped), result }
    }

    fn run<'a>(&'a self, access: Access, steps: Steps<'a, ()>) -> LocalFuture<'a, Result<()>> {
        match access {
            Access::Read => Box::pin(self.run_read(steps)),
            Access::ReadFrom(snapshot) => Box::pin(async move {
                let mut steps = steps;
                self.drive(&mut Transaction::new(snapshot), &mut steps).await
            }),
            Access::Write(purpose, durability) => Box::pin(self.run_write(purpose, durability, steps)),
        }
    }

    /// Starts again if the pages that it needed were freed meanwhile.
    async fn run_read(&self, mut steps: Steps<'_, ()>) -> Result<()> {
        loop {
            let head = self.freshen().await?;
            let outcome = self.drive(&mut Transaction::new(self.connection().snapshot()), &mut steps).await;
            match outcome {
                Err(error) if self.is_outdated(&error, head).await? => {}
                outcome => return outcome,
            }
        }
    }

    /// Starts again if another tab commits first, or once room has been made in a full quota.
    async fn run_write(
        &self,
        purpose: Purpose,
        durability: Durability,
        mut steps: Steps<'_, ()>,
    ) -> Result<()> {
        let mut may_make_room = purpose == Purpose::Data;
        loop {
            let mut turn = self.take_turn(purpose).await?;
            let outcome = self.drive(&mut turn.transaction, &mut steps).await;
            // A failure waits as well: it may rest on data that another tab has since changed.
            match self.end_turn(turn, outcome.is_ok(), durability, Merging::AsNeeded).await {
                Ok(true) => {
                    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Corrupt) {
                        self.connection().check_pin().await?;
                    }
                    return outcome;
                }
                Ok(false) => {}
                Err(error) => {
                    let is_full = error.kind() == ErrorKind::QuotaExceeded;
                    if !(is_full && std::mem::take(&mut may_make_room) && self.make_room().await?) {
                        return Err(error);
                    }
                }
            }
        }
    }

    fn drive<'a>(
        &'a self,
        transaction: &'a mut Transaction,
        steps: &'a mut Steps<'_, ()>,
    ) -> LocalFuture<'a, Result<()>> {
        Box::pin(async move {
            let (slices, mut is_first) = (Slices::new(self.host()), true);
            loop {
                let step = steps(transaction, std::mem::take(&mut is_first));
                // Whatever the step made of a miss, it was not working from the truth.
                if transaction.working_set.has_missed() {
                    transaction.working_set.load().await?;
                } else if let Step::Done(()) = step? {
                    return Ok(());
                } else {
                    transaction.working_set.unpin();
                }
                if slices.is_used_up() {
                    slices.rest().await;
                }
            }
        })
    }
}

type Body<'a, T> = Box<dyn Fn(&mut Transaction) -> Result<T> + 'a>;
type Start<'a, T> = Box<dyn Fn(&Snapshot) -> Result<WriteJob<'a, T>> + 'a>;

fn steps_of<'a, T: 'a>(start: Start<'a, T>) -> Steps<'a, T> {
    let mut job = None;
    Box::new(move |transaction, is_first| match job.as_mut().filter(|_| !is_first) {
        Some(job) => WriteJob::as_mut(job)(transaction),
        None => {
            job = None;
            let started = start(transaction)?;
            transaction.require_loaded()?;
            job.insert(started)(transaction)
        }
    })
}
