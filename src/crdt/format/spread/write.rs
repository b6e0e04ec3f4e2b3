//! Finds the stretches of ops that build a large value, and writes each as a spread.

use super::{MAX_SPREAD_OPS, keys_by};
use crate::collections::{Gather, Set, sort_by};
use crate::crdt::format::op::write_run;
use crate::crdt::format::{ATTACHMENTS, Action, Kind, MAX_DEPTH, Name, Op, Segment, path_json};
use crate::json::{self, Json, ObjectWriter};

/// Fewer are written out, so that readers of format 1 see ordinary edits.
pub const MIN_OPS: usize = 200;

/// Appends the list of ops. Returns whether it has a spread, in which members come in the order of their names.
pub fn push_ops(out: &mut String, ops: &[Op]) -> bool {
    let mut list = List { out, has_spread: false };
    list.out.push('[');
    if ops.len() > MAX_SPREAD_OPS {
        list.write_out(ops)
    } else {
        list.push(ops, 0)
    }
    list.out.push(']');
    list.has_spread
}

struct List<'a> {
    out: &'a mut String,
    has_spread: bool,
}

/// Cuts ops that share `depth` steps of their paths into those under each member, and those on that path itself.
fn by_member(ops: &[Op], depth: usize) -> Vec<&[Op]> {
    let is_together =
        |left: &Op, right: &Op| left.path.len() > depth && left.path.get(depth) == right.path.get(depth);
    ops.chunk_by(is_together).gather()
}

impl List<'_> {
    fn write_out(&mut self, ops: &[Op]) {
        for op in ops {
            json::push_separator(self.out);
            op.write(self.out);
        }
    }

    /// Writes ops that share `depth` steps of their paths.
    fn push(&mut self, ops: &[Op], depth: usize) {
        if ops.len() < MIN_OPS {
            return self.write_out(ops);
        }
        // Where each member starts, of those in a row that could be part of a spread.
        let (mut starts, mut end) = (Vec::new(), 0);
        for group in by_member(ops, depth) {
            let (start, member) = (end, group[0].path.get(depth));
            end += group.len();
            // Validators judge an item's own members, and its files, by their paths.
            if depth > 0 && member.is_some() && Hints::default().value_of(group, depth + 1).is_some() {
                starts.push(start);
                continue;
            }
            let placed = match &group[0].action {
                Action::Place { keys, .. } if member.is_none() => starts.len().checked_sub(keys.len()),
                _ => None,
            };
            let split = placed.and_then(|first| starts.get(first).copied()).unwrap_or(start);
            self.push_stretch(&ops[starts.first().copied().unwrap_or(split)..split], depth);
            starts.clear();
            match member {
                Some(Segment::Member(name)) if depth == 0 && &**name == ATTACHMENTS => self.write_out(group),
                Some(_) => self.push(group, depth + 1),
                None => self.push_stretch(&ops[split..end], depth),
            }
        }
        self.push_stretch(&ops[starts.first().copied().unwrap_or(end)..], depth);
    }

    fn push_stretch(&mut self, ops: &[Op], depth: usize) {
        if ops.len() < MIN_OPS {
            return self.write_out(ops);
        }
        if by_member(ops, depth).len() == 1 {
            return self.push(ops, depth + 1);
        }
        let Some(spread) = spread_json(ops, depth) else { return self.write_out(ops) };
        json::push_separator(self.out);
        self.out.push_str(&spread);
        self.has_spread = true;
    }
}

/// The spread, on the first `depth` steps of their paths, that stands for these ops.
pub(super) fn spread_json(ops: &[Op], depth: usize) -> Option<String> {
    let mut hints = Hints::default();
    let value = hints.value_of(ops, depth).filter(|value| value.depth() <= MAX_DEPTH)?;
    let mut out = ObjectWriter::default();
    value.write(out.string("op", "set").raw("path", &path_json(&ops[0].path[..depth])).member("value"));
    let (mut written, mut next) = (Vec::new(), 0);
    for (place, hint) in hints.given {
        written.extend((place > next).then(|| (place - next).to_string()));
        written.push(hint);
        next = place + 1;
    }
    Some(out.raw("spread", &json::array(written)).finish())
}

#[derive(Default)]
struct Hints {
    /// How many values have been met.
    count: usize,
    /// Each with the place of its value among those.
    given: Vec<(usize, String)>,
}

