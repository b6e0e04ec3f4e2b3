//! Lets a keystroke in a long text store the keystroke, and not the whole merged item again.
//!
//! The item is stored apart, as it was at some point, and its row among the values lists the splices since. A reader,
//! whose work is as long as the item anyway, applies them.

use bytes::Bytes;

use super::PATCHED;
use super::id::ItemId;
use super::listing::ValueRow;
use crate::codec::{Decoder, Encoder, corrupt, text};
use crate::collections::Gather;
use crate::crdt::author::Splice;
use crate::crdt::format::{Name, push_names};
use crate::error::Result;
use crate::json::{Json, Members, ObjectWriter};
use crate::store::Snapshot;

/// A smaller item is quicker to store whole.
const LEAST_VALUE_BYTES: usize = 2048;
/// All the patches are written again with each one.
const MOST_BYTES: usize = 2048;

/// Splices of one text, whose path is all names.
pub struct Patches {
    path: Vec<Json>,
    room: usize,
    /// All but the last, encoded.
    earlier: Encoder,
    last: Patch,
}

/// In UTF-16 units.
#[derive(Default)]
struct Patch {
    index: usize,
    delete: usize,
    insert: Vec<u16>,
}

impl Patch {
    fn encode(&self, out: &mut Encoder) {
        out.count(self.index).count(self.delete).text(&String::from_utf16_lossy(&self.insert));
    }
}

impl Patches {
    /// None yet, for a value that has just been made by a splice. `None` if patching it is not worth while.
    pub fn after(splice: &Splice, value: &str) -> Option<Self> {
        let is_worth_it =
            value.len() >= LEAST_VALUE_BYTES && splice.path.iter().all(|step| step.as_str().is_some());
        let room = (value.len() / 16).min(MOST_BYTES);
        is_worth_it.then(|| Self {
            path: splice.path.clone(),
            room,
            earlier: Encoder::default(),
            last: Patch::default(),
        })
    }

    /// False if it is time to store the whole value.
    pub fn add(&mut self, Splice { path, index, delete, text }: &Splice) -> bool {
        let last = &mut self.last;
        if *path != self.path || self.earlier.written().len() + last.insert.len() + text.len() > self.room {
            return false;
        }
        // Typing, and backspacing over it, go on from the last patch.
        if *index >= last.index && index + delete == last.index + last.insert.len() {
            last.insert.truncate(index - last.index);
        } else {
            std::mem::replace(last, Patch { index: *index, delete: *delete, insert: Vec::new() })
                .encode(&mut self.earlier);
        }
        last.insert.extend(text.encode_utf16());
        true
    }

    pub fn encode(&self, version: &[Name]) -> Bytes {
        let (mut out, mut json) = (Encoder::with_capacity(self.earlier.written().len() + 128), String::new());
        push_names(&mut json, version);
        out.text(&json).count(self.path.len());
        self.path.iter().for_each(|step| _ = out.text(step.as_str().unwrap_or_default()));
        self.last.encode(out.raw(self.earlier.written()));
        out.finish()
    }
}

/// Gives each row that holds patches its whole value.
pub fn apply_all(snapshot: &Snapshot, collection: &str, rows: &mut [ValueRow]) -> Result<()> {
    let mut patched: Vec<_> = rows.iter_mut().filter(|row| !row.patches.is_empty()).gather();
    let keys: Vec<_> = patched.iter().map(|row| ItemId::key_of(collection, &row.scope, &row.id)).gather();
    if !keys.is_empty() {
        for (row, value) in patched.iter_mut().zip(snapshot.get_many(PATCHED, &keys)?) {
            row.json = apply(text(&value.unwrap_or_default())?, &row.patches)?.into();
        }
    }
    Ok(())
}

fn apply(value: &str, patches: &Bytes) -> Result<String> {
    let misfit = || corrupt("a merged item does not fit its patches");
    let mut input = Decoder::new(patches);
    let (version, mut path) = (input.text()?, Vec::new());
    for _ in 0..input.count()? {
        path.push(input.text()?);
    }
    let (members, (first, inner)) =
        (Members::parse(value).map_err(|_| misfit())?, path.split_first().ok_or_else(misfit)?);
    let mut member = members.get(first).and_then(|member| Json::parse(member).ok()).ok_or_else(misfit)?;
    let mut place = &mut member;
    for name in inner {
        let Json::Object(members) = place else { return Err(misfit()) };
        place = &mut members.iter_mut().find(|member| member.0 == *name).ok_or_else(misfit)?.1;
    }
    let Json::String(text) = place else { return Err(misfit()) };
    // Byte indexes are UTF-16 ones for as long as all before them is ASCII, which spares most texts any counting.
    let mut ascii = text.bytes().position(|byte| !byte.is_ascii()).unwrap_or(usize::MAX);
    while !input.is_empty() {
        let (index, delete, insert) = (input.count()?, input.count()?, input.text()?);
        let known = index.min(ascii);
        let start = advance(text, known, index - known).ok_or_else(misfit)?;
        let end = advance(text, start, delete).ok_or_else(misfit)?;
        ascii = match ascii.checked_sub(end).filter(|_| insert.is_ascii()) {
            Some(rest) => rest.saturating_add(start + insert.len()),
            None => ascii.min(start),
        };
        text.replace_range(start..end, insert);
    }
    let mut out = ObjectWriter::with_capacity(value.len() + patches.len());
    for (name, stored) in &members.0 {
        match &**name {
            "_version" => _ = out.raw(name, version),
            name if name == *first => member.write(out.member(name)),
            name => _ = out.raw(name, stored),
        }
    }
    Ok(out.finish())
}

/// The byte that lies so many UTF-16 units after another.
fn advance(text: &str, from: usize, mut units: usize) -> Option<usize> {
    let mut letters = text.get(from..)?.chars();
    while units > 0 {
        units = units.checked_sub(letters.next()?.len_utf16())?;
    }
    Some(text.len() - letters.as_str().len())
}
