//! The fold at a version, in a form that stands in for all the changes up to there.
//!
//! It serves for as long as every later change has seen all of those. Such a change follows each of their claims, so
//! only the winners matter, and it comes after them in the order of the fold.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;

use super::authorship::Authorship;
use super::history::{History, OpRef};
use super::node::{Claim, Node, Places};
use super::sealed_ids::SealedIds;
use super::sequence::Sequence;
use super::state::State;
use crate::codec::{Decoder, Encoder, corrupt};
use crate::collections::Gather;
use crate::crdt::format::dense::Digest;
use crate::crdt::format::{Action, Change, Kind, MAX_DEPTH, Name, Note, Op, Segment, Step};
use crate::error::Result;
use crate::json::Json;

/// The index of the change that holds a sealed fold's ops. Its heads come next, as changes with no ops.
pub const SEALED: usize = 0;
/// No real id has a space in it.
const SEALED_ID: &str = "sealed changes";
const KINDS: [Kind; 5] = [Kind::Absent, Kind::Value, Kind::Object, Kind::Array, Kind::Text];

pub struct SealedFold {
    root: Bytes,
    pub(super) ids: SealedIds,
    pub(super) heads: usize,
    pub(super) authorship: Authorship,
    /// Whether its changes are one line of descent with no cancel, so that they cannot conflict.
    pub is_simple: bool,
    /// Set by whatever finds that it needs the changes themselves. Its result is then void.
    pub(super) is_insufficient: Cell<bool>,
}

impl SealedFold {
    pub fn encode(history: &History, state: &State, out: &mut Encoder) {
        let changes = history.between(&history.first(history.stand_ins()), state.version());
        let is_sealed = |change: &&Rc<Change>| {
            history
                .index_of(&change.id)
                .is_none_or(|index| index < history.stand_ins() || changes.contains(&index))
        };
        let moves: Vec<_> = history.moves.iter().filter(is_sealed).cloned().gather();
        let mut ids = changes.iter().map(|&change| (&*history.change(change).id, 1));
        let none = SealedIds::default();
        let ids = history.sealed_fold().map_or(&none, |earlier| &earlier.ids).with(&mut ids).0;
        encode_parts(history, state, &moves, &history.authorship_of(&changes), &ids, out);
    }

    /// Writes the sealed fold that follows from a stored one and the digests, of which each has seen all before it.
    /// `None` if that takes the changes themselves.
    pub fn extend(stored: &Bytes, digests: Vec<Digest>, out: &mut Encoder) -> Option<()> {
        let (mut history, mut state) = Self::decode(stored).ok()?;
        let mut ids = digests.iter().flat_map(|digest| &digest.ids).map(|(id, count)| (&**id, *count));
        let (ids, distinct) = history.sealed_fold()?.ids.with(&mut ids);
        if distinct != digests.iter().map(|digest| digest.changes).sum::<u64>() {
            return None;
        }
        let (mut parents, mut authorship) = (0..history.len(), history.sealed_fold()?.authorship.clone());
        digests.iter().for_each(|digest| authorship.extend(digest));
        for Digest { parents: named, last_id, changes, least_rank, ops, .. } in digests {
            let ranks =
                parents.clone().filter(|_| !named.is_empty()).map(|parent| history.rank(parent) + changes);
            let rank = ranks.fold(least_rank, u64::max);
            let ids = parents.map(|parent| history.change(parent).id.clone()).gather();
            let index = history.push(Rc::new(Change::stub(last_id, ids, rank, ops)));
            parents = index..index + 1;
        }
        state.advance(&history, history.latest());
        (!history.needs_unsealing())
            .then(|| encode_parts(&history, &state, &history.moves, &authorship, &ids, out))
    }

    pub fn may_hold(&self, change: &str) -> bool {
        self.ids.may_hold(change)
    }

    /// A history that begins with the sealed fold, and its fold.
    pub fn decode(stored: &Bytes) -> Result<(History, State)> {
        let mut input = Decoder::new(stored);
        let (is_simple, has_trimmed_letters) = (input.flag()?, input.flag()?);
        let heads = input.list(|input| Ok((Name::from(input.text()?), input.number()?)))?;
        let moves = input.list(|input| Change::parse(input.bytes()?).map(Rc::new).map_err(corrupt))?;
        let (authorship, ids) = (Authorship::decode(&mut input)?, SealedIds(input.bytes()?));
        let (root, mut ops) = (stored.slice_ref(input.rest()), plain_ops());
        let node = decode_node(&mut Decoder::new(&root), &mut ops, 0)?;
        let sealed_fold =
            Self { root, ids, heads: heads.len(), authorship, is_simple, is_insufficient: Cell::new(false) };
        let mut history = History::after(sealed_fold);
        (history.has_trimmed_letters, history.moves) = (has_trimmed_letters, moves);
        history.push(Rc::new(Change::stub(SEALED_ID.into(), Vec::new(), 0, ops)));
        for (id, rank) in heads {
            // A rank is far below this, and its descendants' must not overflow.
            let head = Change::stub(id, vec![SEALED_ID.into()], rank.min(1 << 60), Vec::new());
            history.push(Rc::new(head));
        }
        let state = State::at_sealed_fold(&history, node);
        Ok((history, state))
    }

