// `settee/publish`: keeps a second database filled with plain documents, made from the master's merged items.
import { allowing, checkFlag, checkFunction, checkName } from '../common/checks.js';
import { badRequest, callListener } from '../common/errors.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { SERVER_OPTIONS, type ServerOptions } from '../couch/client.js';
import { LongIntegers } from '../couch/long-integers.js';
import { RemoteDatabase } from '../couch/remote-database.js';
import { parseUrl } from '../couch/url.js';
import { checkEndToEnd } from '../runtime/end-to-end.js';
import type { ItemInfo } from '../types/activity.js';
import type { Document } from '../types/documents.js';
import type { EndToEnd } from '../types/end-to-end.js';
import type { Item } from '../types/items.js';
import type { StreamEvent } from '../types/streams.js';
import type { StoredError } from './failures.js';
import type { ItemActivity } from './follow/activity.js';
import { Checkpoint, type SetAside, type Subject } from './follow/checkpoint.js';
import { Follower, type FollowerOptions } from './follow/follower.js';
import { type Publication, mirror } from './follow/mirror.js';
import { type FeedTask, resume, workThrough } from './follow/progress.js';
import { RebuildCheck } from './follow/rebuild-check.js';
import { SourceReader } from './follow/source-reader.js';
import { ROWS_PER_PAGE, type SubjectState, shownOf } from './follow/subjects.js';
import { TargetAudit } from './follow/target-audit.js';
import { hash } from './hash.js';

export type { ServerOptions, SetAside, StoredError, Subject };

/** What `transform` is told beside the value. All but the subject is asked for by an option, and is only for items. */
export interface Origin extends Subject, ItemActivity {
  events?: StreamEvent[];
  info?: ItemInfo;
}

/** How far `publishOnce` has got. */
export interface PublishProgress {
  /** How many items and documents it has compared with the target. One that has changed meanwhile counts again. */
  checked: number;
  /** About how many rows of the source's feed are left, if the server says. */
  remaining: number | undefined;
}

/** The options of `publish` and `publishOnce`. */
export interface PublishOptions extends FollowerOptions {
  /** Keeps publications into one target apart. The default is the name of the source's database. */
  name?: string;
  /** Only the items in these collections. */
  collections?: readonly string[];
  /** Only the items in these scopes. */
  scopes?: readonly string[];
  /** Also publishes the source's plain documents, but for design documents. */
  documents?: boolean;
  /** Also publishes each item's events, as `events`. */
  events?: boolean;
  /** Also publishes when each item was made and last changed, and by whom, as `settee_info`. */
  info?: boolean;
  /** Also publishes what has happened to each item since it was last published, as `settee_changes` and `settee_diff`. */
  changes?: boolean;
  /** Copies files, as attachments. With `transform`, it copies those that the result lists in `_attachments`. */
  files?: boolean;
  /** Gives the members to publish, or nothing to keep it out of the target. Those that start with `_` are dropped. */
  transform?: (
    doc: Item | Document,
    from: Origin,
  ) => object | null | undefined | Promise<object | null | undefined>;
  /** Decrypts the source's items, with what `endToEnd` from `settee/encryption` gives. The target gets them plain. */
  endToEnd?: EndToEnd;
  /** How to reach the source. */
  source?: ServerOptions;
  /** How to reach the target. */
  target?: ServerOptions;
}

const OPTIONS: OptionNames<Omit<PublishOptions, 'onError'>> = {
  name: true,
  collections: true,
  scopes: true,
  documents: true,
  events: true,
  info: true,
  changes: true,
  files: true,
  transform: true,
  endToEnd: true,
  source: true,
  target: true,
  onSetAside: true,
};
const ADVICE = { auth: 'Give it for each side, as `source: { auth }` and `target: { auth }`.' };

function withOrigin(doc: Item | Document, { events, info, changes, diff }: Origin): object {
  return {
    ...doc,
    ...(events?.length && { events }),
    ...(info && { settee_info: info }),
    ...(changes && {
      settee_changes: changes.map(({ id, at, meta }) => ({ id, at, meta })),
      settee_diff: diff,
    }),
  };
}

