//! Reads what a dense pack does, without making a change of each keystroke.

use super::Last;
use super::read::{DAMAGED, Reader, Result, read_rows};
use crate::crdt::format::{Action, Anchor, Change, Name, Note, Op, Side, series};
use crate::json::{Json, Members};

/// Changes that each follow the one before, as the ops of one. A stretch of keystrokes is a single op.
#[derive(Default)]
pub struct Digest {
    /// Those of the first change.
    pub parents: Vec<Name>,
    pub last_id: Name,
    /// Each id with how many count up from it.
    pub ids: Vec<(Name, u32)>,
    pub changes: u64,
    /// The rank of the last change, were there none before the first.
    pub least_rank: u64,
    /// When the oldest was made, or 0.
    pub oldest: u64,
    /// The times of the first and the last that are not derived, and the `meta` of that last one.
    pub times: Option<[u64; 2]>,
    pub meta: Option<Json>,
    /// Whether the latest row has given one that is not derived.
    has_news: bool,
    /// That of their JSON, with a comma for each.
    pub size: usize,
    pub ops: Vec<Op>,
}

impl Digest {
    /// `None` if the pack is damaged, or holds anything but one line of whole changes of format 1.
    pub fn read(record: &Members) -> Option<Self> {
        let mut digest = Self::default();
        read_rows(record, &mut |reader, repeats| digest.take(reader, repeats)).ok()?;
        (digest.changes > 0).then_some(digest)
    }

    fn take(&mut self, reader: &mut Reader, repeats: usize) -> Result<usize> {
        let before = reader.last.clone();
        let mut change = reader.change()?;
        let follows = matches!(&change.parents[..], [only] if *only == before.change);
        if self.changes == 0 {
            self.parents = change.parents.clone();
        }
        if !follows && self.changes > 0
            || change.format > 1
            || change.cancels.is_some()
            || change.moved.is_some()
            || change.is_trimmed()
        {
            return Err(DAMAGED);
        }
        self.count(change.at, change.size());
        let counts_up = step(&before.change, &change.id) == Some(1);
        let direction = direction_of(&change, &before).filter(|_| follows && counts_up && reader.is_relative);
        let mut taken = 1;
        if let Some(direction) = direction.filter(|_| repeats > 1) {
            self.take_stretch(reader, &mut change, repeats - 1, direction)?;
            taken = repeats;
        }
        match self.ids.last_mut().filter(|_| counts_up) {
            Some((_, count)) => *count += taken as u32,
            None => self.ids.push((change.id, taken as u32)),
        }
        if std::mem::take(&mut self.has_news) {
            self.meta = change.meta;
        }
        self.last_id = reader.last.change.clone();
        self.ops.append(&mut change.ops);
        Ok(taken)
    }

    /// Reads `more` keystrokes like `first`, whose op then stands for them all.
    fn take_stretch(
        &mut self,
        reader: &mut Reader,
        first: &mut Change,
        more: usize,
        direction: i64,
    ) -> Result<()> {
        let mut letters = String::new();
        for _ in 0..more {
            let (at, letter, size) = reader.repeat(first)?;
            self.count(at, size);
            letters.push_str(letter);
        }
        let (last, op) = (&mut reader.last, &mut first.ops[0]);
        last.change = moved(&last.change, more as i64)?;
        last.caret.0 = moved(&last.caret.0, direction * more as i64)?;
        op.note = Some(Note::Series);
        match &mut op.action {
            Action::Insert { text, .. } => {
                text.push_str(&letters);
                last.inserted_run = last.caret.0.clone();
            }
            Action::Cut { run, to, .. } => {
                *to += more as u64;
                if direction < 0 {
                    *run = last.caret.0.clone();
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn count(&mut self, at: u64, size: usize) {
        self.least_rank = if self.changes == 0 { at } else { at.max(self.least_rank + 1) };
        self.oldest = if self.oldest == 0 || (1..self.oldest).contains(&at) { at } else { self.oldest };
        if at > 0 {
            (self.times, self.has_news) = (Some([self.times.map_or(at, |[first, _]| first), at]), true);
        }
        (self.changes, self.size) = (self.changes + 1, self.size + size + 1);
    }
}

/// Which way the run ids go, if the change types the next letter or deletes a neighbouring one.
fn direction_of(change: &Change, before: &Last) -> Option<i64> {
    let [Op { action, note: None, .. }] = &change.ops[..] else { return None };
    match action {
        Action::Insert { run, anchor: Some(Anchor { side: Side::After, run: left, offset: 0 }), text } => {
            let continues = *left == before.inserted_run && (left, 0) == (&before.caret.0, before.caret.1);
            step(left, run).filter(|&step| step == 1 && continues && text.chars().count() == 1)
        }
        Action::Cut { run, from: 0, to: 1 } => step(&before.caret.0, run).filter(|step| step.abs() == 1),
        _ => None,
    }
}

fn step(from: &str, to: &str) -> Option<i64> {
    let (from, to) = (series::split(from)?, series::split(to)?);
    (from.0 == to.0).then(|| i64::from(to.1) - i64::from(from.1))
}

fn moved(id: &str, step: i64) -> Result<Name> {
    let (stem, count) = series::split(id).ok_or(DAMAGED)?;
    let count = u32::try_from(i64::from(count) + step).ok().filter(|&count| count < series::COUNTS);
    Ok(series::join(stem, count.ok_or(DAMAGED)?))
}
