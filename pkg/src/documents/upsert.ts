// Reads a plain document, has the app change it, and writes it.
import { badRequest, ignore } from '../common/errors.js';
import { type Fields, checkObject, checkText, encode } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import type { Document } from '../types/documents.js';
import { overtaken, retryIfOvertaken, whileWatchingWrites } from '../writes/attempts.js';
import { documentKey, locksOf } from '../writes/locks.js';
import { getDocument } from './read.js';
import { putDocument } from './write.js';

/** A callback that has lost to this page's own writes so often is taken to be making them. */
const MAX_LOSSES_HERE = 25;

export function upsert(
  connection: Connection,
  id: string,
  change: (document: Fields) => unknown,
): Promise<{ ok: true; id: string; rev: string | undefined; updated: boolean }> {
  if (typeof change !== 'function') throw badRequest('`upsert` takes a function that changes the document.');
  let lossesHere = 0;
  return locksOf(connection).exclusive(documentKey(checkText(id, 'id')), (lock) =>
    retryIfOvertaken(async (attempt) => {
      const current = (await getDocument(connection, id).catch(ignore('not_found'))) as Document | undefined;
      const _rev = current?._rev;
      const draft = current ?? { _id: id };
      const before = JSON.stringify(draft);
      let hasWritten = false;
      const changed = await whileWatchingWrites(
        connection,
        () => (hasWritten = true),
        () => lock.during(() => change(draft)),
      );
      if (changed === undefined && encode(draft, 'doc') !== before)
        throw badRequest(
          "`upsert`'s function changed the document, and returned nothing. Return it, or false.",
        );
      if (!changed) return { ok: true, id, rev: _rev, updated: false };
      attempt.overtaking = hasWritten && ++lossesHere >= MAX_LOSSES_HERE ? 'reentry' : lock.overtaking();
      const document = { ...checkObject(changed, 'document'), _id: id, _rev };
      const written = await putDocument(connection, document).catch(ignore('conflict'));
      if (written) return { ...written, updated: true };
      throw overtaken(`The document \`${id}\` was written while \`upsert\` was changing it.`);
    }),
  );
}
