// Adds and removes the attachments of plain documents.
import { checkText } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import { toUpload } from '../runtime/files.js';
import { withSpools } from '../runtime/spools.js';
import type { Written } from '../types/documents.js';
import { noteOwnWrite } from '../writes/persistence.js';

const MEDIA_TYPE = /^(application|audio|font|image|message|model|multipart|text|video)\/./i;

/** Whether the last arguments of `putAttachment` are `rev, data, type`, and not `data, type`. */
function startsWithRev([first, second, third]: unknown[]): boolean {
  if (first === undefined || first === null || third !== undefined) return true;
  if (typeof first !== 'string' || second === undefined) return false;
  // An empty string is no revision, or an empty file. Any other file has no hyphen before its first colon.
  return typeof second !== 'string' || (first === '' ? !MEDIA_TYPE.test(second) : /^[^:]*-/.test(first));
}

export async function putAttachment(
  connection: Connection,
  id: string,
  name: string,
  rest: unknown[],
): Promise<Written> {
  const [given, data, type] = startsWithRev(rest) ? rest : [undefined, ...rest];
  const rev = checkText(given ?? '', 'revision') || undefined;
  return withSpools(connection, async (spools) => {
    const file = await toUpload(spools, 0, name, data, type);
    const change = connection.write((engine) =>
      engine.changeAttachment(checkText(id, 'id'), rev, name, file),
    );
    return { ok: true, id, rev: await change.finally(() => noteOwnWrite(connection)) };
  });
}

export async function removeAttachment(
  connection: Connection,
  id: string,
  name: string,
  rev: string,
): Promise<Written> {
  const args = [checkText(id, 'id'), checkText(rev, 'revision'), checkText(name, 'file name')] as const;
  return { ok: true, id, rev: await connection.write((engine) => engine.changeAttachment(...args)) };
}
