// Reads a plain document, has the app change it, and writes it.
import { badRequest, ignore } from '../common/errors.js';
import { type Fields, checkObject, checkText, encode } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import type { Written } from '../types/documents.js';
import { overtaken, rerun, whileWatchingWrites } from '../writes/rerun.js';
import { documentKey, turnsOf } from '../writes/write-turns.js';

/** A callback that has lost to this page's own writes so often is taken to be making them. */
const MOST_LOSSES_HERE = 25;

interface Source {
  get(id: string): Promise<Fields & { _rev: string }>;
  put(document: Fields & { _id: string }): Promise<Written>;
}

export function upsert(
  connection: Connection,
  documents: Source,
  id: string,
  change: (document: Fields) => unknown,
): Promise<{ ok: true; id: string; rev: string | undefined; updated: boolean }> {
  let lossesHere = 0;
  return turnsOf(connection).take(documentKey(checkText(id, 'id')), (turn) =>
    rerun(async (run) => {
      const current = await documents.get(id).catch(ignore('not_found'));
      const _rev = current?._rev;
      const draft = current ?? { _id: id };
      const before = JSON.stringify(draft);
      let hasWritten = false;
      const changed = await whileWatchingWrites(
        connection,
        () => (hasWritten = true),
        () => turn.during(() => change(draft)),
      );
      if (changed === undefined && encode(draft, 'doc') !== before)
        throw badRequest(
          "`upsert`'s function changed the document, and returned nothing. Return it, or false.",
        );
      if (!changed) return { ok: true, id, rev: _rev, updated: false };
      run.overtaking = hasWritten && ++lossesHere >= MOST_LOSSES_HERE ? 'reentry' : turn.overtaking();
      const document = { ...checkObject(changed, 'document'), _id: id, _rev };
      const written = await documents.put(document).catch(ignore('conflict'));
      if (written) return { ...written, updated: true };
      throw overtaken(`The document \`${id}\` was written while \`upsert\` was changing it.`);
    }),
  );
}
