import * as Y from 'yjs';
import { replayOnCopies } from './two-copies.js';

export function replay(trace) {
  return replayOnCopies(trace, {
    create: (agent) => Object.assign(new Y.Doc(), { clientID: agent }),
    edit(doc, patches) {
      let update;
      doc.once('update', (bytes) => (update = bytes));
      doc.transact(() => {
        for (const [index, deleted, inserted] of patches) {
          doc.getText().delete(index, deleted);
          doc.getText().insert(index, inserted);
        }
      });
      return update;
    },
    receive: (doc, updates) => updates.forEach((update) => Y.applyUpdate(doc, update)),
    read: (doc) => doc.getText().toString(),
  });
}

function noteIn(doc) {
  const text = doc.getText();
  return {
    type(edits) {
      for (const [index, deleted, inserted] of edits)
        doc.transact(() => (text.delete(index, deleted), text.insert(index, inserted)));
    },
    read: () => text.toString(),
    save: () => Y.encodeStateAsUpdateV2(doc).toBase64(),
  };
}

export const openNote = () => noteIn(new Y.Doc());

export function loadNote(saved) {
  const doc = new Y.Doc();
  Y.applyUpdateV2(doc, Uint8Array.fromBase64(saved));
  return noteIn(doc);
}
