// Closes a database in every tab, says what is unsent, and destroys it if that loses nothing.
import type { Database } from '../api/database.js';
import { checkFlag, checkFunction, wholeNumber } from '../common/checks.js';
import { HOUR } from '../common/delays.js';
import { badRequest, callListener, fromEngine, hasName, ignore } from '../common/errors.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { hasWebLocks } from '../common/web-locks.js';
import type { Engine } from '../generated/engine.js';
import { parseRows } from '../runtime/chunked-reply.js';
import { type Connection, connectionOf } from '../runtime/connection.js';
import type { AttachedBackend } from '../runtime/custom-storage.js';
import { presenceName } from '../runtime/presence.js';
import { HEAD_ROW } from '../storage/backend.js';
import { addressFor } from '../sync/backlog.js';
import { planCount } from '../sync/options.js';
import type { Peer } from '../sync/peer.js';
import type { RefusalReport } from '../sync/refusal-messages.js';
import type { Unsent } from '../types/activity.js';
import { LAST_ROW, MANIFEST, endOfLog } from './device/rows.js';

/** A document or an item with writes that only this device has. */
export interface UnsentWork extends Unsent {
  /** Present if the server has refused them, so that syncing again would not help. */
  refused?: true;
}

/** The options of `signOut`. */
export interface SignOutOptions {
  /** Deletes the database from this device, if that loses no work. */
  destroy?: boolean;
  /** Lets `destroy` go ahead although work would be lost. A function is shown that work, and must return true at once. */
  discard?: boolean | ((unsent: UnsentWork[]) => boolean);
  /** How many milliseconds the other tabs get to finish their writes and close. The default is 5,000. */
  timeout?: number;
}

/** The result of `signOut`. */
export interface SignOutResult {
  /** All that the peer lacks, whether or not a sync had selected it. */
  unsent: UnsentWork[];
  destroyed: boolean;
  /** Whether a tab did not close in time. It may hold more work, so only `discard: true` destroys then. */
  stillOpen: boolean;
}

type Closable = Pick<Database, 'name' | 'close'>;

const OPTIONS: OptionNames<SignOutOptions> = { destroy: true, discard: true, timeout: true };
/** A tab that is just opening does not listen yet, so the request is repeated. */
const REPEAT_INTERVAL = 100;
/** Without Web Locks nothing says when the other tabs are done, so they get this many milliseconds. */
const GRACE = 500;
/** Another process that overtakes so many counts of what is unsent is still at work. */
const MAX_COUNTS = 5;

function checkDatabase(db: unknown, owner: string): Connection {
  const connection = connectionOf(db);
  if (connection && !connection.origin) return connection;
  throw badRequest(`${owner} takes an open database.`);
}

function checkOptions(given: SignOutOptions | undefined): Required<SignOutOptions> {
  const { destroy = false, discard = false, timeout = 5000 } = knownOptions(given, OPTIONS, '`signOut`');
  checkFlag(destroy, 'destroy');
  if (typeof discard !== 'boolean' && typeof discard !== 'function')
    throw badRequest('The option `discard` must be true, false or a function.');
  if (discard && !destroy) throw badRequest('The option `discard` needs `destroy: true`.');
  return { destroy, discard, timeout: wholeNumber(timeout, 'timeout', 1, HOUR) };
}

/** Resolves to whether the others have all closed. If so, none can open until `ended` resolves. */
function dismissOthers(database: string, timeout: number, ended: Promise<void>): Promise<boolean> {
  const name = presenceName(database);
  const channel = new BroadcastChannel(name);
  const ask = () => channel.postMessage('close');
  const repeating = setInterval(ask, REPEAT_INTERVAL);
  return new Promise<boolean>((resolve) => {
    const grace = () => setTimeout(resolve, Math.min(timeout, GRACE), true);
    const signal = AbortSignal.timeout(timeout);
    if (!hasWebLocks()) grace();
    else
      navigator.locks
        .request(name, { signal }, () => (resolve(true), ended))
        .catch(() => (signal.aborted ? resolve(false) : grace()));
    ask();
  }).finally(() => (clearInterval(repeating), channel.close()));
}

function unlessDeleted<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((thrown) => ignore('database_deleted')(fromEngine(thrown)));
}

