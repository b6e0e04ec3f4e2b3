//! The fold exactly as the format states it, with no thought for speed. It shares no code with the real one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::device::View;

#[derive(Debug, PartialEq)]
pub struct Folded {
    /// Null if the item is absent.
    pub value: Value,
    pub version: Vec<String>,
    pub conflicts: Vec<Value>,
}

struct Op<'a> {
    json: &'a Value,
    change: &'a str,
    index: usize,
}

struct Fold<'a> {
    /// In the order of the fold.
    ops: Vec<Op<'a>>,
    ancestors: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

/// An element of a sequence: its run, its offset, and its letter or key.
type Element = (String, u64, Value);

pub fn id_of(change: &Value) -> &str {
    change["id"].as_str().unwrap()
}

pub fn parents_of(change: &Value) -> impl Iterator<Item = &str> {
    change["parents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|parent| parent.as_str().unwrap())
        .filter(|parent| *parent != "format-2")
}

/// The changes of the ready records, once per id. Records are given by rising `_id`.
pub fn ready_changes(records: &[&Value]) -> Vec<Value> {
    let mut records: Vec<&Vec<Value>> =
        records.iter().filter_map(|record| record["changes"].as_array()).collect();
    loop {
        let held: BTreeMap<&str, &Value> =
            records.iter().copied().flatten().map(|change| (id_of(change), change)).collect();
        let count = records.len();
        records.retain(|changes| changes.iter().flat_map(parents_of).all(|parent| held.contains_key(parent)));
        if records.len() == count {
            return held.into_values().cloned().collect();
        }
    }
}

pub fn slow_fold(changes: &[Value]) -> Folded {
    let (mut ranked, mut ancestors) =
        (BTreeMap::<&str, (u64, &Value)>::new(), BTreeMap::<&str, BTreeSet<&str>>::new());
    while let Some(change) = changes.iter().find(|change| {
        !ranked.contains_key(id_of(change)) && parents_of(change).all(|parent| ranked.contains_key(parent))
    }) {
        let rank = parents_of(change)
            .map(|parent| ranked[parent].0 + 1)
            .fold(change["at"].as_u64().unwrap(), u64::max);
        ancestors.insert(
            id_of(change),
            parents_of(change).flat_map(|parent| ancestors[parent].iter().copied().chain([parent])).collect(),
        );
        ranked.insert(id_of(change), (rank, change));
    }
    let version = ranked
        .keys()
        .filter(|id| !ancestors.values().any(|seen| seen.contains(*id)))
        .map(|id| id.to_string())
        .collect();
    let mut ordered: Vec<_> = ranked.into_iter().collect();
    ordered.sort_by_key(|(id, (rank, _))| (*rank, *id));
    let ops = ordered.iter().flat_map(|(id, (_, change))| {
        change["ops"].as_array().unwrap().iter().enumerate().map(|(index, json)| Op {
            json,
            change: id,
            index,
        })
    });
    let fold = Fold { ops: ops.collect(), ancestors };
    let mut conflicts = Vec::new();
    fold.conflicts(&[], &[], &mut conflicts);
    Folded { value: fold.value(&[]).unwrap_or_default(), version, conflicts }
}

impl View {
    /// Checks the cached item, its version and its conflicts against a slow fold of these changes.
    #[track_caller]
    pub fn assert_is_fold_of(&self, changes: &[Value]) {
        let expected = slow_fold(changes);
        assert_eq!(members(&self.item), expected.value);
        // The format leaves it to each reader which passages of a text, and which cancels, it points out.
        let lost: Vec<_> = self
            .conflicts
            .iter()
            .filter(|conflict| conflict["excerpt"].is_null() && conflict["cancelled"].is_null())
            .cloned()
            .collect();
        assert_eq!(lost, expected.conflicts);
        if !self.item.is_null() {
            assert_eq!(self.item["_version"], json!(expected.version));
        }
    }
}

/// An item without the members that Settee adds.
pub fn members(item: &Value) -> Value {
    let mut item = item.clone();
    item.as_object_mut().into_iter().for_each(|members| {
        members.retain(|name, _| !["_id", "_version", "_incomplete", "_refused"].contains(&name.as_str()))
    });
    item
}

/// Enough for the numbers that the tests count with.
const PLACES: usize = 24;

fn units(decimal: &str) -> i128 {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    assert!(fraction.len() <= PLACES);
    format!("{whole}{fraction:0<PLACES$}").parse().unwrap()
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 { json!(value as i64) } else { json!(value) }
}

impl Op<'_> {
    fn path(&self) -> &[Value] {
        self.json["path"].as_array().unwrap()
    }

    fn is(&self, name: &str) -> bool {
        self.json["op"] == name
    }

    fn claim(&self, path: &[Value]) -> Option<&str> {
        Some(match (self.path().strip_prefix(path)?.first(), self.json["op"].as_str().unwrap()) {
            (Some(Value::String(_)), _) | (None, "event") => "object",
            (Some(_), _) | (None, "place") => "array",
            (None, "set" | "inc") => "value",
            (None, "ins" | "cut") => "text",
            (None, "make") => self.json["kind"].as_str().unwrap(),
            (None, _) => "absent",
        })
    }
}

