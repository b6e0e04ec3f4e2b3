//! Runs a sync: once, or live with retries.

use std::cell::Cell;
use std::rc::Rc;

use futures_lite::future::{or, pending};
use tokio::sync::watch;

use super::couch::Couch;
use super::link::Address;
use super::local_peer::LocalPeer;
use super::options::SyncOptions;
use super::pace::Pace;
use super::session::{Progress, Session};
use super::transport::{Login, Remote};
use crate::database::Database;
use crate::error::{Error, ErrorKind, Result};
use crate::host::LocalFuture;

/// A live sync writes at most one checkpoint in this many milliseconds.
const CHECKPOINT_INTERVAL: u32 = 1000;
/// How often a single run starts again after a reset, a fresh login, or being told to slow down.
const RESTARTS: usize = 3;

pub enum Peer {
    Remote(Rc<dyn Remote>),
    Local(Rc<Database>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Connecting,
    Pulling,
    /// The pull has caught up. Whether the push has is for the backlog to say.
    Listening,
    Offline,
    Unauthorized,
}

#[derive(Clone, Default)]
pub struct Activity {
    pub phase: Phase,
    pub error: Option<Error>,
    pub address: Option<Address>,
    pub pulled: usize,
    pub pushed: usize,
    /// About how many changes the server has yet to list.
    pub remaining: u64,
    /// The last request for a check that an attempt has answered, by catching up or by failing to log in.
    checked: u64,
}

pub struct Replicator {
    pub database: Rc<Database>,
    pub peer: Peer,
    pub options: SyncOptions,
    pub activity: watch::Sender<Activity>,
    pace: Rc<Pace>,
    /// Counts the requests to look at the server now.
    checks: watch::Sender<u64>,
    login: Cell<Login>,
}

fn is_about_login(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::LoginRequired | ErrorKind::Forbidden)
}

/// Resolves at the next change. The senders here outlive their receivers, so it cannot fail.
async fn changed<T>(receiver: &mut watch::Receiver<T>) {
    let _ = receiver.changed().await;
}

impl Replicator {
    pub fn new(database: Rc<Database>, peer: Peer, options: SyncOptions) -> Result<Self> {
        if let Peer::Local(other) = &peer {
            if other.store.instance() == database.store.instance() {
                return Err(ErrorKind::BadRequest.because("A database cannot sync with itself."));
            }
            if options.matcher.is_some() {
                return Err(ErrorKind::BadRequest.because("`selector` and `filter` need a server. Between databases, use `ids`, `scopes` or `collections`."));
            }
        }
        let (activity, pace, checks) = Default::default();
        Ok(Self { database, peer, options, activity, pace, checks, login: Cell::new(Login::Untested) })
    }

    /// Ends any wait, and has the server looked at afresh.
    pub fn wake(&self) {
        self.checks.send_modify(|checks| *checks += 1);
    }

    /// Resolves once a live sync has pulled everything that the server held when this was called.
    pub async fn check(&self) -> Result<()> {
        self.wake();
        let (wanted, mut activity) = (*self.checks.borrow(), self.activity.subscribe());
        while activity.borrow_and_update().checked < wanted {
            changed(&mut activity).await;
        }
        let activity = activity.borrow();
        activity.error.clone().filter(|_| activity.phase == Phase::Unauthorized).map_or(Ok(()), Err)
    }

    pub async fn run_once(&self) -> Result<()> {
        let mut restarts = 0;
        loop {
            let Err(error) = self.attempt(false).await else { return Ok(()) };
            let was_untested = self.note_failure(&error);
            let delay = self.pace.take_retry_after();
            restarts += 1;
            match error.kind() {
                _ if restarts > RESTARTS => return Err(error),
                ErrorKind::ServerReset => {}
                ErrorKind::Unauthorized | ErrorKind::LoginRequired if was_untested => {}
                ErrorKind::RateLimited if delay <= self.options.timeout => {
                    self.database.host().sleep(delay.max(self.pace.next_delay(self.database.host()))).await
                }
                _ => return Err(error),
            }
        }
    }

