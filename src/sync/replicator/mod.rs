//! Runs a sync: once, or live with retries.

pub mod activity;
mod live;
mod once;

use std::cell::Cell;
use std::rc::Rc;

use futures_lite::future::or;
use tokio::sync::watch;

use crate::database::Database;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;
use crate::sync::couch::Couch;
use crate::sync::couch::pace::Pace;
use crate::sync::couch::transport::{Action, History, Recovery, Remote, RetryPolicy};
use crate::sync::end_to_end;
use crate::sync::push::local_peer::LocalPeer;
use crate::sync::replicator::activity::{Activity, Phase};
use crate::sync::replicator::once::sync_once;
use crate::sync::session::options::SyncOptions;
use crate::sync::session::{Progress, Session};
use crate::sync::state::peer_state::Address;

/// How often a single run starts again for a server that was reset.
const RESTARTS: u32 = 3;

pub enum Endpoint {
    Remote(Rc<dyn Remote>),
    Local(Rc<Database>),
}

pub struct Replicator {
    pub database: Rc<Database>,
    pub peer: Endpoint,
    pub options: SyncOptions,
    pub activity: watch::Sender<Activity>,
    pace: Rc<Pace>,
    policy: RetryPolicy,
    /// Counts the requests to look at the server now.
    pub checks: watch::Sender<u64>,
    /// Counts the requests to drop the connection and make a new one.
    reconnects: watch::Sender<u64>,
    /// Whether the last attempt failed in a way that a fresh login may mend.
    renews_login: Cell<bool>,
    has_begun: Cell<bool>,
}

/// Resolves at the next change. The senders here outlive their receivers, so it cannot fail.
pub async fn changed<T>(receiver: &mut watch::Receiver<T>) {
    let _ = receiver.changed().await;
}

impl Replicator {
    pub fn new(
        database: Rc<Database>,
        peer: Endpoint,
        options: SyncOptions,
        policy: RetryPolicy,
    ) -> Result<Self> {
        if let Endpoint::Local(other) = &peer {
            if other.store.instance() == database.store.instance() {
                return Err(ErrorKind::BadRequest.because("A database cannot sync with itself."));
            }
            if options.pulls && options.matcher.is_some() {
                return Err(ErrorKind::BadRequest.because("A pull's `selector` or `filter` needs a server. Between databases, use `ids`, `scopes` or `collections`, or filter the push."));
            }
        }
        let (activity, pace, checks, reconnects, renews_login, has_begun) = Default::default();
        Ok(Self {
            database,
            peer,
            options,
            activity,
            pace,
            policy,
            checks,
            reconnects,
            renews_login,
            has_begun,
        })
    }

    /// Ends any wait, and has the server looked at afresh.
    pub fn wake(&self) {
        self.checks.send_modify(|checks| *checks += 1);
    }

    /// Has a live sync connect again at once, as it must when its login has been replaced.
    pub fn reconnect(&self) {
        self.renews_login.set(false);
        self.reconnects.send_modify(|reconnects| *reconnects += 1);
        self.wake();
    }

    /// Resolves once a live sync has pulled everything that the server held when this was called.
    pub async fn check(&self) -> Result<()> {
        self.wake();
        let (wanted, mut activity) = (*self.checks.borrow(), self.activity.subscribe());
        while activity.borrow_and_update().checked < wanted {
            changed(&mut activity).await;
        }
        let activity = activity.borrow();
        let has_failed = matches!(activity.phase, Phase::Unauthorized | Phase::Offline);
        activity.error.clone().filter(|_| has_failed && activity.needs_action).map_or(Ok(()), Err)
    }

    pub async fn run_once(&self) -> Result<()> {
        let mut failures = 0;
        loop {
            let Err(error) = self.attempt(false).await else { return Ok(()) };
            let recovery = self.recovery_from(&error, false, failures);
            match recovery.action {
                _ if error.kind() == ErrorKind::ServerReset && failures < RESTARTS => {}
                Action::Reconnect => {}
                Action::Wait => {
                    self.pace.failed();
                    self.database.host().sleep(recovery.retry_after.saturating_add(recovery.backoff)).await;
                }
                Action::Fail => return Err(error),
            }
            failures += 1;
        }
    }

    /// Syncs until it is dropped, or the database is closed.
    pub async fn run_live(&self) -> Error {
        let host = self.database.host();
        let mut hurried = false;
        loop {
            let mut checks = self.checks.subscribe();
            let asked = *checks.borrow();
            let mut reconnects = self.reconnects.subscribe();
            let interruption = async {
                changed(&mut reconnects).await;
                self.set_phase(Phase::Connecting);
                Ok(())
            };
            let Err(error) = or(interruption, self.attempt(true)).await else { continue };
            let recovery = self.recovery_from(&error, true, self.pace.failures());
            if error.kind() == ErrorKind::Closed || recovery.action == Action::Fail {
                return error;
            }
            // An expired login or a reset server is mended by connecting again, so nobody need hear of it.
            if recovery.action == Action::Reconnect
                || error.kind() == ErrorKind::ServerReset && !std::mem::replace(&mut hurried, true)
            {
                self.set_phase(Phase::Connecting);
                continue;
            }
            hurried = false;
            self.activity.send_modify(|activity| {
                activity.phase = if recovery.is_unauthorized { Phase::Unauthorized } else { Phase::Offline };
                activity.checked = if recovery.needs_action { asked } else { activity.checked };
                (activity.error, activity.needs_action) = (Some(error), recovery.needs_action);
            });
            self.pace.failed();
            if recovery.retry_after > 0 {
                host.sleep(recovery.retry_after).await;
            }
            or(host.sleep(recovery.backoff), changed(&mut checks)).await;
        }
    }

