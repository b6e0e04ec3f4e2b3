//! Lets the app settle a conflict that no merge could.

use super::closing::{Closing, close};
use crate::documents::{Document, Editor, Entry, Rev, missing};
use crate::error::{ErrorKind, Result};
use crate::json::{self, ObjectWriter};
use crate::store::Snapshot;

/// `{ base, versions }`: the contending revisions, winner first, and the one that they share, or null.
pub fn dispute(snapshot: &Snapshot, id: &str) -> Result<String> {
    let entry = Entry::load(snapshot, id)?.filter(|entry| entry.live_winner().is_some());
    let entry = entry.ok_or_else(missing)?;
    let contenders = entry.tree.contenders();
    let base =
        contenders[1..].iter().try_fold(contenders[0], |base, other| entry.tree.common_ancestor(base, other));
    entry.preload_bodies(snapshot, &contenders)?;
    let mut rendered = Vec::new();
    for node in contenders.iter().copied().chain(base) {
        rendered.extend(entry.render(snapshot, node)?);
    }
    let base = rendered.get(contenders.len()).map_or("null", String::as_str);
    Ok(ObjectWriter::default()
        .raw("base", base)
        .raw("versions", &json::array(rendered.iter().take(contenders.len())))
        .finish())
}

/// Puts `result` on top of the winner and closes the other contenders, provided that they are still `seen`.
pub fn resolve(editor: &mut Editor<'_>, seen: &[Rev], result: &Document) -> Result<Rev> {
    let entry = editor.entry(&result.id).cloned().unwrap_or_default();
    let contenders = entry.tree.contenders();
    if seen.is_empty() || !contenders.iter().map(|node| &node.rev).eq(seen) {
        return Err(ErrorKind::Conflict
            .because(format!("`{}` changed while its conflict was being resolved.", result.id)));
    }
    let mut result = Document { path: seen[..1].to_vec(), ..result.clone() };
    for node in &contenders {
        // The result may keep a file of any version.
        if result.body.attachments.iter().all(|file| file.content.is_some()) {
            break;
        }
        let body = entry.body(editor.transaction, node)?.unwrap_or_default();
        for stub in result.body.attachments.iter_mut().filter(|stub| stub.content.is_none()) {
            stub.content = body
                .attachment(&stub.name)
                .filter(|file| file.digest == stub.digest)
                .and_then(|file| file.content.clone());
        }
    }
    let rev = editor.settle(&result)?;
    close(editor, &result.id, &seen[1..], &Closing { into: rev.clone(), is_resolved: true })?;
    Ok(rev)
}
