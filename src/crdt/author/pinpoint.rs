//! The ops for an edit at a path that the app names: a splice of a text, or a reset.

use super::diff::{Mode, Wanted};
use super::draft::{Author, Draft};
use super::pair::id_of;
use super::rule::Rule;
use super::size::{MAX_SPELLED_BYTES, text_bytes};
use super::text::Insertion;
use crate::crdt::fold::{History, Node, Reader, Sequence, State};
use crate::crdt::format::{Action, Kind, MAX_DEPTH, Name, Segment, path_json};
use crate::error::{Error, ErrorKind, Result};
use crate::host::Host;
use crate::json::Json;

#[derive(Clone)]
pub struct Splice {
    /// Member names; in an array, an index, an id or a key.
    pub path: Vec<Json>,
    /// In UTF-16 units, as `delete` is.
    pub index: usize,
    pub delete: usize,
    pub text: String,
}

pub struct Reset {
    pub path: Vec<Json>,
    pub value: Json,
}

/// What to do at the end of a path.
pub(super) struct Errand<'a> {
    pub verb: &'a str,
    /// Whether the path may lead through what has been removed, which an edit then brings back.
    pub revives: bool,
    pub finish: &'a dyn Fn(&mut Author, &Node, &Rule) -> Result<()>,
}

/// `new_run` gives the id of what is typed, where nothing is removed.
pub fn splice(
    host: &dyn Host,
    history: &History,
    state: &State,
    splice: &Splice,
    rule: &Rule,
    new_run: &dyn Fn() -> Name,
) -> Result<Draft> {
    // A trimmed letter may have been a surrogate pair, so the index could mean another place.
    if history.has_trimmed_letters && !state.version().includes(&history.latest()) {
        let reader = Reader::new(history);
        reader.value(&state.root);
        reader.check_whole()?;
    }
    let errand = Errand {
        verb: "splice",
        revives: false,
        finish: &|author, node, _| author.splice_text(node, splice, new_run),
    };
    errand.run(host, history, state, &splice.path, rule)
}

/// States a value, even the one that shows, and so settles what is listed in `conflicts` there.
pub fn reset(host: &dyn Host, history: &History, state: &State, reset: &Reset, rule: &Rule) -> Result<Draft> {
    let finish = |author: &mut Author, node: &Node, rule: &Rule| {
        if author.kind(node) == Kind::Text && *author.reader.value(node) == reset.value {
            author.emit(Action::Make(Kind::Text));
            return Ok(());
        }
        author.write(node, Wanted { value: &reset.value, rule, mode: Mode::Anew, origins: None })
    };
    Errand { verb: "reset", revives: false, finish: &finish }.run(host, history, state, &reset.path, rule)
}

impl Errand<'_> {
    pub fn run(
        &self,
        host: &dyn Host,
        history: &History,
        state: &State,
        path: &[Json],
        rule: &Rule,
    ) -> Result<Draft> {
        if path.is_empty() || path.len() > MAX_DEPTH {
            return Err(
                ErrorKind::BadRequest.because(format!("A {} needs a path of 1 to 48 steps.", self.verb))
            );
        }
        Author::run(host, history, state, &|author, root| author.follow(root, path, rule, self))
    }
}

