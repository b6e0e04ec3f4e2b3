// Checks the options of a sync, and works out what each direction carries.
import { checkFunction } from '../common/checks.js';
import { badRequest } from '../common/errors.js';
import { type Json, encodeOptions, rejectUndefined } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import type { PushFilter as EngineFilter } from '../generated/engine.js';
import { type Connection, connectionOf } from '../runtime/connection.js';
import { isEndToEnd } from '../runtime/end-to-end.js';
import type { DirectionOptions, LiveSyncOptions, PushFilter, SyncOptions } from '../types/sync.js';

type AnyOptions = LiveSyncOptions & SyncOptions;
type Direction = NonNullable<LiveSyncOptions['direction']>;
type Side = DirectionOptions<unknown>;
/** This database and its peer, where they are known. */
type Ends = [connection?: Connection, peer?: unknown];

/** @internal What a sync is to do. */
export interface SyncPlan {
  options: AnyOptions;
  pushes: boolean;
  /** The options that the engine reads. The others may hold secrets. */
  settings: string;
  filter: EngineFilter | undefined;
}

const SIDE_OPTIONS: OptionNames<Side> = {
  scopes: true,
  collections: true,
  ids: true,
  doc_ids: true,
  documents: true,
  designDocuments: true,
  selector: true,
  filter: true,
  query_params: true,
};
const COMMON_OPTIONS: OptionNames<Omit<SyncOptions, 'onProgress'>> = {
  ...SIDE_OPTIONS,
  pull: true,
  push: true,
  auth: true,
  headers: true,
  fetch: true,
  attachments: true,
  timeout: true,
};
/** @internal */
export const ONCE_OPTIONS: OptionNames<SyncOptions> = { ...COMMON_OPTIONS, onProgress: true };
const LIVE_OPTIONS: OptionNames<LiveSyncOptions> = {
  ...COMMON_OPTIONS,
  direction: true,
  heartbeat: true,
  name: true,
};

const ADVICE = {
  live: '`sync` is always live, and `syncOnce`, `pull` and `push` never are.',
  retry: '`sync` always retries, and `syncOnce`, `pull` and `push` never do.',
  back_off_function: 'Settee paces its own retries.',
  batch_size: 'Settee sizes its own batches.',
  batches_limit: 'Settee sizes its own batches.',
  checkpoint: 'Settee always keeps its position.',
  since: 'A sync goes on from where it last got to.',
  view: 'Use `selector` or `filter`.',
  direction: 'Call `pull` or `push` to go one way, or give it to `sync` itself.',
  onProgress: "A live sync has `progress` in its status: use the sync's `subscribe`.",
};

/** Spells `doc_ids` as `ids`, and leaves out what is null. */
function sideOf(options: Side): Side {
  if (options.ids && options.doc_ids) throw badRequest('Give the option `ids` or `doc_ids`, not both.');
  const side = { ...options, ids: options.ids ?? options.doc_ids, doc_ids: undefined };
  const isGiven = ([name, value]: [string, unknown]) =>
    Object.hasOwn(SIDE_OPTIONS, name) && value !== undefined && value !== null;
  return Object.fromEntries(Object.entries(side).filter(isGiven));
}

function sidesOf(
  options: AnyOptions,
  direction: Direction,
  [connection, peer]: Ends,
): { pull: Side; push: Side } {
  const own = (name: 'pull' | 'push') =>
    sideOf(knownOptions<Side>(options[name], SIDE_OPTIONS, `The option \`${name}\``, ADVICE));
  const { selector, filter, ...shared } = sideOf(options);
  const content = { selector, filter };
  const pull = { ...shared, ...(direction !== 'push' && content), ...own('pull') };
  const push = { ...shared, ...(direction === 'push' && content), ...own('push') };
  if (typeof pull.filter === 'function')
    throw badRequest(
      "A function as `filter` can narrow only a push: give it as `push: { filter }`. A pull takes a `selector`, or the 'design/name' of a filter on the server.",
    );
  if (push.filter !== undefined && typeof push.filter !== 'function')
    throw badRequest("A push's `filter` must be a function, since one on the server cannot run here.");
  if ((pull.query_params ?? push.query_params) && !(pull.filter ?? push.filter))
    throw badRequest('The option `query_params` needs a `filter`.');
  // Plain documents are never encrypted, so they leave a database that is only if they are asked for.
  if (isEndToEnd(connection)) push.documents ??= false;
  if (isEndToEnd(connectionOf(peer))) pull.documents ??= false;
  // A pull's filter asks for plain documents, and the edits of those must go back.
  if (pull.selector ?? pull.filter) for (const side of [pull, push]) side.documents ??= true;
  return { pull, push };
}

function engineFilter(filter: PushFilter, query: Record<string, Json> = {}): EngineFilter {
  return {
    judge(json) {
      try {
        const answer = filter(JSON.parse(json) as Parameters<PushFilter>[0], { query });
        // A promise is truthy, and would let everything through.
        const isPromise = typeof (answer as Partial<Promise<unknown>> | undefined)?.then === 'function';
        return isPromise ? "The push's `filter` must answer at once, not with a promise." : Boolean(answer);
      } catch (error) {
        return `The push's \`filter\` threw${error instanceof Error ? ` ${String(error)}` : '.'}`;
      }
    },
  };
}

function plan(options: AnyOptions, direction: Direction, ends: Ends): SyncPlan {
  const { pull, push } = sidesOf(options, direction, ends);
  // The engine passes over it. It keeps a tab with keys from sharing the connection of one without.
  const endToEnd = isEndToEnd(ends[0]) || undefined;
  const { attachments, timeout, heartbeat } = options;
  rejectUndefined(push.selector);
  const pushed = { ...push, filter: undefined, query_params: undefined };
  return {
    options,
    pushes: direction !== 'pull',
    settings: encodeOptions({ ...pull, push: pushed, direction, attachments, timeout, heartbeat, endToEnd }),
    filter: push.filter ? engineFilter(push.filter as PushFilter, push.query_params) : undefined,
  };
}

/** @internal */
export function planLive(given: LiveSyncOptions, ...ends: Ends): SyncPlan {
  const options = knownOptions(given, LIVE_OPTIONS, '`sync`', ADVICE);
  if (options.name !== undefined && typeof options.name !== 'string')
    throw badRequest('The option `name` must be a string.');
  return plan(options, options.direction ?? 'both', ends);
}

/** @internal */
export function planOnce(given: SyncOptions, direction: Direction, ...ends: Ends): SyncPlan {
  const options = knownOptions(
    given,
    ONCE_OPTIONS,
    direction === 'both' ? '`syncOnce`' : `\`${direction}\``,
    ADVICE,
  );
  if (options.onProgress) checkFunction(options.onProgress, 'option `onProgress`');
  return plan(options, direction, ends);
}

/** @internal For a call that asks what a sync would send. It takes the options of any. */
export function planCount(given: AnyOptions, owner: string, ...ends: Ends): SyncPlan {
  const options = knownOptions(given, { ...LIVE_OPTIONS, ...ONCE_OPTIONS }, owner, ADVICE);
  return plan(options, options.direction ?? (typeof options.filter === 'function' ? 'push' : 'both'), ends);
}