    /// Syncs until it is dropped, or the database is closed.
    pub async fn run_live(&self) -> Error {
        let host = self.database.host();
        let mut hurried = false;
        loop {
            let mut checks = self.checks.subscribe();
            let asked = *checks.borrow();
            let Err(error) = self.attempt(true).await else { continue };
            if error.kind() == ErrorKind::Closed {
                return error;
            }
            // An expired login or a reset server is mended by connecting again, so nobody need hear of it.
            let was_untested = self.note_failure(&error);
            if is_about_login(&error) && was_untested
                || error.kind() == ErrorKind::ServerReset && !std::mem::replace(&mut hurried, true)
            {
                self.set_phase(Phase::Connecting);
                continue;
            }
            hurried = false;
            self.activity.send_modify(|activity| {
                activity.phase = if is_about_login(&error) { Phase::Unauthorized } else { Phase::Offline };
                activity.checked = if is_about_login(&error) { asked } else { activity.checked };
                activity.error = Some(error);
            });
            if let delay @ 1.. = self.pace.take_retry_after() {
                host.sleep(delay).await;
            }
            or(host.sleep(self.pace.next_delay(host)), changed(&mut checks)).await;
        }
    }

    /// Returns whether the login was in good standing until now.
    fn note_failure(&self, error: &Error) -> bool {
        let login = match error.kind() {
            ErrorKind::Unauthorized => Login::Rejected,
            ErrorKind::LoginRequired | ErrorKind::Forbidden => Login::Insufficient,
            _ => Login::Untested,
        };
        self.login.replace(login) == Login::Untested
    }

    fn set_phase(&self, phase: Phase) {
        self.activity.send_if_modified(|activity| std::mem::replace(&mut activity.phase, phase) != phase);
    }

    fn report(&self, progress: Progress) {
        self.activity.send_modify(|activity| match progress {
            Progress::Pulled { count, remaining } => {
                (activity.pulled, activity.remaining) = (activity.pulled + count, remaining)
            }
            Progress::Pushed(count) => activity.pushed += count,
        });
    }

    fn caught_up(&self, asked: u64) {
        self.activity.send_modify(|activity| (activity.phase, activity.checked) = (Phase::Listening, asked));
    }

    /// Both directions have worked, so earlier failures are over.
    fn recovered(&self) {
        self.pace.succeeded();
        self.login.set(Login::Untested);
        self.activity.send_if_modified(|activity| activity.error.take().is_some());
    }