    fn recovery_from(&self, error: &Error, is_live: bool, failures: u32) -> Recovery {
        let history = History { is_live, failures, has_renewed_login: self.renews_login.get() };
        let recovery = (self.policy)(error, history);
        self.renews_login.set(recovery.renews_login);
        recovery
    }

    pub fn set_phase(&self, phase: Phase) {
        self.activity.send_if_modified(|activity| std::mem::replace(&mut activity.phase, phase) != phase);
    }

    fn report(&self, progress: Progress) {
        self.activity.send_if_modified(|activity| {
            match progress {
                Progress::Pulled { count, remaining } => {
                    (activity.pulled, activity.remaining) = (activity.pulled + count, remaining)
                }
                Progress::Pushed(count) => activity.pushed += count,
                Progress::Downloaded { bytes, remaining } => {
                    return activity.downloads.advance(bytes, remaining);
                }
                Progress::Uploaded { bytes, remaining } => return activity.uploads.advance(bytes, remaining),
            }
            true
        });
    }

    pub fn caught_up(&self, asked: u64) {
        self.activity.send_if_modified(|activity| {
            let was = (activity.phase, activity.checked);
            (activity.phase, activity.checked) = (Phase::Listening, asked);
            was != (Phase::Listening, asked)
        });
    }

    /// Both directions have worked, so earlier failures are over.
    pub fn recovered(&self) {
        self.pace.succeeded();
        self.renews_login.set(false);
        self.activity.send_if_modified(|activity| activity.error.take().is_some());
    }

    fn attempt(&self, live: bool) -> LocalFuture<'_, Result<()>> {
        match &self.peer {
            Endpoint::Remote(remote) => Box::pin(self.attempt_remote(&**remote, live)),
            Endpoint::Local(other) => Box::pin(self.attempt_local(other, live)),
        }
    }

    async fn attempt_remote(&self, remote: &dyn Remote, live: bool) -> Result<()> {
        let couch =
            Couch { transport: remote.connect(self.renews_login.get()).await?, pace: self.pace.clone() };
        let (address, report) =
            (Address::of_url(couch.transport.address()), |progress| self.report(progress));
        self.activity.send_modify(|activity| activity.address = Some(address.clone()));
        let is_server = couch.transport.is_server();
        let session =
            Session::open(&self.database, &self.options, &self.pace, address, is_server, &report).await?;
        let asked = *self.checks.borrow();
        if session.peer_state().await?.moves > 0 {
            couch.transport.expect_answers();
        }
        if !self.has_begun.get() {
            session.want_named().await?;
            self.has_begun.set(true);
        }
        // Before any request, since it needs no network.
        Box::pin(end_to_end::unlock(&self.database)).await?;
        session.greet(&couch).await?;
        session.review_login(&couch).await?;
        self.set_phase(Phase::Pulling);
        let outcome = if live {
            self.stay_in_sync(&session, &couch, asked).await
        } else {
            sync_once(&session, &couch).await
        };
        outcome.inspect_err(|error| {
            if error.kind().is_about_network() {
                self.pace.batch_failed();
            }
        })
    }

    async fn attempt_local(&self, other: &Database, live: bool) -> Result<()> {
        let (own_address, other_address) = (
            Address::of_database(self.database.store.instance()),
            Address::of_database(other.store.instance()),
        );
        self.activity.send_modify(|activity| activity.address = Some(other_address.clone()));
        let report_pull = |progress| match progress {
            Progress::Pushed(count) => self.report(Progress::Pulled { count, remaining: 0 }),
            Progress::Uploaded { bytes, remaining } => self.report(Progress::Downloaded { bytes, remaining }),
            _ => {}
        };
        let report_push = |progress| self.report(progress);
        let reversed = self.options.reversed();
        let inward =
            Session::open(other, &reversed, &self.pace, own_address.clone(), false, &report_pull).await?;
        let outward = Session::open(
            &self.database,
            &self.options,
            &self.pace,
            other_address.clone(),
            false,
            &report_push,
        )
        .await?;
        let (mut own_commits, mut other_commits, mut checks) =
            (self.database.store.watch(), other.store.watch(), self.checks.subscribe());
        loop {
            let asked = *checks.borrow_and_update();
            for database in [&self.database, other] {
                Box::pin(end_to_end::unlock(database)).await?;
            }
            if self.options.pulls {
                let peer = LocalPeer { database: &self.database, source: other_address.clone() };
                inward.push(&peer, &|| self.set_phase(Phase::Pulling)).await?;
            }
            if self.options.pushes {
                outward.push(&LocalPeer { database: other, source: own_address.clone() }, &|| ()).await?;
            }
            if !live {
                return Ok(());
            }
            self.caught_up(asked);
            self.recovered();
            or(or(changed(&mut own_commits), changed(&mut other_commits)), changed(&mut checks)).await;
        }
    }
}
