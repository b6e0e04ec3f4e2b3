//! The ops for an edit whose place in the text the app knows exactly.

use super::diff::{Author, Draft};
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::json::Json;
use crate::merge::fold::{History, Node, Sequence, State};
use crate::merge::format::{Kind, MAX_DEPTH, Segment, path_json};

pub struct Splice {
    /// Member names; in an array, an index or a key.
    pub path: Vec<Json>,
    /// In UTF-16 units, as `delete` is.
    pub index: usize,
    pub delete: usize,
    pub text: String,
}

pub fn splice(host: &dyn Host, history: &History, state: &State, splice: &Splice) -> Result<Draft> {
    if splice.path.is_empty() || splice.path.len() > MAX_DEPTH {
        return Err(ErrorKind::BadRequest.because("A splice needs a path of 1 to 48 steps."));
    }
    Author::run(host, history, state, &|author, root| author.splice_at(root, &splice.path, splice))
}

impl Author<'_> {
    fn cannot_splice(&self, fault: &str) -> Error {
        ErrorKind::BadRequest.because(format!("Cannot splice at {}: {fault}.", path_json(&self.path)))
    }

    fn splice_at(&mut self, node: &Node, path: &[Json], splice: &Splice) -> Result<()> {
        let Some((step, rest)) = path.split_first() else { return self.splice_text(node, splice) };
        let segment = self
            .segment(node, step)
            .ok_or_else(|| self.cannot_splice(&format!("it has no member {}", step.to_text())))?;
        self.at(node, segment, &mut |author, child| author.splice_at(child, rest, splice))
    }

    fn segment(&self, node: &Node, step: &Json) -> Option<Segment> {
        match (self.kind(node), Segment::parse(step)) {
            (Kind::Object, Some(Segment::Member(name))) if self.path.is_empty() && name.starts_with('_') => {
                None
            }
            (Kind::Object, member @ Some(Segment::Member(_))) => member,
            (Kind::Array, Some(Segment::Member(key) | Segment::Key(key))) => Some(Segment::Key(key))
                .filter(|key| node.child(key).is_some_and(|member| self.kind(member) != Kind::Absent)),
            (Kind::Array, None) => Some(Segment::Key(
                node.array_members().get(usize::try_from(step.as_u64()?).ok()?)?.key.clone(),
            )),
            _ => None,
        }
    }

    fn splice_text(&mut self, node: &Node, splice: &Splice) -> Result<()> {
        if self.kind(node) != Kind::Text {
            let old = self.reader.value(node);
            let old = if *old == Json::Null {
                ""
            } else {
                old.as_str().ok_or_else(|| self.cannot_splice("it is not a string"))?
            };
            let first_op = self.ops.len();
            self.start_text(node, old);
            self.ensure_kind(node, Kind::Text, first_op);
            self.converted = true;
            return Ok(());
        }
        let empty = Sequence::default();
        let sequence = node.text.as_deref().unwrap_or(&empty);
        let units = splice.index..splice.index.saturating_add(splice.delete);
        let fault = format!(
            "{} to {} goes past the end of the text, or splits a surrogate pair",
            units.start, units.end
        );
        self.replace(sequence, units, &splice.text).ok_or_else(|| self.cannot_splice(&fault))
    }
}
