//! The option `conflicts`: which concurrent revisions a pull may merge.

use crate::documents::{Body, Entry, Extras, Rendering, RevNode};
use crate::error::Result;
use crate::json;

/// Takes the JSON of the base, or `null`, and of an array of the versions.
type Approve<'a> = dyn Fn(&str, &str) -> bool + 'a;

pub enum ConflictPolicy<'a> {
    Keep,
    Merge,
    /// The app judges each merge that could be made.
    Ask(Box<Approve<'a>>),
}

/// A revision with its body.
pub(super) type Version<'a> = (&'a RevNode, &'a Body);

impl ConflictPolicy<'_> {
    pub(super) fn allows(
        &self,
        entry: &Entry,
        base: Option<Version>,
        versions: [Version; 2],
    ) -> Result<bool> {
        let Self::Ask(approve) = self else { return Ok(matches!(self, Self::Merge)) };
        let render =
            |(node, body)| Rendering { entry, node, body, extras: Extras::default() }.to_json_with(&[]);
        let base = base.map(render).transpose()?;
        let versions = json::array([render(versions[0])?, render(versions[1])?]);
        Ok(approve(base.as_deref().unwrap_or("null"), &versions))
    }
}