async function listUnsentWork(engine: Engine, address: string): Promise<UnsentWork[]> {
  engine.invalidate();
  const counter = engine.counter(planCount({ documents: true }, '`signOut`').settings, undefined, false);
  const pending = JSON.parse(await counter.list(address).finally(() => counter.free())) as Unsent[];
  const refused = parseRows<RefusalReport>(await engine.refused(address))
    .filter(({ unreadable }) => !unreadable)
    .map(({ id, collection, scope }): UnsentWork => {
      return { id, ...(collection !== undefined && { collection, scope }), refused: true };
    });
  const keyOf = ({ id, collection, scope }: Unsent) => JSON.stringify([id, collection, scope]);
  return [...new Map([...pending, ...refused].map((work) => [keyOf(work), work])).values()];
}

/** After an eviction, another tab may have started afresh, and have work in the new database. Undefined if there is none. */
async function listAfterAnyLoss(engine: Engine, address: string): Promise<UnsentWork[] | undefined> {
  const list = () => unlessDeleted(listUnsentWork(engine, address));
  return (await list()) ?? unlessDeleted(engine.recover().then(list));
}

/**
 * Other processes cannot be asked to close. So this gives a function that deletes every row only if nobody has committed
 * since, and says whether it did.
 */
async function prepareToClear(backend: AttachedBackend): Promise<() => Promise<boolean>> {
  const [head, ...log] = await backend.read([
    [HEAD_ROW, HEAD_ROW],
    [MANIFEST, LAST_ROW],
  ]);
  const { manifestRow, logRow } = endOfLog(log);
  return () => backend.commit(head, manifestRow, logRow, [[HEAD_ROW, LAST_ROW]], [], true, 0);
}

/**
 * Stops the database's syncs and closes it, in every tab and worker, once their writes are stored. It then lists what
 * `peer` lacks. It makes no request, so it works offline.
 */
export async function signOut(db: Closable, peer: Peer, options?: SignOutOptions): Promise<SignOutResult> {
  const connection = checkDatabase(db, '`signOut`');
  const { destroy, discard, timeout } = checkOptions(options);
  const address = await addressFor(connection, peer);
  const result: SignOutResult = { unsent: [], destroyed: false, stillOpen: false };
  let end = () => {};
  const ended = new Promise<void>((resolve) => (end = resolve));
  let failure: { cause: unknown } | undefined;

  const isExpendable = (unsent: UnsentWork[]) =>
    unsent.length === 0 || (typeof discard === 'function' && discard(structuredClone(unsent)) === true);
  const decide = async (engine: Engine) => {
    const { presence, backend, name } = connection;
    presence?.leave();
    result.stillOpen = !!presence && !(await dismissOthers(name, timeout, ended));
    for (let counts = 0; counts < MAX_COUNTS; counts++) {
      const clear = destroy && backend && !presence ? await prepareToClear(backend) : undefined;
      const unsent = await listAfterAnyLoss(engine, address);
      // Another tab has destroyed it already.
      if (!unsent) return ((result.destroyed = true), false);
      result.unsent = unsent;
      if (discard === true) return (result.destroyed = true);
      if (!destroy || result.stillOpen || !isExpendable(unsent)) return false;
      if (!clear || (await clear())) return (result.destroyed = true);
    }
    return ((result.stillOpen = true), false);
  };
  connection.signOut((engine) => decide(engine).catch((cause: unknown) => ((failure = { cause }), false)));
  await db.close().finally(end);
  if (failure) throw failure.cause;
  return result;
}

/** Calls `listener` once a sign-out has closed the database, in this tab or from another. Returns a function that stops it. */
export function onSignOut(db: Closable, listener: () => void): () => void {
  const connection = checkDatabase(db, '`onSignOut`');
  checkFunction(listener, 'listener');
  let isWanted = true;
  const tell = () => void (isWanted && callListener(() => listener(), undefined));
  // Not before the end, since a listener that leaves the page would cut the last writes or the deletion short.
  const afterClosing = () => void connection.close(false).then(tell, tell);
  const unobserve = connection.observe({
    closing: (fault) => void (hasName(fault, 'signed_out') && queueMicrotask(afterClosing)),
  });
  return () => ((isWanted = false), unobserve());
}