function describe(source: string | URL, target: string | URL, options: PublishOptions): Publication {
  const [from, to] = [parseUrl(source).url, parseUrl(target).url];
  if (from === to) throw badRequest('The source and the target must be different databases.');
  const { name = from.split('/').at(-1), documents = false, events = false } = options;
  const { info = false, changes = false, files = false } = options;
  for (const [option, value] of Object.entries({ info, changes, files })) checkFlag(value ?? false, option);
  const integers = new LongIntegers();
  const reach = (url: string | URL, side: 'source' | 'target') =>
    new RemoteDatabase(url, knownOptions(options[side], SERVER_OPTIONS, `The option \`${side}\``), integers);
  const transform = checkFunction(options.transform ?? withOrigin, 'option `transform`');
  const selection = [options.collections, options.scopes, documents, events, options.transform?.toString()];
  const hasCollection = allowing(options.collections, 'collections');
  const hasScope = allowing(options.scopes, 'scopes');
  return {
    name: checkName(name, 'option `name`'),
    source: new SourceReader(reach(source, 'source'), checkEndToEnd(options.endToEnd)?.cipher),
    target: reach(target, 'target'),
    details: { events, info },
    withChanges: changes,
    withFiles: files,
    optionsHash: hash(
      JSON.stringify(info || changes || files ? [...selection, info, changes, files] : selection),
    ),
    checkedRevisions: new Set(),
    isWanted: ({ collection, scope = '', id }) =>
      collection === undefined
        ? documents && !id.startsWith('_')
        : hasCollection(collection) && hasScope(scope),
    render: (current: SubjectState) =>
      integers.through(shownOf(current), ({ doc, ...from }) => doc && transform(doc, from)),
  };
}

function taskOf(
  publication: Publication,
  { onSetAside }: PublishOptions,
): FeedTask<Subject> & { rebuildCheck: RebuildCheck } {
  const isWanted = (subject: Subject) => publication.isWanted(subject);
  const audit = new TargetAudit(publication);
  // In the target, so that a target that is made anew is filled anew.
  const checkpoint = new Checkpoint(publication.target, `settee-publish:${publication.name}`);
  const rebuildCheck = new RebuildCheck(publication, checkpoint);
  return {
    feed: {
      async read(since, wait, signal) {
        if (await rebuildCheck.run(signal)) return { rows: [], lastSeq: since, isEnd: false };
        const audited = await audit.catchUp(signal);
        const list = (wait: boolean) => publication.source.list(isWanted, { since, wait }, signal);
        const page = await (wait
          ? Promise.race([list(true), audit.waitForWrite(audited, signal).then(() => list(false))])
          : list(false));
        await rebuildCheck.note(page.lastRevisions);
        return page;
      },
      reread: async (subjects) => subjects,
    },
    checkpoint,
    start: 0,
    step: ROWS_PER_PAGE,
    handle: (subjects, signal) => mirror(publication, subjects, signal),
    onSetAside,
    rebuildCheck,
  };
}

/** A live publication. Any number may run at once. */
export class Publisher extends Follower {
  readonly #rebuildCheck: RebuildCheck;

  /** @internal */
  constructor(publication: Publication, options: PublishOptions) {
    const task = taskOf(publication, options);
    super(task, options);
    this.#rebuildCheck = task.rebuildCheck;
  }

  /** Publishes everything again, and deletes what no longer belongs. The target stays readable throughout. */
  async rebuild(): Promise<void> {
    await this.#rebuildCheck.startOver();
    await this.settled();
  }
}

/** Keeps `target` filled from `source`, until it is stopped. Both are URLs of databases that exist. */
export function publish(source: string | URL, target: string | URL, given: PublishOptions = {}): Publisher {
  const options = knownOptions(given, { ...OPTIONS, onError: true }, '`publish`', ADVICE);
  return new Publisher(describe(source, target, options), options);
}

/**
 * Brings `target` up to date and ends, with `rebuild` as `Publisher.rebuild` does. It rejects when a server cannot
 * be reached. Resolves to all that is set aside, not only in this run.
 */
export async function publishOnce(
  source: string | URL,
  target: string | URL,
  given: Omit<PublishOptions, 'onError'> & {
    rebuild?: boolean;
    onProgress?: (progress: PublishProgress) => void;
  } = {},
): Promise<{ setAside: SetAside[] }> {
  const options = knownOptions(
    given,
    { ...OPTIONS, rebuild: true, onProgress: true },
    '`publishOnce`',
    ADVICE,
  );
  const onProgress = checkFunction(options.onProgress ?? (() => {}), 'option `onProgress`');
  const publication = describe(source, target, options);
  const task = taskOf(publication, options);
  if (options.rebuild) await task.rebuildCheck.startOver();
  for (let checked = 0; ;) {
    const since = await resume(task);
    const page = await task.feed.read(since, false);
    if (page.isEnd) return { setAside: (await task.checkpoint.load()).setAside };
    await workThrough(task, since, page);
    checked += page.rows.length;
    callListener(onProgress, { checked, remaining: page.remaining });
  }
}
