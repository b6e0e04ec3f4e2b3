import { LoroDoc } from 'loro-crdt/base64';

function noteIn(doc) {
  const text = doc.getText('body');
  return {
    type(edits) {
      for (const [index, deleted, inserted] of edits) {
        text.splice(index, deleted, inserted);
        doc.commit();
      }
    },
    read: () => text.toString(),
    save: () => doc.export({ mode: 'snapshot' }).toBase64(),
  };
}

export const openNote = () => noteIn(new LoroDoc());
export const loadNote = (saved) => noteIn(LoroDoc.fromSnapshot(Uint8Array.fromBase64(saved)));