impl Hints {
    /// The value that the ops build on the first `depth` steps of their paths, if hints can say how.
    fn value_of(&mut self, ops: &[Op], depth: usize) -> Option<Json> {
        let (place, last) = (self.count, ops.last().filter(|last| last.note.is_none())?);
        self.count += 1;
        let (hint, value) = match &last.action {
            _ if matches!(ops[0].path.get(depth), Some(Segment::Member(_))) => {
                return self.object_of(ops, depth);
            }
            _ if ops[0].path.len() > depth => {
                let index = self.given.len();
                self.given.push((place, String::new()));
                let (hint, elements) = self.array_of(ops, depth)?;
                self.given[index].1 = hint;
                return Some(Json::Array(elements));
            }
            _ if ops.len() > 1 => return None,
            Action::Set(None) => ("null".to_owned(), Json::Null),
            Action::Set(Some(value)) if value.as_object().is_none_or(<[_]>::is_empty) => {
                return Some(value.clone());
            }
            Action::Set(Some(object)) => ("true".to_owned(), object.clone()),
            Action::Make(Kind::Object) => ("true".to_owned(), Json::Object(Vec::new())),
            Action::Make(Kind::Array) => ("true".to_owned(), Json::Array(Vec::new())),
            Action::Make(_) => ("true".to_owned(), Json::String(String::new())),
            Action::Insert { run, anchor: None, text } => (json::quote(run), Json::String(text.clone())),
            _ => return None,
        };
        self.given.push((place, hint));
        Some(value)
    }

    fn object_of(&mut self, ops: &[Op], depth: usize) -> Option<Json> {
        let mut members = Vec::new();
        let mut groups = named_groups(ops, depth, Kind::Object)?;
        sort_by(&mut groups, |left, right| left.0.cmp(&right.0));
        for (name, group) in groups {
            members.push((name.to_string(), self.value_of(group, depth + 1)?));
        }
        Some(Json::Object(members))
    }

    fn array_of(&mut self, ops: &[Op], depth: usize) -> Option<(String, Vec<Json>)> {
        let (last, before) = ops.split_last()?;
        let has_place = last.path.len() == depth;
        let (mut keys, mut elements) = (Vec::new(), Vec::new());
        for (key, group) in named_groups(if has_place { before } else { ops }, depth, Kind::Array)? {
            keys.push(key);
            elements.push(self.value_of(group, depth + 1)?);
        }
        let (mut hint, (name, source)) = (ObjectWriter::default(), source_of(&keys, &elements));
        match &last.action {
            _ if !has_place => {}
            Action::Place { run, anchor, keys: placed } if **placed == keys => {
                if name == "stem" && source.as_str() == Some(run) && anchor.is_none() {
                    return Some((json::quote(run), elements));
                }
                write_run(&mut hint, run, anchor);
            }
            _ => return None,
        }
        source.write(hint.member(name));
        Some((hint.finish(), elements))
    }
}

/// The ops under each member of a container, if they are all under one, and no member comes twice.
fn named_groups(ops: &[Op], depth: usize, container: Kind) -> Option<Vec<(Name, &[Op])>> {
    let (mut groups, mut seen) = (Vec::new(), Set::<Name>::default());
    for group in by_member(ops, depth) {
        let (Segment::Member(name) | Segment::Key(name)) =
            group[0].path.get(depth).filter(|member| member.container() == container)?;
        seen.insert(name.clone()).then(|| groups.push((name.clone(), group)))?;
    }
    Some(groups)
}

/// The member of a hint that gives these keys in the fewest bytes.
fn source_of(keys: &[Name], elements: &[Json]) -> (&'static str, Json) {
    let text = |text: &str| Json::String(text.to_owned());
    let stem = keys.first().and_then(|key| key.strip_suffix('0')).map(|stem| ("stem", text(stem)));
    let members = elements.first().and_then(Json::as_object).unwrap_or_default();
    let mut sources = vec![("id", Json::Bool(true))];
    sources.extend(members.iter().map(|(name, _)| ("id", text(name))));
    let fits = |(name, source): &(&str, Json), count: usize| {
        let hint = Json::Object(vec![(name.to_string(), source.clone())]);
        keys_by(&hint, &elements[..count]).is_some_and(|found| found == keys[..count])
    };
    let source = stem.into_iter().chain(sources).find(|source| fits(source, 1) && fits(source, keys.len()));
    source.unwrap_or_else(|| ("keys", Json::Array(keys.iter().map(|key| text(key)).gather())))
}