impl Fold<'_> {
    fn follows(&self, later: &Op, earlier: &Op) -> bool {
        if later.change == earlier.change {
            later.index > earlier.index
        } else {
            self.ancestors[later.change].contains(earlier.change)
        }
    }

    fn at(&self, path: &[Value], name: &str) -> Vec<&Op<'_>> {
        self.ops.iter().filter(|op| op.path() == path && op.is(name)).collect()
    }

    /// The live claims that are not "absent". The last is the winner.
    fn contenders(&self, path: &[Value]) -> Vec<(&Op<'_>, &str)> {
        let claims: Vec<_> = self.ops.iter().filter_map(|op| Some((op, op.claim(path)?))).collect();
        let is_live = |op: &Op| !claims.iter().rev().any(|(other, _)| self.follows(other, op));
        claims.iter().copied().filter(|(op, kind)| *kind != "absent" && is_live(op)).collect()
    }

    fn value(&self, path: &[Value]) -> Option<Value> {
        let (winner, kind) = self.contenders(path).pop()?;
        Some(match &winner.json["value"] {
            value if kind == "value" && winner.is("set") && !value.is_number() => value.clone(),
            _ => self.value_as(path, kind),
        })
    }

    /// The paths of the children of one kind of container, by name or key.
    fn children(&self, path: &[Value], kind: &str) -> BTreeMap<String, Vec<Value>> {
        let inside =
            self.ops.iter().filter(|op| op.path().len() > path.len() && op.claim(path) == Some(kind));
        let name = |segment: &Value| segment.as_str().or(segment[0].as_str()).unwrap().to_owned();
        inside.map(|op| (name(&op.path()[path.len()]), op.path()[..=path.len()].to_vec())).collect()
    }

    fn value_as(&self, path: &[Value], kind: &str) -> Value {
        match kind {
            "object" => {
                let members = self.children(path, kind).into_iter();
                members
                    .filter_map(|(name, path)| Some((name, self.value(&path)?)))
                    .collect::<Map<_, _>>()
                    .into()
            }
            "value" => number(self.total(path)),
            "text" => {
                let cuts = self.at(path, "cut");
                let is_cut = |(run, offset, _): &Element| {
                    cuts.iter().any(|cut| {
                        cut.json["run"] == **run
                            && (cut.json["from"].as_u64()..cut.json["to"].as_u64()).contains(&Some(*offset))
                    })
                };
                self.sequence(path, "ins")
                    .iter()
                    .filter(|element| !is_cut(element))
                    .map(|element| element.2.as_str().unwrap())
                    .collect::<String>()
                    .into()
            }
            _ => self.array_paths(path).iter().filter_map(|member| self.value(member)).collect(),
        }
    }

    /// The paths of an array's members, in order.
    fn array_paths(&self, path: &[Value]) -> Vec<Vec<Value>> {
        let mut members = self.children(path, "array");
        members.retain(|_, member| !self.contenders(member).is_empty());
        let runs = self.runs(path, "place");
        let last_run = |key: &Value| {
            runs.iter()
                .rfind(|op| op.json["keys"].as_array().unwrap().contains(key))
                .map(|op| &op.json["run"])
        };
        let places = self.sequence(path, "place").into_iter();
        let places = places.filter(|(run, _, key)| last_run(key).is_some_and(|last| last == run));
        let placed: Vec<_> = places.filter_map(|(_, _, key)| members.remove(key.as_str().unwrap())).collect();
        placed.into_iter().chain(members.into_values()).collect()
    }

    fn undeleted(&self, path: &[Value], name: &str) -> Vec<&Op<'_>> {
        let dels = self.at(path, "del");
        self.at(path, name).into_iter().filter(|op| !dels.iter().any(|del| self.follows(del, op))).collect()
    }

    fn total(&self, path: &[Value]) -> f64 {
        let (base, all) = (self.undeleted(path, "set").pop(), self.at(path, "inc"));
        let is_first = |inc: &Op| {
            inc.json["once"].is_null()
                || all
                    .iter()
                    .find(|other| other.json["once"] == inc.json["once"])
                    .is_some_and(|first| std::ptr::eq(*first, inc))
        };
        let counted = self
            .undeleted(path, "inc")
            .into_iter()
            .filter(|inc| is_first(inc) && !base.is_some_and(|base| self.follows(base, inc)));
        let start = base.and_then(|base| base.json["value"].as_f64()).unwrap_or(0.0);
        let steps: Vec<(Option<&str>, String)> =
            counted.map(|inc| (inc.json["decimal"].as_str(), inc.json["by"].to_string())).collect();
        let texts = steps.iter().map(|(decimal, by)| decimal.unwrap_or(by));
        if steps.iter().all(|(decimal, _)| decimal.is_none()) {
            return texts.fold(start, |total, step| total + step.parse::<f64>().unwrap());
        }
        let sum: i128 = texts.chain([&*start.to_string()]).map(units).sum();
        format!("{sum}e-{PLACES}").parse().unwrap()
    }

    /// The first op of each run.
    fn runs(&self, path: &[Value], name: &str) -> Vec<&Op<'_>> {
        let mut seen = BTreeSet::new();
        self.at(path, name).into_iter().filter(|op| seen.insert(op.json["run"].as_str())).collect()
    }

    fn sequence(&self, path: &[Value], name: &str) -> Vec<Element> {
        // Each element, with its parent's index and whether it is a left child.
        let mut tree: Vec<(Element, Option<usize>, bool)> = Vec::new();
        for op in self.runs(path, name) {
            let is_left = !op.json["before"].is_null();
            let anchor = &op.json[if is_left { "before" } else { "after" }];
            let parent = tree.iter().position(|((run, offset, _), ..)| *anchor == json!([run, offset]));
            let letters =
                op.json["text"].as_str().map(|text| text.chars().map(|letter| json!(letter)).collect());
            for (offset, content) in
                letters.or(op.json["keys"].as_array().cloned()).unwrap().into_iter().enumerate()
            {
                let (parent, is_left) = if offset == 0 {
                    (parent, is_left && parent.is_some())
                } else {
                    (Some(tree.len() - 1), false)
                };
                tree.push((
                    (op.json["run"].as_str().unwrap().to_owned(), offset as u64, content),
                    parent,
                    is_left,
                ));
            }
        }
        fn read(
            tree: &[(Element, Option<usize>, bool)],
            parent: Option<usize>,
            is_left: bool,
            out: &mut Vec<Element>,
        ) {
            let mut children: Vec<usize> = (0..tree.len())
                .filter(|&index| (tree[index].1, tree[index].2) == (parent, is_left))
                .collect();
            children.sort_by_key(|&index| &tree[index].0.0);
            for child in children {
                read(tree, Some(child), true, out);
                out.push(tree[child].0.clone());
                read(tree, Some(child), false, out);
            }
        }
        let mut out = Vec::new();
        read(&tree, None, false, &mut out);
        out
    }

    /// The sets that stand for a step, or lost to one that does, while no op has seen both.
    fn lost_steps(&self, path: &[Value]) -> Vec<&Op<'_>> {
        let (mut sets, claims) = (self.undeleted(path, "set"), self.contenders(path));
        let Some(base) = sets.pop().filter(|_| claims.last().is_some_and(|winner| winner.1 == "value"))
        else {
            return Vec::new();
        };
        let is_step = |op: &Op| op.json["step"].is_number();
        let at_path = || self.ops.iter().filter(|op| op.claim(path).is_some());
        sets.retain(|set| {
            set.json["value"].is_number()
                && (is_step(set) || is_step(base))
                && !self.at(path, "set").iter().any(|other| self.follows(other, set))
                && !at_path().any(|op| self.follows(op, set) && self.follows(op, base))
        });
        sets
    }

    fn lost_values(&self, path: &[Value]) -> Vec<(&Op<'_>, Value)> {
        let (mut rivals, steps) = (self.contenders(path), self.lost_steps(path));
        let Some((winner, kind)) = rivals.pop() else { return Vec::new() };
        let shown = self.value(path).unwrap();
        let is_counting = kind == "value" && shown.is_number();
        let base = self.undeleted(path, "set").pop().map(|base| &base.json["value"]);
        let mut lost = Vec::new();
        for op in self.ops.iter().filter(|op| !std::ptr::eq(*op, winner)) {
            let is_lost_step = steps.iter().any(|step| std::ptr::eq(*step, op));
            if !is_lost_step && !rivals.iter().any(|(rival, _)| std::ptr::eq(*rival, op)) {
                continue;
            }
            let rival_kind = op.claim(path).unwrap();
            let is_set = rival_kind == "value" && op.is("set");
            let value = if is_set { op.json["value"].clone() } else { self.value_as(path, rival_kind) };
            let shows = match rival_kind {
                "value" if !is_set => is_counting,
                "value" if is_counting => value.is_number() && base == Some(&value) && !is_lost_step,
                _ => shown == value,
            };
            lost.extend((!shows).then_some((op, value)));
        }
        lost
    }

    /// The arrays of the changes that set every element, and lost at least one.
    fn lost_tuples(&self, path: &[Value]) -> Vec<(&str, Value)> {
        let members: Vec<Vec<Value>> = self.array_paths(path);
        let own_set = |member: &[Value], change: &str| {
            self.contenders(member)
                .into_iter()
                .find(|(op, kind)| op.change == change && *kind == "value" && op.is("set"))
        };
        let mut changes: Vec<&str> = self.ops.iter().map(|op| op.change).collect();
        changes.dedup();
        let tuple = |change: &str| {
            let values = members.iter().map(|member| Some(own_set(member, change)?.0.json["value"].clone()));
            let has_lost = || {
                members
                    .iter()
                    .any(|member| self.lost_values(member).iter().any(|lost| lost.0.change == change))
            };
            values.collect::<Option<Value>>().filter(|_| members.len() > 1 && has_lost())
        };
        changes.into_iter().filter_map(|change| Some((change, tuple(change)?))).collect()
    }

    fn conflicts(&self, path: &[Value], listed: &[&str], out: &mut Vec<Value>) {
        let Some((_, kind)) = self.contenders(path).pop() else { return };
        let tuples = if kind == "array" { self.lost_tuples(path) } else { Vec::new() };
        let values = self.lost_values(path).into_iter().map(|(op, value)| (op.change, value));
        for (change, value) in values.filter(|(change, _)| !listed.contains(change)).chain(tuples.clone()) {
            out.push(json!({ "path": path, "value": value, "change": change }));
        }
        let listed: Vec<&str> = tuples.iter().map(|tuple| tuple.0).collect();
        self.children(path, kind).values().for_each(|child| self.conflicts(child, &listed, out));
    }
}
