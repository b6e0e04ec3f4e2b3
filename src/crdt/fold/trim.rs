//! Which values and letters a pack may leave out. Whatever else arrives, they are neither shown nor a conflict.

use std::ops::Range;
use std::rc::Rc;

use super::history::{History, OpRef};
use crate::collections::{Gather, Map, Set};
use crate::crdt::format::{Action, Change, Name, Op, Segment, TRIMMED_LETTER};
use crate::json::Json;
use crate::safety::SafetyRule;

/// What some changes have removed for good.
#[derive(Default)]
pub struct Removals {
    /// The overwritten sets, by change id and op index.
    sets: Set<(Name, usize)>,
    /// By run id, the ops that cut it.
    cuts: Map<Name, Vec<(Rc<Change>, usize)>>,
}

impl Removals {
    /// What those of the changes have removed that were made before a time.
    pub fn of(changes: &[Rc<Change>], before: u64) -> Self {
        Self::find(changes, before, true)
    }

    /// What a reader of format 1 knows to be removed: a set that a set or del at the same path follows.
    pub fn in_format_1(changes: &[Rc<Change>]) -> Self {
        Self::find(changes, u64::MAX, false)
    }

    fn find(changes: &[Rc<Change>], before: u64, is_format_2: bool) -> Self {
        let (history, mut removals) = (History::of_part(changes.iter()), Self::default());
        let mut standing: Map<&[Segment], Vec<OpRef>> = Map::default();
        for index in 0..history.len() {
            let change = history.change(index);
            for (op, Op { path, action, .. }) in history.ops_of(index) {
                let overwrites = matches!(action, Action::Set(_) | Action::Del);
                for length in (0..=path.len()).filter(|_| change.at < before) {
                    let Some(sets) = standing.get_mut(&path[..length]) else { continue };
                    // A number counts on under later steps. Any other value has gone once a claim follows it.
                    let is_removed = |set: &mut OpRef| {
                        let is_number = matches!(history.op(*set).action, Action::Set(Some(Json::Number(_))));
                        (overwrites && length == path.len() || is_format_2 && !is_number)
                            && history.follows(op, *set)
                    };
                    for set in sets.extract_if(.., is_removed) {
                        removals.sets.insert((history.change(set.change).id.clone(), set.op));
                    }
                }
                match action {
                    Action::Set(_) => standing.entry(path).or_default().push(op),
                    Action::Cut { run, .. } if is_format_2 && change.at < before => {
                        removals.cuts.entry(run.clone()).or_default().push((change.clone(), op.op))
                    }
                    _ => {}
                }
            }
        }
        removals
    }

    fn has_set(&self, change: &Change, index: usize) -> bool {
        self.sets.contains(&(change.id.clone(), index))
    }

    /// The letters of a run, each with whether it is cut.
    fn letters(&self, path: &[Segment], run: &Name, text: &str) -> Vec<(char, bool)> {
        let mut letters: Vec<_> = text.chars().map(|letter| (letter, false)).gather();
        for (change, index) in self.cuts.get(run).into_iter().flatten() {
            if let Op { path: cut_path, action: Action::Cut { from, to, .. }, .. } = &change.ops[*index]
                && cut_path == path
            {
                let end = (*to).min(letters.len() as u64);
                letters[(*from).min(end) as usize..end as usize]
                    .iter_mut()
                    .for_each(|letter| letter.1 = true);
            }
        }
        letters
    }

    /// The change without what has been removed, unless it has none of that. `in_pack` is what format 1 allows in
    /// the pack that it goes into.
    pub fn trim(&self, change: &Change, in_pack: &Self) -> Option<Change> {
        let (mut actions, mut is_format_2, mut spares_letters) = (Vec::new(), false, false);
        for (index, op) in change.ops.iter().enumerate() {
            actions.push(match &op.action {
                Action::Set(Some(_))
                    if in_pack.has_set(change, index)
                        || SafetyRule::OnlyOverwrittenIsTrimmed.is_removed() =>
                {
                    Some(Action::Set(None))
                }
                Action::Set(Some(_)) if self.has_set(change, index) => {
                    is_format_2 = true;
                    Some(Action::Set(None))
                }
                Action::Insert { run, anchor, text } => {
                    let letters = self.letters(&op.path, run, text);
                    // One that the user wrote would be taken for a trimmed one.
                    spares_letters |=
                        letters.contains(&(TRIMMED_LETTER, false)) && !change.has_trimmed_letters;
                    // Spacing stays, since undo and conflicts go by words and lines.
                    let trim = |(letter, is_cut): (char, bool)| {
                        if is_cut && !letter.is_whitespace() { TRIMMED_LETTER } else { letter }
                    };
                    let trimmed: String = letters.into_iter().map(trim).gather();
                    (trimmed != *text).then(|| Action::Insert {
                        run: run.clone(),
                        anchor: anchor.clone(),
                        text: trimmed,
                    })
                }
                _ => None,
            });
        }
        let mut has_letters = false;
        for action in actions.iter_mut().filter(|action| matches!(action, Some(Action::Insert { .. }))) {
            action.take_if(|_| spares_letters);
            has_letters = !spares_letters;
        }
        if actions.iter().all(Option::is_none) {
            return None;
        }
        let format = if is_format_2 || has_letters { 2 } else { 1 };
        let trimmed = change.trimmed(&actions, format, has_letters).ok()?;
        // Another writer's spread may have no trimmed form.
        let is_as_meant = |(index, op): (usize, &Op)| {
            op.action == *actions[index].as_ref().unwrap_or(&change.ops[index].action)
        };
        (trimmed.equals_but_for_trims(change) && trimmed.ops.iter().enumerate().all(is_as_meant))
            .then_some(trimmed)
    }

    /// The ops that would remove what the change leaves out, as far as nothing here has removed it.
    pub fn lacking_for(&self, change: &Change) -> Vec<Op> {
        let mut ops = Vec::new();
        for (index, Op { path, action, .. }) in change.ops.iter().enumerate() {
            let mut add = |action| ops.push(Op { path: path.clone(), action, note: None });
            match action {
                Action::Set(None) if !self.has_set(change, index) => add(Action::Del),
                Action::Insert { run, text, .. } if change.has_trimmed_letters => {
                    let mut offsets: Range<u64> = 0..0;
                    for stretch in self.letters(path, run, text).chunk_by(|left, right| left == right) {
                        offsets = offsets.end..offsets.end + stretch.len() as u64;
                        if stretch[0] == (TRIMMED_LETTER, false) {
                            add(Action::Cut { run: run.clone(), from: offsets.start, to: offsets.end });
                        }
                    }
                }
                _ => {}
            }
        }
        ops
    }
}

/// Whether a change of format 1 leaves out a value that these changes do not overwrite.
pub fn has_bad_trim(changes: &[Rc<Change>]) -> bool {
    let mut trimmed = changes.iter().filter(|change| change.format == 1 && change.is_trimmed()).peekable();
    trimmed.peek().is_some() && {
        let removals = Removals::in_format_1(changes);
        trimmed.any(|change| !removals.lacking_for(change).is_empty())
    }
}