impl Author<'_> {
    fn cannot(&self, verb: &str, fault: &str) -> Error {
        ErrorKind::BadRequest.because(format!("Cannot {verb} at {}: {fault}.", path_json(&self.path)))
    }

    fn follow(&mut self, node: &Node, path: &[Json], rule: &Rule, errand: &Errand) -> Result<()> {
        let Some((step, rest)) = path.split_first() else { return (errand.finish)(self, node, rule) };
        if self.kind(node) == Kind::Value {
            let whole = self.reader.value(node);
            let is_spelled = |kind| !matches!(rule, Rule::Value) && self.can_convert(&whole, kind, rule);
            if is_spelled(Kind::Object) || is_spelled(Kind::Array) {
                return self.convert(node, &whole, rule);
            }
            if whole.depth() > 0 {
                return Err(self.cannot(errand.verb, "it is stored as one value, which only changes whole"));
            }
        }
        let segment = self
            .segment(node, step, rule)
            .or_else(|| self.removed_segment(node, step).filter(|_| errand.revives))
            .ok_or_else(|| self.cannot(errand.verb, &format!("it has no member {}", step.to_text())))?;
        let rule = if let Segment::Member(name) = &segment { rule.member(name) } else { rule.element() };
        self.at(node, segment, &mut |author, child| author.follow(child, rest, rule, errand))
    }

    fn segment(&self, node: &Node, step: &Json, rule: &Rule) -> Option<Segment> {
        match (self.kind(node), Segment::parse(step)) {
            (Kind::Object, Some(Segment::Member(name))) if self.path.is_empty() && name.starts_with('_') => {
                None
            }
            (Kind::Object, member @ Some(Segment::Member(_))) => member,
            (Kind::Array, Some(Segment::Member(name) | Segment::Key(name))) => {
                self.key_of(node, name, rule).map(Segment::Key)
            }
            (Kind::Array, None) => Some(Segment::Key(
                node.array_members().get(usize::try_from(step.as_u64()?).ok()?)?.key.clone(),
            )),
            _ => None,
        }
    }

    /// A step out of a container that was removed, or to a member that was removed from an array.
    fn removed_segment(&self, node: &Node, step: &Json) -> Option<Segment> {
        Segment::parse(step).filter(|segment| match self.kind(node) {
            Kind::Absent => !node.live.is_empty(),
            kind => kind == Kind::Array && node.child(segment).is_some(),
        })
    }

    /// The key of the element with this key or id.
    fn key_of(&self, node: &Node, name: Name, rule: &Rule) -> Option<Name> {
        if node.child(&Segment::Key(name.clone())).is_some_and(|member| self.kind(member) != Kind::Absent) {
            return Some(name);
        }
        let mut members = node.array_members().into_iter();
        Some(
            members
                .find(|member| id_of(&self.reader.value(member.node), rule).as_ref() == Some(&name))?
                .key
                .clone(),
        )
    }

    /// Makes a text of a string that is stored whole, or of nothing. The edit follows in another pass.
    pub(super) fn spell_out(&mut self, node: &Node) -> Result<()> {
        match &*self.reader.value(node) {
            Json::Null => {
                self.cut_hidden_text(node);
                self.emit(Action::Make(Kind::Text));
                self.converted = true;
                Ok(())
            }
            old if self.can_convert(old, Kind::Text, &Rule::Text) => self.convert(node, old, &Rule::Text),
            Json::String(_) => {
                Err(ErrorKind::TooLarge.because("A string of over 4 MB can only be replaced whole."))
            }
            _ => Err(self.cannot("splice", "it is not a string")),
        }
    }

    fn splice_text(&mut self, node: &Node, splice: &Splice, new_run: &dyn Fn() -> Name) -> Result<()> {
        if self.kind(node) != Kind::Text {
            return self.spell_out(node);
        }
        if text_bytes(&splice.text) > MAX_SPELLED_BYTES {
            return Err(ErrorKind::TooLarge.because("A splice may insert at most 4 MB."));
        }
        let empty = Sequence::default();
        let sequence = node.text.as_deref().unwrap_or(&empty);
        let end = splice.index.saturating_add(splice.delete);
        let (left, removed) = sequence.passage(splice.index..end).ok_or_else(|| {
            let fault = format!(
                "{} to {end} goes past the end of the text, or splits a surrogate pair",
                splice.index
            );
            self.cannot("splice", &fault)
        })?;
        if removed.is_empty() && !splice.text.is_empty() {
            let (run, anchor) = (new_run(), sequence.anchor_after(left));
            self.emit(Action::Insert { run, anchor, text: splice.text.clone() });
        } else {
            self.replace(sequence, left, &removed, &splice.text, Insertion::Keystroke);
        }
        Ok(())
    }
}
