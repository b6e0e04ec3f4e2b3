//! Lists the values that lost to a concurrent one.

use std::borrow::Cow;

use super::node::{Claim, Node};
use super::value::Reader;
use crate::collections::sort_by;
use crate::json::{Json, ObjectWriter};
use crate::merge::format::{Action, Kind, Segment, path_json};

/// `{ path, value, change }` for each, in the order of the item's members.
pub fn conflicts(reader: &Reader, root: &Node) -> Vec<String> {
    let mut found = Vec::new();
    visit(reader, root, &mut Vec::new(), &mut found);
    found
}

fn visit(reader: &Reader, node: &Node, path: &mut Vec<Segment>, found: &mut Vec<String>) {
    let history = reader.history;
    let Some(winner) = node.winner(history) else { return };
    let mut rivals: Vec<Claim> = node
        .live
        .iter()
        .copied()
        .filter(|claim| claim.kind != Kind::Absent && claim.op != winner.op)
        .collect();
    sort_by(&mut rivals, |left, right| history.order(left.op, right.op));
    for rival in rivals {
        if let Some(value) = lost_value(reader, node, rival, winner) {
            let mut out = ObjectWriter::default();
            value.write(out.raw("path", &path_json(path)).member("value"));
            found.push(out.string("change", &history.change(rival.op.change).id).finish());
        }
    }
    for (name, member) in node.members(winner.kind) {
        path.push(Segment::inside(winner.kind, name.clone()));
        visit(reader, member, path, found);
        path.pop();
    }
}

/// What a live claim stood for, unless the path shows that all the same.
fn lost_value<'a>(reader: &Reader<'a>, node: &Node, rival: Claim, winner: Claim) -> Option<Cow<'a, Json>> {
    if rival.kind != Kind::Value {
        return (rival.kind != winner.kind).then(|| reader.value_as(node, rival.kind));
    }
    let set_value = |op| match &reader.history.op(op).action {
        Action::Set(value) => value.as_ref(),
        _ => None,
    };
    let shows_number =
        winner.kind == Kind::Value && set_value(winner.op).is_none_or(|value| value.as_f64().is_some());
    let Some(value) = set_value(rival.op) else {
        // An increment is part of any number that shows.
        return (!shows_number).then(|| Cow::Owned(Json::Number(node.register.total(reader.history))));
    };
    let shown = node.register.base(reader.history).and_then(set_value);
    let shows = winner.kind == Kind::Value
        && shows_number == value.as_f64().is_some()
        && shown.is_some_and(|shown| shown.same_as(value));
    (!shows).then_some(Cow::Borrowed(value))
}
