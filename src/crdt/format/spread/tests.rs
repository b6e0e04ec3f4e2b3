//! Spreads must lose nothing, whatever the ops are.

use fastrand::Rng;

use crate::crdt::format::{Action, Anchor, Change, Kind, Name, Op, Segment, Side, path_json};
use crate::json::Json;

const VALUES: [&str; 9] = ["null", "7", "0.5", r#""""#, r#""k1""#, "[]", "[1,2]", "{}", r#"{"id":"k0"}"#];

/// Ops that mostly build a value, and now and then do what no spread can say.
fn build(random: &mut Rng, path: &mut Vec<Segment>, ops: &mut Vec<Op>) {
    let width = if path.len() < 3 && random.u8(..8) == 0 { 250 } else { 3 };
    let (run, count): (Name, _) = (["k", "r"][random.usize(..2)].into(), random.usize(1..=width));
    let anchor = (random.u8(..20) == 0).then(|| Anchor { side: Side::After, run: "a".into(), offset: 1 });
    let action = match random.u8(..if path.len() > 3 || ops.len() > 3000 { 5 } else { 8 }) {
        _ if random.u16(..500) == 0 => Action::Del,
        0..=2 => Action::Set(Json::parse(VALUES[random.usize(..VALUES.len())]).ok()),
        3 => Action::Make([Kind::Object, Kind::Array, Kind::Text][random.usize(..3)]),
        4 => Action::Insert { run, anchor: anchor.filter(|_| random.u8(..20) == 0), text: "é".to_owned() },
        choice => {
            let container = if choice == 5 { Kind::Object } else { Kind::Array };
            let mut keys: Vec<Name> = (0..count).map(|index| format!("k{index}").into()).collect();
            if random.bool() {
                random.shuffle(&mut keys);
            }
            for key in keys.iter().chain(keys.first().filter(|_| random.u8(..100) == 0)) {
                path.push(Segment::inside(container, key.clone()));
                build(random, path, ops);
                path.pop();
            }
            if choice < 7 {
                return;
            }
            Action::Place { run, anchor, keys: keys[random.usize(..count) * usize::from(width > 3)..].into() }
        }
    };
    ops.push(Op { path: path.clone(), action, note: None });
}

/// Only the order of the ops on one path has a meaning.
fn by_path(ops: &[Op]) -> Vec<Op> {
    let mut ops = ops.to_vec();
    ops.sort_by_cached_key(|op| path_json(&op.path));
    ops
}

#[test]
fn any_ops_read_back_as_they_were_also_when_trimmed() {
    let mut spread = 0;
    for seed in 0..600 {
        let (mut random, mut ops) = (Rng::with_seed(seed), Vec::new());
        build(&mut random, &mut vec![Segment::Member("a".into())], &mut ops);
        let change = Change::compact("c".into(), Vec::new(), 1, None, ops.clone());
        assert_eq!(by_path(&change.ops), by_path(&ops), "seed {seed}");
        spread += usize::from(change.spread_ops > 0);

        let is_trimmed =
            |index: usize| index.is_multiple_of(7) && matches!(change.ops[index].action, Action::Set(_));
        let actions: Vec<_> =
            (0..change.ops.len()).map(|index| is_trimmed(index).then_some(Action::Set(None))).collect();
        let trimmed = change.trimmed(&actions, 1, false).map(|trimmed| trimmed.ops).unwrap_or_default();
        let mut expected = change.ops.clone();
        for (_, op) in expected.iter_mut().enumerate().filter(|(index, _)| is_trimmed(*index)) {
            op.action = Action::Set(None);
        }
        assert_eq!(trimmed, expected, "seed {seed}");
    }
    assert!(spread > 20, "{spread}");
}
