// A database in memory that lasts for one call, and holds only the items that the call is about.
//
// It pulls and pushes as a device does, so a server's edits merge, pack and are judged exactly like a device's.
import type { Collection } from '../api/collection.js';
import type { Database } from '../api/database.js';
import { opener } from '../api/open.js';
import { HOUR, sleep } from '../common/delays.js';
import { type ErrorName, SetteeError, hasName, ignore, tooLarge } from '../common/errors.js';
import { type ItemId, parseRecordId, recordPrefix } from '../common/record-id.js';
import type { RemoteDatabase, RevisionId } from '../couch/remote-database.js';
import { retryDelay } from '../couch/retry.js';
import { isEndToEnd } from '../runtime/end-to-end.js';
import { findWasm } from '../runtime/wasm-any.js';
import type { Refused } from '../sync/refused.js';
import type { Document } from '../types/documents.js';
import type { Version } from '../types/items.js';
import type { OpenOptions } from '../types/open-options.js';
import { RELAY_URL, Relay } from './relay.js';

export type WorkspaceOptions = Pick<OpenOptions, 'collections' | 'meta' | 'endToEnd'>;

/** A record that is sent twice counts once, whereas a caller that tried again would make a second edit. */
const MAX_PUSHES = 3;
const PASSING_FAULTS: ErrorName[] = ['unreachable', 'timeout', 'server_error', 'bad_response'];

function toError({ error, message }: Refused): SetteeError {
  if (error === 'forbidden') return new SetteeError(error, message, { status: 403 });
  if (error === 'unauthorized') return new SetteeError(error, message, { status: 401 });
  if (error.endsWith('too_large')) return tooLarge(message);
  return new SetteeError('bad_request', message, { status: 400 });
}

function lockedError({ collection, scope, id }: ItemId): SetteeError {
  const item = `The item \`${id}\` of \`${collection}\`${scope && ` in the scope \`${scope}\``}`;
  return new SetteeError('wrong_key', `${item} is encrypted with a key that \`endToEnd\` does not give.`);
}

export class Workspace {
  readonly #db: Database;
  readonly #relay: Relay;

  private constructor(db: Database, relay: Relay) {
    this.#db = db;
    this.#relay = relay;
  }

  static async use<T>(
    server: RemoteDatabase,
    options: WorkspaceOptions,
    work: (workspace: Workspace) => Promise<T>,
  ): Promise<T> {
    const db = await opener(findWasm)('remote', {
      ...options,
      storage: 'memory',
      persist: false,
      indexing: 'on-query',
    });
    const workspace = new Workspace(db, new Relay(server));
    try {
      return await work(workspace);
    } catch (error) {
      throw workspace.#causeOf(error);
    } finally {
      await db.close();
    }
  }

  collection(name: string): Collection {
    return this.#db.collection(name);
  }

  /** Files stay on the server until they are read. An item that cannot be decrypted must not pass for a missing one. */
  async load(records: Document[]): Promise<void> {
    if (!this.#relay.add(records)) return;
    await this.#db.pull(RELAY_URL, { ...this.#syncOptions(), attachments: 'lazy' });
    const locked = isEndToEnd(this.#db.connection)
      ? (await this.#db.problems()).find(({ kind }) => kind === 'locked')
      : parseRecordId(records.find(({ encrypted }) => typeof encrypted === 'string')?._id ?? '');
    if (locked) throw lockedError(locked);
  }

  holds(record: RevisionId): boolean {
    return this.#relay.has(record);
  }

  /** The live records with changes, as far as it knows them, by the prefix of their item. */
  liveRecords(): Map<string, RevisionId[]> {
    const byItem = new Map<string, RevisionId[]>();
    for (const revision of this.#relay.live) {
      const record = parseRecordId(revision.id);
      if (!record || record.isBlob) continue;
      const prefix = recordPrefix(record);
      (byItem.get(prefix) ?? byItem.set(prefix, []).get(prefix))?.push(revision);
    }
    return byItem;
  }

  /** The prefixes of the items that have a change whose parent is not here. */
  async incomplete(): Promise<Set<string>> {
    return new Set((await this.#db.problems()).filter(({ kind }) => kind === 'waiting').map(recordPrefix));
  }

  /** An erased item is beyond every version. */
  async hasReached(item: ItemId, version: Version): Promise<boolean> {
    const request = this.collection(item.collection).store.request(item.id, { scope: item.scope, version });
    const later = await this.#db.connection
      .rows((engine) => engine.history(request))
      .catch(ignore('version_unavailable'));
    const prefix = `${recordPrefix(item)}:`;
    return (
      later !== undefined ||
      this.#relay.given.some(({ _id, erase }) => erase === true && _id.startsWith(prefix))
    );
  }

  /** A removed item has one too. */
  async versionOf({ collection, scope, id }: ItemId): Promise<Version> {
    const items = this.collection(collection);
    const stored = await items.store.read(id, { scope });
    if (stored) return (JSON.parse(stored) as { _version: Version })._version;
    const changes = await items.history(id, { scope });
    const followed = new Set(changes.flatMap(({ parents }) => parents));
    return changes.map((change) => change.id).filter((id) => !followed.has(id));
  }

  /** Resolves once the server has all that was written here. Packing may fail, since the next write tries again. */
  async push(): Promise<void> {
    for (let pushes = 1; (await this.#db.pending(RELAY_URL)) > 0; pushes++) {
      this.#relay.failure = undefined;
      const failure = await this.#db.push(RELAY_URL, this.#syncOptions()).then(
        () => new SetteeError('server_error', 'The server has not taken the write.'),
        (error: unknown) => this.#causeOf(error),
      );
      const [refused] = await this.#db.refused();
      if (refused) throw toError(refused);
      if ((await this.#db.pending(RELAY_URL)) === 0) return;
      if (pushes === MAX_PUSHES || !PASSING_FAULTS.some((name) => hasName(failure, name))) throw failure;
      await sleep(retryDelay(undefined, pushes - 1));
    }
  }

  /** The server's own client has the timeout. */
  #syncOptions() {
    return { fetch: this.#relay.fetch, timeout: HOUR };
  }

  #causeOf(error: unknown): unknown {
    return (hasName(error, 'unreachable') && this.#relay.failure) || error;
  }
}
