// `settee/unique`: names with one owner each, decided by revision-checked writes to one database.
import { checkName } from '../common/checks.js';
import { SetteeError, conflict } from '../common/errors.js';
import { joinId } from '../common/ids.js';
import { knownOptions } from '../common/known-options.js';
import { SERVER_OPTIONS, type ServerOptions, type ServerUrl } from '../couch/client.js';
import { RemoteDatabase } from '../couch/remote-database.js';

export type { ServerOptions, ServerUrl };

/** The options of every call. */
export interface UniqueOptions extends ServerOptions {
  /** Keeps kinds of name apart, such as `'email'` and `'handle'`. The default is `'name'`. */
  kind?: string;
}

/** Each round is lost only to another writer, so this many mean that something is wrong. */
const MAX_ROUNDS = 20;

function unsettled(): SetteeError {
  return conflict('The name keeps changing hands. Try again.');
}

function unconfirmed(): SetteeError {
  return new SetteeError('server_error', 'The cluster stored too few copies of the write. Try again.', {
    status: 202,
  });
}

function namesOn(url: ServerUrl, given: UniqueOptions, call: string) {
  const { kind = 'name', ...options } = knownOptions(given, { ...SERVER_OPTIONS, kind: true }, `\`${call}\``);
  // Two spellings of one accented letter look alike, so they are one name.
  const idOf = (name: string) =>
    joinId('unique', checkName(kind, 'option `kind`'), checkName(name, 'name').normalize('NFC'));
  return { server: new RemoteDatabase(url, options), idOf };
}

async function take(server: RemoteDatabase, _id: string, owner: string): Promise<boolean> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const written = await server.write({ _id, owner });
    if (written?.confirmed) return true;
    if (written) {
      // Most of the copies may have gone to a rival, and this branch must not win over theirs later.
      await server.write({ _id, _rev: written.rev, _deleted: true });
      throw unconfirmed();
    }
    const [held] = await server.read([_id]);
    if (held) return held.owner === owner;
  }
  throw unsettled();
}

async function free(server: RemoteDatabase, _id: string, owner: string): Promise<boolean> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const [held] = await server.read([_id]);
    if (held?.owner !== owner) return !held;
    const written = await server.write({ _id, _rev: held._rev, _deleted: true });
    if (written?.confirmed) return true;
    if (written) throw unconfirmed();
  }
  throw unsettled();
}

/** Resolves to true if the name is now, or already was, this owner's. It rejects when offline, and is safe to repeat. */
export async function reserve(
  url: ServerUrl,
  name: string,
  owner: string,
  options: UniqueOptions = {},
): Promise<boolean> {
  const { server, idOf } = namesOn(url, options, 'reserve');
  return take(server, idOf(name), checkName(owner, 'owner'));
}

/** Gives a name up. Resolves to false, and changes nothing, if another owner has it. It is safe to repeat. */
export async function release(
  url: ServerUrl,
  name: string,
  owner: string,
  options: UniqueOptions = {},
): Promise<boolean> {
  const { server, idOf } = namesOn(url, options, 'release');
  return free(server, idOf(name), checkName(owner, 'owner'));
}

/**
 * Reserves `to`, then releases `from`. Resolves to false, and keeps `from`, if another owner has `to`. If it
 * rejects, the owner may hold both until it is repeated.
 */
export async function rename(
  url: ServerUrl,
  from: string,
  to: string,
  owner: string,
  options: UniqueOptions = {},
): Promise<boolean> {
  const { server, idOf } = namesOn(url, options, 'rename');
  const [oldId, newId] = [idOf(from), idOf(to)];
  if (!(await take(server, newId, checkName(owner, 'owner')))) return false;
  if (oldId !== newId) await free(server, oldId, owner);
  return true;
}

/** Resolves to the owner of a name, or to undefined if it is free. */
export async function ownerOf(
  url: ServerUrl,
  name: string,
  options: UniqueOptions = {},
): Promise<string | undefined> {
  const { server, idOf } = namesOn(url, options, 'ownerOf');
  const [held] = await server.read<{ owner: string }>([idOf(name)]);
  return held?.owner;
}
