//! Merges two edits of one body, member by member. Arrays and strings count as one member.

use crate::collections::{Gather, Map};
use crate::documents::{Attachment, Body, changes_a_number};
use crate::json::{Json, Members, ObjectWriter};

/// Below this, an object counts as one member.
const MAX_DEPTH: usize = 64;

/// Both sides changed the same thing in different ways, or the same number in any way.
pub struct Overlap;

/// `generation` is that of the revision that will hold the result, a child of `ours`.
pub fn merge(base: &Body, ours: &Body, theirs: &Body, generation: u64) -> Result<Body, Overlap> {
    let [base_fields, our_fields, their_fields] =
        [base, ours, theirs].map(|body| body.fields().map_err(|_| Overlap));
    let fields = merge_objects(base_fields?, our_fields?, their_fields?, 0)?;

    let mut attachments = Vec::new();
    let added = theirs.attachments.iter().filter(|file| ours.attachment(&file.name).is_none());
    for name in ours.attachments.iter().chain(added).map(|file| &file.name) {
        let (base, ours, theirs) = (base.attachment(name), ours.attachment(name), theirs.attachment(name));
        if same_file(ours, theirs) || same_file(base, theirs) {
            attachments.extend(ours.cloned());
        } else if same_file(base, ours) && theirs.is_none_or(|file| file.content.is_some()) {
            // It is new to this branch, so peers must be sent its bytes.
            attachments.extend(theirs.map(|file| Attachment { revpos: generation, ..file.clone() }));
        } else {
            return Err(Overlap);
        }
    }
    Ok(Body::new(fields, attachments))
}

pub fn same_body(left: &Body, right: &Body) -> bool {
    left.attachments.len() == right.attachments.len()
        && left.attachments.iter().all(|file| same_file(Some(file), right.attachment(&file.name)))
        && same_value(left.fields().ok(), right.fields().ok())
}

fn same_file(left: Option<&Attachment>, right: Option<&Attachment>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) if left.content.is_some() && right.content.is_some() => {
            (&left.content, &left.content_type) == (&right.content, &right.content_type)
        }
        (Some(left), Some(right)) => {
            (&left.digest, &left.content_type) == (&right.digest, &right.content_type)
        }
        (left, right) => left.is_none() && right.is_none(),
    }
}

fn merge_objects(base: &str, ours: &str, theirs: &str, depth: usize) -> Result<String, Overlap> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| Members::parse(text).map_err(|_| Overlap));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    let [base_values, mut our_values, mut their_values] = [&base, &ours, &theirs]
        .map(|members| members.0.iter().map(|(name, value)| (&**name, *value)).gather::<Map<&str, &str>>());
    let mut merged = ObjectWriter::default();
    for (name, _) in ours.0.iter().chain(&theirs.0) {
        // Taken out, so that a name on both sides is merged once.
        let (base, ours, theirs) =
            (base_values.get(&**name).copied(), our_values.remove(&**name), their_values.remove(&**name));
        let value = match (ours, theirs) {
            _ if same_value(base, theirs) => ours,
            _ if same_value(base, ours) => theirs,
            _ if same_value(ours, theirs) && !ours.is_some_and(|ours| changes_a_number(base, ours)) => ours,
            (Some(ours), Some(theirs)) if depth < MAX_DEPTH => {
                merged.raw(name, &merge_objects(base.unwrap_or("{}"), ours, theirs, depth + 1)?);
                None
            }
            _ => return Err(Overlap),
        };
        if let Some(value) = value {
            merged.raw(name, value);
        }
    }
    Ok(merged.finish())
}

/// Servers and clients spell one value in several ways.
fn same_value(left: Option<&str>, right: Option<&str>) -> bool {
    let exact = |text: Option<&str>| Json::parse(text?).ok().filter(is_exact);
    left == right || exact(left).zip(exact(right)).is_some_and(|(left, right)| left.same_as(&right))
}

/// Whether no integer in it was rounded on parsing. If one was, a change to it could pass for none.
fn is_exact(value: &Json) -> bool {
    match value {
        Json::Number(number) => number.abs() < 2_f64.powi(53),
        Json::Array(values) => values.iter().all(is_exact),
        Json::Object(members) => members.iter().all(|(_, value)| is_exact(value)),
        _ => true,
    }
}
