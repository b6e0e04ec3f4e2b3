//! One open database: the store, its settings, and the operations that span documents and items.

mod changed;
mod check;
mod cipher;
mod files;
mod indexing;
mod maintain;
mod offers;
mod reads;
mod report;
mod settings;
mod write;

use std::cell::OnceCell;
use std::rc::Rc;

pub use changed::changed_between;
pub use cipher::{Cipher, Decrypted, ENVELOPE_OVERHEAD, Enclosure, Undecrypted};
pub use files::File;
pub use offers::{IdlePushes, offered_seq, set_offered_seq};
pub use reads::Read;
pub use report::describe_spans;
pub use settings::Settings;
pub use write::Batch;

use crate::documents::merge::ConflictPolicy;
use crate::documents::{Editor, IdGenerator};
use crate::error::Result;
use crate::host::Host;
use crate::items::Items;
use crate::store::{Store, Transaction};

pub struct Database {
    pub store: Store,
    pub items: Rc<Items>,
    pub settings: Settings,
    pub idle_pushes: IdlePushes,
    /// Present if it was opened end to end.
    pub cipher: OnceCell<Box<dyn Cipher>>,
    ids: IdGenerator,
}

impl Database {
    pub fn new(store: Store, mut settings: Settings) -> Rc<Self> {
        let items = Rc::new(Items::new(store.host().clone(), std::mem::take(&mut settings.rules)));
        Rc::new(Self {
            store,
            items,
            settings,
            cipher: OnceCell::new(),
            idle_pushes: IdlePushes::default(),
            ids: IdGenerator::default(),
        })
    }

    /// The database as it is, for reading. See [`Store::pin`].
    pub fn pin(&self) -> Rc<Self> {
        let Settings { durability, revs_limit, .. } = self.settings;
        Rc::new(Self {
            store: self.store.pin(),
            items: self.items.clone(),
            settings: Settings { durability, revs_limit, conflicts: ConflictPolicy::Keep, rules: Vec::new() },
            cipher: OnceCell::new(),
            idle_pushes: IdlePushes::default(),
            ids: IdGenerator::default(),
        })
    }

    pub fn host(&self) -> &dyn Host {
        &**self.store.host()
    }

    pub fn new_id(&self) -> String {
        self.ids.next(self.host())
    }

    pub fn editor<'t>(&self, transaction: &'t mut Transaction, ids: &[&str]) -> Result<Editor<'t>> {
        Editor::open(transaction, ids, self.settings.revs_limit, self.host().now(), self.store.instance())
    }

    pub async fn close(&self, destroy: bool) -> Result<()> {
        self.items.clear_cache();
        self.store.close(destroy).await
    }
}
