//! What a push may send: what its route carries by id, and its filter passes by content.

use std::rc::Rc;

use super::answers::Answers;
use crate::database::Database;
use crate::documents::{Body, Entry, Origin, RevNode, is_design_id};
use crate::error::{ErrorKind, Result};
use crate::items::{ItemId, last_value};
use crate::json::{Members, Options};
use crate::store::Snapshot;
use crate::sync::state::peer_state::PeerState;
use crate::sync::state::route::Route;
use crate::sync::state::withheld::Withheld;

/// Judges a revision by its JSON, or a merged item if the flag is set.
pub type Filter = Rc<dyn Fn(&str, bool) -> Result<bool>>;

#[derive(Clone, Default)]
pub struct Selection {
    pub route: Route,
    pub filter: Option<Filter>,
    /// Whether design documents that came from one peer go on to another.
    pub relays_designs: bool,
    /// Of the filter. Whoever starts a read clears them, since the filter may have changed its mind.
    pub answers: Answers,
}

/// What a selection makes of the leaves of a document that a peer may lack.
#[derive(Default)]
pub struct Choice<'a> {
    pub sent: Vec<&'a RevNode>,
    pub withholds: bool,
    /// Whether a live revision is among what the filter holds back.
    pub withholds_edit: bool,
    /// Whether the peer is thought to have an earlier revision. It is worked out only where it matters.
    pub is_shared: bool,
}

impl Selection {
    /// Reads the option `push`, or without one the options themselves. The filter is code, and is added apart.
    pub fn of_push(options: &Options) -> Result<Self> {
        let own =
            options.get("push").map(|push| Options::new(push.clone(), ErrorKind::BadRequest)).transpose()?;
        let options = own.as_ref().unwrap_or(options);
        Ok(Self {
            route: Route::parse(options)?,
            filter: None,
            relays_designs: options.flag("designDocuments")?,
            answers: Answers::default(),
        })
    }

    pub fn takes_all(&self) -> bool {
        self.filter.is_none() && self.route == Route::default()
    }

    /// The leaves that did not come from the peer, but for the design documents of other peers.
    pub fn candidates<'a>(&self, state: &PeerState, entry: &'a Entry) -> Choice<'a> {
        let stays_behind = is_design_id(&entry.id) && !self.relays_designs && !self.route.names(&entry.id);
        let mut choice = Choice::default();
        for leaf in entry.tree.leaves().into_iter().filter(|leaf| leaf.origin != state.tag) {
            if stays_behind
                && !matches!(leaf.origin, Origin::HERE | Origin::IMPORT)
                && !state.has_had(leaf.origin)
            {
                choice.withholds = true;
            } else {
                choice.sent.push(leaf);
            }
        }
        choice
    }

    pub fn choose<'a>(&self, snapshot: &Snapshot, state: &PeerState, entry: &'a Entry) -> Result<Choice<'a>> {
        let mut choice = self.candidates(state, entry);
        if self.filter.is_some() {
            DocumentFilter { selection: self, snapshot, state, entry }.narrow(&mut choice)?;
        }
        Ok(choice)
    }

    fn passes(&self, json: &str, is_item: bool) -> Result<bool> {
        let Some(filter) = &self.filter else { return Ok(true) };
        self.answers.get_or_ask([if is_item { "item" } else { "" }, json].concat(), &|| filter(json, is_item))
    }

    /// An item goes with its whole history or not at all. A removed one is judged as it was before its removal.
    pub fn passes_item(&self, database: &Database, snapshot: &Snapshot, id: &ItemId) -> Result<bool> {
        if self.filter.is_none() {
            return Ok(true);
        }
        match last_value::read(&database.items, snapshot, id)? {
            Some(json) => self.passes(
                &Members::parse(&json)?.without(&[]).string("_collection", &id.collection).finish(),
                true,
            ),
            // An erasure holds nothing but the id, and must reach whatever copy there is.
            None => last_value::is_erased(&database.items, snapshot, id),
        }
    }
}

struct DocumentFilter<'a> {
    selection: &'a Selection,
    snapshot: &'a Snapshot,
    state: &'a PeerState,
    entry: &'a Entry,
}

impl<'a> DocumentFilter<'a> {
    fn narrow(self, choice: &mut Choice) -> Result<()> {
        // Live leaves come first. A tombstone may close a branch whose edits one of them has taken in.
        for leaf in std::mem::take(&mut choice.sent) {
            let passes = match leaf.deleted {
                false => self.passes(leaf)? == Some(true),
                true => !choice.withholds_edit && self.passes_deletion(leaf)?,
            };
            if passes {
                choice.sent.push(leaf);
            } else {
                choice.withholds = true;
                choice.withholds_edit |= !leaf.deleted;
            }
        }
        choice.is_shared = choice.withholds && (!choice.sent.is_empty() || self.is_shared()?);
        Ok(())
    }

    /// `None` if the revision's body is gone.
    fn passes(&self, node: &RevNode) -> Result<Option<bool>> {
        self.entry.render(self.snapshot, node)?.map(|json| self.selection.passes(&json, false)).transpose()
    }

    /// A bare tombstone has nothing for a filter to read. It follows its document: it goes where that has gone or
    /// would go, and so does not give away the id of one that was always held back.
    fn passes_deletion(&self, tombstone: &RevNode) -> Result<bool> {
        let is_bare = self.entry.body(self.snapshot, tombstone)?.is_none_or(|body| body == Body::default());
        if is_bare && self.is_shared()? {
            return Ok(true);
        }
        let last = self.entry.tree.ancestry(tombstone).find(|node| is_bare && node.has_body && !node.deleted);
        let is_known_private = is_bare && last.is_none() && self.withheld()?.is_some();
        Ok(!is_known_private && self.passes(last.unwrap_or(tombstone))? == Some(true))
    }

    fn withheld(&self) -> Result<Option<Withheld>> {
        Withheld::of_document(self.snapshot, self.state, &self.entry.id)
    }

    fn is_shared(&self) -> Result<bool> {
        let nodes = self.entry.tree.nodes();
        if nodes.iter().any(|node| self.state.has_had(node.origin)) {
            return Ok(true);
        }
        if let Some(withheld) = self.withheld()? {
            return Ok(withheld.is_shared);
        }
        // A push may have passed a revision without seeing it, if a later one had taken its place in the feed.
        let pushed_seq = self.state.document_pushed_seq(&self.entry.id);
        for node in nodes.iter().rev().filter(|node| node.seq <= pushed_seq && !node.deleted) {
            if self.passes(node)? != Some(false) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