    /// It has been decoded before, so this does not fail.
    pub(super) fn root(&self) -> Node {
        decode_node(&mut Decoder::new(&self.root), &mut plain_ops(), 0).unwrap_or_default()
    }
}

fn encode_parts(
    history: &History,
    state: &State,
    moves: &[Rc<Change>],
    authorship: &Authorship,
    ids: &SealedIds,
    out: &mut Encoder,
) {
    let heads = state.heads();
    out.flag(history.is_simple()).flag(history.has_trimmed_letters).count(heads.len());
    for head in heads {
        out.text(&history.change(head).id).number(history.rank(head));
    }
    out.count(moves.len());
    moves.iter().for_each(|change| _ = out.text(change.text()));
    authorship.encode(out);
    encode_node(history, &state.root, out.bytes(&ids.0));
}

/// Those that many claims share: one for each kind, in the order of `KINDS`. That for a value is a step.
fn plain_ops() -> Vec<Op> {
    let action = |kind| match kind {
        Kind::Absent => Action::Del,
        Kind::Value => Action::Inc { step: Step::whole(0), once: None },
        kind => Action::Make(kind),
    };
    KINDS.into_iter().map(|kind| Op { path: Vec::new(), action: action(kind), note: None }).gather()
}

fn add_op(ops: &mut Vec<Op>, action: Action, note: Option<Note>) -> OpRef {
    ops.push(Op { path: Vec::new(), action, note });
    OpRef { change: SEALED, op: ops.len() - 1 }
}

fn encode_node(history: &History, node: &Node, out: &mut Encoder) {
    let (kind, winner) = (node.kind(history), node.winner(history).map(|winner| history.op(winner.op)));
    let is_step = winner.is_some_and(|op| op.step().is_some());
    match winner.map(|op| &op.action).filter(|_| kind == Kind::Value) {
        Some(Action::Set(Some(Json::Number(_)))) if is_step => out.count(1),
        Some(Action::Set(value)) => {
            out.count(KINDS.len()).text(&value.as_ref().map_or(String::new(), Json::to_text))
        }
        _ => out.count(KINDS.iter().position(|&known| known == kind).unwrap_or(0)),
    };
    node.register.encode(history, out);
    out.flag(node.text.is_some()).flag(node.places.is_some());
    if let Some(text) = &node.text {
        text.encode(history, out);
    }
    if let Some(places) = &node.places {
        let numbers = places.sequence.encode(history, out);
        out.count(places.last.len());
        places.last.iter().for_each(|(key, element)| numbers.encode(*element, out.text(key)));
    }
    out.count(node.children.len());
    for (segment @ (Segment::Member(name) | Segment::Key(name)), child) in &node.children {
        encode_node(history, child, out.flag(segment.container() == Kind::Array).text(name));
    }
}

fn decode_node(input: &mut Decoder, ops: &mut Vec<Op>, depth: usize) -> Result<Node> {
    if depth > MAX_DEPTH {
        return Err(corrupt("a sealed fold is nested too deep"));
    }
    let (mut node, code) = (Node::default(), input.count()?);
    node.live.push(match KINDS.get(code) {
        Some(&kind) => Claim { op: OpRef { change: SEALED, op: code }, kind },
        None => {
            let value = Some(input.text()?).filter(|text| !text.is_empty()).map(Json::parse).transpose()?;
            Claim { op: add_op(ops, Action::Set(value), None), kind: Kind::Value }
        }
    });
    node.register.decode(input)?;
    let (has_text, has_places) = (input.flag()?, input.flag()?);
    let op_with = &mut |note: Option<Note>| match note {
        Some(_) => add_op(ops, Action::Del, note),
        None => OpRef { change: SEALED, op: 0 },
    };
    if has_text {
        node.text = Some(Box::new(Sequence::decode(input, op_with)?));
    }
    if has_places {
        let mut places = Places { sequence: Sequence::decode(input, op_with)?, ..Places::default() };
        for _ in 0..input.count()? {
            let key = input.text()?.into();
            places.last.insert(key, places.sequence.decode_element(input)?);
        }
        node.places = Some(Box::new(places));
    }
    for _ in 0..input.count()? {
        let container = if input.flag()? { Kind::Array } else { Kind::Object };
        let segment = Segment::inside(container, input.text()?.into());
        node.children.insert(segment, decode_node(input, ops, depth + 1)?);
    }
    Ok(node)
}
