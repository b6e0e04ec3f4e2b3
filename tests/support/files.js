// What the tests of files share.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';

export const PIECE = 720 * 1024;
/** Just enough to go in pieces: six whole ones and a short one. */
export const LARGE = 6 * PIECE + 1000;

/** Resolves to the Blob. A failure prints no bytes. */
export async function assertFile(reading, bytes) {
  const blob = await reading;
  assert.ok(Buffer.from(await blob.arrayBuffer()).equals(bytes), 'The file has other bytes.');
  return blob;
}

export async function exported(db) {
  return (await new Response(db.export()).text()).trim().split('\n').slice(1, -1).map(JSON.parse);
}

export function piecesOf(bytes) {
  const sha = (part) => createHash('sha256').update(part).digest('hex');
  if (bytes.length <= 4 * 2 ** 20) return [sha(bytes)];
  const count = Math.ceil(bytes.length / PIECE);
  return Array.from({ length: count }, (_, n) => sha(bytes.subarray(n * PIECE, (n + 1) * PIECE)));
}

/** How many of a file's pieces are on the device. An item can list only what is, and this tries that and takes it back. */
export async function piecesHeld(db, bytes) {
  let count = 0;
  for (const blob of piecesOf(bytes)) {
    const probe = async (tx) => {
      const { _id } = await tx.collection('probes').create({ _attachments: { f: { blob, length: 1 } } });
      await tx.collection('probes').removeAttachment(_id, 'f');
      throw Object.assign(new Error(), { name: 'held' });
    };
    const { name } = await db.transaction(probe).catch((error) => error);
    assert.match(name, /^(held|missing_stub)$/);
    if (name === 'held') count++;
  }
  return count;
}
