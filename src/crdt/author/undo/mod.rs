//! The ops that undo one change and keep all later work, and those that bring back a version.
//!
//! Both walk the present fold beside a target, and write the difference element by element. The ids that they make
//! are derived, so the same undo on two devices counts once.

mod cancellation;
mod letters;
mod revert;
mod rounds;
mod unfinished;

use cancellation::Cancellation;
use revert::Goal;
pub use unfinished::unfinished_cancels;

use super::draft::{Author, Draft};
use crate::crdt::fold::{History, Node, OpsByPath, State};
use crate::crdt::format::Action;
use crate::error::{ErrorKind, Result};
use crate::host::Host;

/// `state` is the latest.
pub fn cancel(host: &dyn Host, history: &History, state: &State, change: usize) -> Result<Draft> {
    if history.change(change).ops.iter().any(|op| matches!(op.action, Action::Event(_))) {
        return Err(
            ErrorKind::BadRequest.because("An event cannot be cancelled. Append one that makes up for it.")
        );
    }
    let ops = OpsByPath::new(history);
    let Some(cancellation) = Cancellation::new(history, &ops, change) else { return Ok(Draft::default()) };
    let target = State::root_without(history, &|op| cancellation.is_muted(op));
    let draft =
        revert(host, history, state, &target, &Goal { ops: &ops, cancellation: Some(&cancellation) })?;
    // A repeated cancel has something to do only if concurrent ones left part of the change in effect.
    let is_recorded = !cancellation.is_repeated || !draft.ops.is_empty();
    Ok(Draft { cancels: is_recorded.then(|| history.change(change).id.clone()), ..draft })
}

/// `target` is the root at the version to bring back.
pub fn restore(host: &dyn Host, history: &History, state: &State, target: &Node) -> Result<Draft> {
    revert(host, history, state, target, &Goal { ops: &OpsByPath::new(history), cancellation: None })
}

fn revert(host: &dyn Host, history: &History, state: &State, target: &Node, goal: &Goal) -> Result<Draft> {
    Author::run(host, history, state, &|author, root| {
        author.revert(root, target, goal, false)?;
        author.reader.check_whole()
    })
}
