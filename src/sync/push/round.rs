//! One exchange with a peer, which all the documents and items of a batch share.

use std::rc::Rc;

use crate::documents::{Attachment, Document};
use crate::error::Error;
use crate::items::Verdict;
use crate::sync::peer::{Missing, Revision};

/// A batch goes through these in order, and passes over those that it has no use for.
#[derive(Clone, Copy, PartialEq)]
pub enum RoundKind {
    /// Asks which of the revisions that the peer may have from elsewhere it lacks.
    Diff,
    /// It is repeated while anything is left to send.
    Send,
    /// Asks how much of each refused branch the peer has, so that `discard` can roll back to that offline.
    FindBases,
    /// Asks whether the packs that have replaced records are there at this moment.
    CheckCovers,
    DeleteCovered,
}

impl RoundKind {
    pub fn next(self) -> Option<Self> {
        match self {
            Self::Diff => Some(Self::Send),
            Self::Send => Some(Self::FindBases),
            Self::FindBases => Some(Self::CheckCovers),
            Self::CheckCovers => Some(Self::DeleteCovered),
            Self::DeleteCovered => None,
        }
    }
}

/// A round either asks or sends.
pub struct Round {
    pub kind: RoundKind,
    pub questions: Vec<Revision>,
    /// Those of the questions that are about blobs.
    pub blobs: Vec<Revision>,
    pub outgoing: Vec<Outgoing>,
    /// The size of the records that were made for it.
    pub packed_bytes: usize,
    /// Whether changes will be rewritten, whatever the verdicts are.
    pub rewrites: bool,
    /// Why something that is owed was left out of it.
    pub failure: Option<Error>,
}

impl Round {
    pub fn new(kind: RoundKind) -> Self {
        Self {
            kind,
            questions: Vec::new(),
            blobs: Vec::new(),
            outgoing: Vec::new(),
            packed_bytes: 0,
            rewrites: false,
            failure: None,
        }
    }
}

#[derive(Default)]
pub struct Replies {
    pub missing: Missing,
    /// The blobs that the peer has heard of, and does not serve.
    pub deleted: Missing,
    pub verdicts: Vec<Verdict>,
}

/// A document to send. Its files up to `known_generation` go as stubs, since the peer has that ancestor.
#[derive(Clone)]
pub struct Outgoing {
    pub document: Rc<Document>,
    pub known_generation: u64,
}

impl Outgoing {
    pub fn whole(document: Document) -> Self {
        Self { document: Rc::new(document), known_generation: 0 }
    }

    pub fn files(&self) -> impl Iterator<Item = &Attachment> {
        let is_new = |file: &&Attachment| file.revpos == 0 || file.revpos > self.known_generation;
        self.document.body.attachments.iter().filter(is_new)
    }

    pub fn file_bytes(&self) -> u64 {
        self.files().fold(0, |size, file| size.saturating_add(file.length))
    }

    pub fn size(&self) -> u64 {
        self.file_bytes().saturating_add(self.document.body.size() as u64 + 128)
    }
}
