// Devices that edit a Yjs document, and what a server holds of it.
import { connect } from 'settee/yjs';
import * as Y from 'yjs';

/** Connects a new Y.Doc to the document `body` of the item `r` of `reports`. */
export async function edit(db, options, doc = new Y.Doc()) {
  const provider = await connect(db.collection('reports'), 'r', 'body', doc, options);
  const text = doc.getText();
  /** Adds at the end, and stores it. */
  const type = (words) => (text.insert(text.length, words), provider.flush());
  return { doc, provider, text, type };
}

/** The text that a device has stored. */
export async function stored(db, options) {
  const { provider, text } = await edit(db, { readOnly: true, ...options });
  await provider.close();
  if (provider.status.error) throw provider.status.error;
  return text.toString();
}

export const isDelta = (record) => record.changes?.[0]?.delta !== undefined;

export async function exported(db) {
  const lines = (await new Response(await db.export()).text()).trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** Letters that do not compress much. */
export function noise(random, length) {
  return Array.from({ length }, () => String.fromCharCode(48 + random.below(75))).join('');
}

/** In the smaller of Yjs's two encodings. */
export const encodedSize = (doc) => Y.encodeStateAsUpdateV2(doc).length;