    fn attempt(&self, live: bool) -> LocalFuture<'_, Result<()>> {
        match &self.peer {
            Peer::Remote(remote) => Box::pin(self.attempt_remote(&**remote, live)),
            Peer::Local(other) => Box::pin(self.attempt_local(other, live)),
        }
    }

    async fn attempt_remote(&self, remote: &dyn Remote, live: bool) -> Result<()> {
        let couch = Couch {
            transport: remote.connect(self.login.get()).await?,
            pace: self.pace.clone(),
            timeout: self.options.timeout,
        };
        let (address, report) =
            (Address::of_url(couch.transport.address()), |progress| self.report(progress));
        self.activity.send_modify(|activity| activity.address = Some(address.clone()));
        let session = Session::open(&self.database, &self.options, &self.pace, address, &report).await?;
        let asked = *self.checks.borrow();
        session.verify(&couch).await?;
        self.set_phase(Phase::Pulling);
        let outcome = if live {
            self.stay_in_sync(&session, &couch, asked).await
        } else {
            sync_once(&session, &couch).await
        };
        outcome.inspect_err(|error| {
            if matches!(
                error.kind(),
                ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::BadResponse | ErrorKind::ServerError
            ) {
                self.pace.batch_failed();
            }
        })
    }

    async fn stay_in_sync(&self, session: &Session<'_>, couch: &Couch, asked: u64) -> Result<()> {
        pull_first(session, couch).await?;
        let loops: [LocalFuture<Result<()>>; 3] = [
            Box::pin(self.keep_pulling(session, couch, asked)),
            Box::pin(self.keep_pushing(session, couch)),
            Box::pin(self.keep_checkpointing(session, couch)),
        ];
        crate::host::all(loops.into()).await.map(drop)
    }

    async fn keep_pulling(&self, session: &Session<'_>, couch: &Couch, mut asked: u64) -> Result<()> {
        let (mut checks, mut answered) = (self.checks.subscribe(), self.activity.borrow().checked);
        loop {
            // Whoever asked may stop the sync next, and should leave nothing owing.
            if std::mem::replace(&mut answered, asked) != asked {
                session.checkpoint(couch).await?;
            }
            self.caught_up(asked);
            let mut page = None;
            if *checks.borrow_and_update() == asked {
                let news = Box::pin(async {
                    if self.options.pulls {
                        session.wait_for_changes(couch).await.map(Some)
                    } else {
                        pending().await
                    }
                });
                let check = async {
                    changed(&mut checks).await;
                    Ok(None)
                };
                page = or(news, or(check, Box::pin(self.keep_releasing(session)))).await?;
            }
            // A wait that ends with no news is how a server says that the database was deleted.
            if page.as_ref().is_none_or(|page| page.rows.is_empty()) {
                if page.take().is_some() {
                    self.database.host().sleep(CHECKPOINT_INTERVAL).await;
                }
                asked = *checks.borrow_and_update();
                session.verify(couch).await?;
            } else {
                self.set_phase(Phase::Pulling);
            }
            if self.options.pulls {
                session.pull(couch, page).await?;
                session.release_leavers().await?;
            }
        }
    }

    /// Lets documents that no longer match go, as their edits upload. It ends only by failing.
    async fn keep_releasing<T>(&self, session: &Session<'_>) -> Result<T> {
        let mut commits = self.database.store.watch();
        while session.release_leavers().await? {
            changed(&mut commits).await;
        }
        pending().await
    }

    async fn keep_pushing(&self, session: &Session<'_>, couch: &Couch) -> Result<()> {
        let mut commits = self.database.store.watch();
        loop {
            if self.options.pushes {
                session.push(couch).await?;
            }
            self.recovered();
            changed(&mut commits).await;
        }
    }

    async fn keep_checkpointing(&self, session: &Session<'_>, couch: &Couch) -> Result<()> {
        let mut commits = self.database.store.watch();
        loop {
            if session.needs_checkpoint().await? {
                self.database.host().sleep(CHECKPOINT_INTERVAL).await;
                session.checkpoint(couch).await?;
            }
            changed(&mut commits).await;
        }
    }

    async fn attempt_local(&self, other: &Database, live: bool) -> Result<()> {
        let (own_address, other_address) = (
            Address::of_database(self.database.store.instance()),
            Address::of_database(other.store.instance()),
        );
        self.activity.send_modify(|activity| activity.address = Some(other_address.clone()));
        let report_pull = |progress| {
            if let Progress::Pushed(count) = progress {
                self.report(Progress::Pulled { count, remaining: 0 });
            }
        };
        let report_push = |progress| self.report(progress);
        let inward =
            Session::open(other, &self.options, &self.pace, own_address.clone(), &report_pull).await?;
        let outward =
            Session::open(&self.database, &self.options, &self.pace, other_address.clone(), &report_push)
                .await?;
        let (mut own_commits, mut other_commits, mut checks) =
            (self.database.store.watch(), other.store.watch(), self.checks.subscribe());
        loop {
            let asked = *checks.borrow_and_update();
            if self.options.pulls && !inward.is_pushed().await? {
                self.set_phase(Phase::Pulling);
                inward.push(&LocalPeer { database: &self.database, source: other_address.clone() }).await?;
            }
            if self.options.pushes {
                outward.push(&LocalPeer { database: other, source: own_address.clone() }).await?;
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

/// The pull goes first, so that edits are merged here before the server sees them.
async fn pull_first(session: &Session<'_>, couch: &Couch) -> Result<()> {
    let outcome = if session.options.pulls { session.pull(couch, None).await } else { Ok(()) };
    // A broken filter or document on the server must not keep this device's work from reaching it.
    let is_server_fault = |error: &Error| {
        matches!(error.kind(), ErrorKind::ServerError | ErrorKind::BadRequest | ErrorKind::NotFound)
    };
    if outcome.as_ref().is_err_and(is_server_fault) && session.options.pushes && session.pace.is_failing() {
        session.push(couch).await?;
    }
    outcome
}

async fn sync_once(session: &Session<'_>, couch: &Couch) -> Result<()> {
    let options = session.options;
    pull_first(session, couch).await?;
    if options.pushes {
        session.push(couch).await?;
    }
    // What was just pushed may have stopped matching, which only the server can say.
    if options.pulls && options.pushes && options.matcher.is_some() {
        session.pull(couch, None).await?;
    }
    if options.pulls {
        session.release_leavers().await?;
    }
    match session.checkpoint(couch).await {
        Err(error) if error.kind() == ErrorKind::ServerReset => Err(error),
        // Everything is confirmed by now, and the witnesses stand in for the checkpoint.
        _ => Ok(()),
    }
}
