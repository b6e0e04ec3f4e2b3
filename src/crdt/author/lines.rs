//! Tells which changed lines of a text are edits of which. Each line is given as its words.

use super::align::{Hunk, hunks, shared_count, unchanged};

/// Some old lines, and the new ones in their place.
pub struct Stretch {
    pub lines: Hunk,
    /// Whether the new lines are an edit of the old ones, and not other lines.
    pub is_edited: bool,
}

/// Stretches that cover all the lines, in order.
pub fn stretches(old: &[Vec<&str>], new: &[Vec<&str>]) -> Vec<Stretch> {
    let sources = pair_lines(old, new);
    let pairs = sources.iter().enumerate().filter_map(|(to, from)| Some(((*from)?, to)));
    // Lines that were split, joined or wrapped again keep all the words of one side, but not in pairs of lines.
    let is_rewrapped = |lines: &Hunk| {
        let inside = pairs.clone().filter(|(_, to)| lines.new.contains(to));
        let kept_in_pairs: usize = inside.map(|(from, to)| shared_count(&old[from], &new[to])).sum();
        let (old, new) = (old[lines.old.clone()].concat(), new[lines.new.clone()].concat());
        let kept = unchanged(&hunks(&old, &new), new.len()).iter().flatten().count();
        kept > kept_in_pairs && kept == old.len().min(new.len())
    };
    let all = Hunk { old: 0..old.len(), new: 0..new.len() };
    if is_rewrapped(&all) {
        return vec![Stretch { lines: all, is_edited: true }];
    }
    let mut stretches: Vec<Stretch> = Vec::new();
    let (mut old_start, mut new_start) = (0, 0);
    let mut add = |lines: Hunk, is_edited| {
        let last = stretches.last_mut().filter(|last| last.is_edited != is_edited);
        let both = |last: &Stretch| Hunk {
            old: last.lines.old.start..lines.old.end,
            new: last.lines.new.start..lines.new.end,
        };
        match last.filter(|last| is_rewrapped(&both(last))) {
            Some(last) => *last = Stretch { lines: both(last), is_edited: true },
            None => stretches.push(Stretch { lines, is_edited }),
        }
    };
    for (from, to) in pairs.clone().chain([(old.len(), new.len())]) {
        if (old_start, new_start) != (from, to) {
            add(Hunk { old: old_start..from, new: new_start..to }, false);
        }
        (old_start, new_start) = (from + 1, to + 1);
        if from < old.len() {
            add(Hunk { old: from..old_start, new: to..new_start }, true);
        }
    }
    stretches
}

/// For each new line, the old one that it is an edit of, so that as many words as can be stay in their lines.
fn pair_lines(old: &[Vec<&str>], new: &[Vec<&str>]) -> Vec<Option<usize>> {
    let score = |old: &[&str], new: &[&str]| {
        let (shared, shortest) = (shared_count(old, new), old.len().min(new.len()));
        // Of two lines that share as much, the one with less else is the closer.
        if shared > 0 && 2 * shared >= shortest {
            1000 * shared / old.len().max(new.len()) + 1000 * shared
        } else {
            0
        }
    };
    let width = new.len() + 1;
    let mut best = vec![0; (old.len() + 1) * width];
    for (from, to) in (0..old.len()).rev().flat_map(|from| (0..new.len()).rev().map(move |to| (from, to))) {
        let cell = from * width + to;
        best[cell] = (best[cell + width + 1] + score(&old[from], &new[to]))
            .max(best[cell + width])
            .max(best[cell + 1]);
    }
    let (mut sources, mut from) = (Vec::new(), 0);
    while sources.len() < new.len() {
        let cell = from * width + sources.len();
        match () {
            () if best[cell] == best[cell + 1] => sources.push(None),
            () if best[cell] == best[cell + width] => from += 1,
            () => {
                sources.push(Some(from));
                from += 1;
            }
        }
    }
    sources
}
