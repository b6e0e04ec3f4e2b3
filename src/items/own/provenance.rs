//! What the package knows about where a saved value came from.

use super::form::Form;
use crate::crdt::format::Name;
use crate::error::{ErrorKind, Result};
use crate::items::edit::fields;
use crate::json::{Json, Options};

#[derive(Default)]
pub struct Provenance {
    /// What the value was made from, unless that is just what the edit's version shows.
    pub(super) base: Option<Json>,
    pub(super) guard: Guard,
    /// Present for the app's `save`, which it may repeat.
    pub(super) form: Option<Form>,
}

/// What to do if this device has changed the item since the edit's version.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Guard {
    /// Merge, and where both changed one thing, let this edit win.
    #[default]
    None,
    /// Merge, and fail where both changed one thing.
    Merge,
    Latest,
}

fn item(options: &Options, name: &str) -> Result<Option<Json>> {
    options.string(name)?.map(|text| fields(Some(Json::parse(text)?))).transpose()
}

impl Provenance {
    /// Reads `{ base, guard, form: { isRead, change, stated, copy } }`, where items are JSON in strings.
    pub fn parse(options: &Options) -> Result<Self> {
        let form = options.get("form").map(|form| -> Result<Form> {
            let form = Options::new(form.clone(), ErrorKind::BadRequest)?;
            Ok(Form {
                is_read: form.flag("isRead")?,
                change: form.string("change")?.map(Name::from),
                stated: item(&form, "stated")?,
                copy: item(&form, "copy")?,
            })
        });
        let guards = [("none", Guard::None), ("merge", Guard::Merge), ("latest", Guard::Latest)];
        Ok(Self {
            base: item(options, "base")?,
            guard: options.choice("guard", &guards)?,
            form: form.transpose()?,
        })
    }

    /// The latest change that earlier saves of the form made.
    pub fn last_save(&self) -> Option<&Name> {
        self.form.as_ref()?.change.as_ref()
    }

    pub fn is_of_form(&self) -> bool {
        self.form.is_some()
    }
}
