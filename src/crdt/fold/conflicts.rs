//! Lists the values that lost to a concurrent one, and the sides of texts that did not merge cleanly.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::clashes::clashing_sides;
use super::families::Families;
use super::history::OpRef;
use super::node::{Claim, Node};
use super::paths::OpsByPath;
use super::value::Reader;
use crate::collections::{Gather, sort_by};
use crate::crdt::format::{Action, Kind, Segment, path_json};
use crate::json::{Json, ObjectWriter};

struct Listing<'a, 'r> {
    reader: &'r Reader<'a>,
    path: Vec<Segment>,
    found: Vec<String>,
    /// `None` if no text can have a clash.
    ops: OnceCell<Option<OpsByPath<'a>>>,
}

/// `{ path, value, change }` for each, in the order of the item's members. The side of a text has `excerpt` too.
pub fn conflicts(reader: &Reader, root: &Node) -> Vec<String> {
    let mut listing = Listing { reader, path: Vec::new(), found: Vec::new(), ops: OnceCell::new() };
    listing.visit(root, &[]);
    listing.found
}

impl<'a> Listing<'a, '_> {
    /// What the changes in `listed` lost here has been listed with the array around it.
    fn visit(&mut self, node: &Node, listed: &[usize]) {
        let Some(winner) = node.winner(self.reader.history) else { return };
        for (rival, value) in self.lost_values(node, winner) {
            if !listed.contains(&rival.change) {
                self.list(&value, rival.change, None);
            }
        }
        let tuples = match winner.kind {
            Kind::Array => self.lost_tuples(node),
            _ => Vec::new(),
        };
        for (change, tuple) in &tuples {
            self.list(tuple, *change, None);
        }
        if winner.kind == Kind::Text {
            self.list_clashes(node);
        }
        let listed: Vec<usize> = tuples.iter().map(|(change, _)| *change).gather();
        for (name, member) in node.members(winner.kind) {
            self.path.push(Segment::inside(winner.kind, name.clone()));
            self.visit(member, &listed);
            self.path.pop();
        }
    }

    fn list(&mut self, value: &Json, change: usize, excerpt: Option<&str>) {
        let mut out = ObjectWriter::default();
        value.write(out.raw("path", &path_json(&self.path)).member("value"));
        out.string("change", &self.reader.history.change(change).id);
        if let Some(excerpt) = excerpt {
            out.string("excerpt", excerpt);
        }
        self.found.push(out.finish());
    }

    fn list_clashes(&mut self, node: &Node) {
        let history = self.reader.history;
        let ops = self.ops.get_or_init(|| {
            let has_cancels = (0..history.len()).any(|change| history.change(change).cancels.is_some());
            (has_cancels || !history.is_linear()).then(|| OpsByPath::new(history))
        });
        let (Some(ops), Some(text)) = (ops, &node.text) else { return };
        for side in clashing_sides(&Families::of_text(history, text, ops.at(&self.path))) {
            self.list(&Json::String(side.text), side.change, Some(&side.excerpt));
        }
    }

    /// A trimmed value reads as null. It can still count where another form of the change that overwrote it has won.
    fn set_value(&self, op: OpRef) -> Option<&'a Json> {
        let Action::Set(value) = &self.reader.history.op(op).action else { return None };
        Some(value.as_ref().unwrap_or(&Json::Null))
    }

    /// In the order of the fold.
    fn lost_values(&self, node: &Node, winner: Claim) -> Vec<(OpRef, Cow<'a, Json>)> {
        let history = self.reader.history;
        let mut rivals: Vec<Claim> =
            node.live.iter().copied().filter(|claim| claim.kind != Kind::Absent).gather();
        for set in self.lost_steps(node).filter(|_| winner.kind == Kind::Value) {
            rivals.extend(
                rivals.iter().all(|rival| rival.op != set).then_some(Claim { op: set, kind: Kind::Value }),
            );
        }
        rivals.retain(|rival| rival.op != winner.op);
        sort_by(&mut rivals, |left, right| history.order(left.op, right.op));
        rivals
            .into_iter()
            .filter_map(|rival| Some((rival.op, self.lost_value(node, rival, winner)?)))
            .gather()
    }

    /// A step that was written as a `set` does not add up with a concurrent one, even if both give one number.
    fn lost_steps<'n>(&'n self, node: &'n Node) -> impl Iterator<Item = OpRef> {
        let (history, base) = (self.reader.history, node.register.base(self.reader.history));
        node.register.standing_sets().iter().copied().filter(move |&set| {
            base.is_some_and(|base| {
                let saw_both =
                    |claim: &Claim| history.follows(claim.op, set) && history.follows(claim.op, base);
                let is_step = |op| history.op(op).step().is_some();
                set != base
                    && self.set_value(set).and_then(Json::as_f64).is_some()
                    && (is_step(set) || is_step(base))
                    && !node.live.iter().any(saw_both)
            })
        })
    }

    /// What a claim stood for, unless the path shows that all the same.
    fn lost_value(&self, node: &Node, rival: Claim, winner: Claim) -> Option<Cow<'a, Json>> {
        let history = self.reader.history;
        let unless_shown = |value: Cow<'a, Json>| (!self.reader.value(node).same_as(&value)).then_some(value);
        if rival.kind != Kind::Value {
            return (rival.kind != winner.kind)
                .then(|| self.reader.value_as(node, rival.kind))
                .and_then(unless_shown);
        }
        let shows_number = winner.kind == Kind::Value
            && self.set_value(winner.op).is_none_or(|value| value.as_f64().is_some());
        let Some(value) = self.set_value(rival.op) else {
            // An increment is part of any number that shows.
            return (!shows_number).then(|| Cow::Owned(Json::Number(node.register.number(history))));
        };
        if !shows_number {
            return unless_shown(Cow::Borrowed(value));
        }
        let base = node.register.base(history).and_then(|base| self.set_value(base));
        let counts = value.as_f64().is_some()
            && base == Some(value)
            && self.lost_steps(node).all(|set| set != rival.op);
        (!counts).then_some(Cow::Borrowed(value))
    }

    /// The arrays of the changes that set every element, and lost at least one.
    fn lost_tuples(&self, node: &Node) -> Vec<(usize, Json)> {
        let history = self.reader.history;
        let members = node.array_members();
        let [first, _, ..] = &members[..] else { return Vec::new() };
        let mut changes: Vec<usize> = first.node.live.iter().map(|claim| claim.op.change).gather();
        sort_by(&mut changes, |&left, &right| history.order_changes(left, right));
        let tuple = |change: usize| {
            let (mut values, mut has_lost) = (Vec::new(), false);
            for member in members.iter().map(|member| member.node) {
                let claim = member
                    .live
                    .iter()
                    .find(|claim| claim.op.change == change && claim.kind == Kind::Value)?;
                values.push(self.set_value(claim.op)?.clone());
                has_lost |=
                    self.lost_values(member, member.winner(history)?).iter().any(|lost| lost.0 == claim.op);
            }
            has_lost.then_some((change, Json::Array(values)))
        };
        changes.into_iter().filter_map(tuple).gather()
    }
}
