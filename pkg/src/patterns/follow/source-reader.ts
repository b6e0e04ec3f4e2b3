// Reads the documents and merged items that a server's feed names.
//
// A cluster reads a range of ids from one copy of each shard, which may lag behind the copy that gave the feed. So
// whatever the feed has named, and a read lacks, is asked for by its revision, for which every copy is consulted.
import { sleep } from '../../common/delays.js';
import { SetteeError } from '../../common/errors.js';
import { rangeUnder } from '../../common/ids.js';
import type { Json } from '../../common/json.js';
import { parseRecordId, recordPrefix } from '../../common/record-id.js';
import type { RemoteDatabase, RevisionId, Seq } from '../../couch/remote-database.js';
import type { RecordCipher } from '../../generated/engine.js';
import { toEvents } from '../../items/events.js';
import { type Merged, mergeItem } from '../../items/merge-records.js';
import { loadEngine } from '../../runtime/loader.js';
import { findWasm } from '../../runtime/wasm-any.js';
import type { Document } from '../../types/documents.js';
import type { Version } from '../../types/items.js';
import { activityOf, isVersion } from './activity.js';
import { type Subject, keyOf } from './checkpoint.js';
import { readableOf } from './encrypted-records.js';
import type { FeedBatch } from './progress.js';
import { readSourceFile } from './source-files.js';
import { type Details, ROWS_PER_PAGE, type SubjectState, stateOf, subjectOf } from './subjects.js';

interface Wanted extends Subject {
  /** The version that it is known to have reached, if there is one. */
  version?: unknown;
  /** Asks for an item's activity since the first of these versions that it has gone beyond, or else the last. */
  baselines?: unknown[];
}

/** A copy that lags by more rows than this is caught only if an item turns out to lack something. */
const REMEMBERED_ROWS = 50_000;
/** Several, since the shards' rows come in no order. */
const LAST_REVISIONS = 16;
/** Before each further read of an item that lacks something. Another copy may answer, or this one catch up. */
const PAUSES = [0, 100, 400, 1500];

const isItem = (subject: Subject) => subject.collection !== undefined;

/** A version that the item has not reached, as after a restore, gives all its changes, and no difference. */
function mergeSince(
  { collection, scope, id, version, baselines }: Wanted,
  records: Document[],
  { events = false }: Details,
): Merged & { since?: Version } {
  const request = { collection, scope, id, version: isVersion(version) ? version : undefined };
  const merge = (since?: Version) => ({
    since,
    ...mergeItem({ ...request, since, withChanges: events }, records),
  });
  if (!baselines) return merge();
  const [baseline, ...earlier] = baselines;
  const merged = merge(isVersion(baseline) ? baseline : []);
  if (!merged.recent) return { ...merge([]), diff: undefined };
  if (merged.recent.length > 0 || earlier.length === 0) return merged;
  return mergeSince({ ...request, baselines: earlier }, records, { events });
}

/** CouchDB's order among live leaves. */
function beats({ _rev: left }: Document, { _rev: right }: Document): boolean {
  return parseInt(left) === parseInt(right) ? left > right : parseInt(left) > parseInt(right);
}

export class SourceReader {
  readonly server: RemoteDatabase;
  readonly #cipher: RecordCipher | undefined;
  /** For each subject, the last revision that the feed named of each of its documents. The longest idle comes first. */
  readonly #named = new Map<string, Map<string, string>>();
  #namedCount = 0;

  constructor(server: RemoteDatabase, cipher?: RecordCipher) {
    this.server = server;
    this.#cipher = cipher;
  }

  /** Names each wanted subject that has changed, once, at its first row. */
  async list(
    isWanted: (subject: Subject) => boolean,
    query: { since: Seq; wait: boolean },
    signal?: AbortSignal,
  ): Promise<FeedBatch<Subject> & { lastRevisions: RevisionId[] }> {
    const { results, last_seq, pending } = await this.server.changes(
      { ...query, limit: ROWS_PER_PAGE },
      signal,
    );
    const rows = new Map<string, Subject & { seq: Seq }>();
    for (const { id, seq, deleted, changes } of results) {
      const subject = subjectOf(id);
      if (!isWanted(subject)) continue;
      // A record's tombstone means nothing, and merging needs no files.
      const isSpent = isItem(subject) && deleted;
      this.#remember(keyOf(subject), id, isSpent || parseRecordId(id)?.isBlob ? undefined : changes[0]?.rev);
      if (!isSpent && !rows.has(keyOf(subject))) rows.set(keyOf(subject), { ...subject, seq });
    }
    const lastRevisions = results
      .slice(-LAST_REVISIONS)
      .flatMap(({ id, changes }) => changes.map(({ rev }) => ({ id, rev })));
    const remaining = results.length < ROWS_PER_PAGE ? 0 : pending;
    return {
      rows: [...rows.values()],
      lastSeq: last_seq,
      isEnd: results.length === 0,
      remaining,
      lastRevisions,
    };
  }

  /** Forgets what the feed has named, which a restored server may lack. */
  forget(): void {
    this.#named.clear();
    this.#namedCount = 0;
  }

  /** The subjects as they are now, and no older than the feed has shown them. */
  async read(subjects: Wanted[], details: Details, signal?: AbortSignal): Promise<SubjectState[]> {
    const plain = subjects.filter((subject) => !isItem(subject));
    const documents = (await this.#readDocuments(plain, signal)).values();
    const items = (await this.#readItems(subjects.filter(isItem), details, signal)).values();
    return subjects.map((subject) => (isItem(subject) ? items : documents).next().value as SubjectState);
  }

  /** Undefined if the server lacks it. */
  file(subject: SubjectState, name: string, signal?: AbortSignal): Promise<Blob | undefined> {
    return readSourceFile(this.server, this.#cipher, subject, name, signal);
  }

  #remember(key: string, id: string, rev: string | undefined): void {
    const revisions = this.#named.get(key) ?? new Map<string, string>();
    this.#namedCount -= revisions.size;
    if (rev === undefined) revisions.delete(id);
    else revisions.set(id, rev);
    this.#namedCount += revisions.size;
    this.#named.delete(key);
    if (revisions.size > 0) this.#named.set(key, revisions);
    if (this.#namedCount <= 2 * REMEMBERED_ROWS) return;
    for (const [oldest, { size }] of this.#named) {
      if (this.#namedCount <= REMEMBERED_ROWS) break;
      this.#named.delete(oldest);
      this.#namedCount -= size;
    }
  }

  #namedOf(subject: Subject): RevisionId[] {
    return Array.from(this.#named.get(keyOf(subject)) ?? [], ([id, rev]) => ({ id, rev }));
  }

  /** Fails if no copy has one. It is then forgotten, since the feed names it again unless it was purged. */
  async #readNamed(revisions: RevisionId[], signal?: AbortSignal): Promise<Document[]> {
    const leaves = await this.server.leaves(revisions, signal);
    const found = new Set(leaves.map(({ _id }) => _id));
    const lost = revisions.filter(({ id }) => !found.has(id));
    for (const { id } of lost) this.#remember(keyOf(subjectOf(id)), id, undefined);
    if (lost.length > 0)
      throw new SetteeError('server_error', 'The server listed a change that it cannot read yet.');
    return leaves;
  }

  async #readDocuments(subjects: Subject[], signal?: AbortSignal): Promise<SubjectState[]> {
    const read = await this.server.read(
      subjects.map(({ id }) => id),
      signal,
    );
    const doubts = subjects.flatMap((subject, index) => {
      const [[named], doc] = [this.#namedOf(subject), read[index]];
      return !named || named.rev === doc?._rev ? [] : doc ? [named, { id: doc._id, rev: doc._rev }] : [named];
    });
    const winners = new Map<string, Document | undefined>();
    for (const leaf of await this.#readNamed(doubts, signal)) {
      const best = winners.get(leaf._id);
      winners.set(leaf._id, !leaf._deleted && (!best || beats(leaf, best)) ? leaf : best);
    }
    return subjects.map((subject, index) =>
      stateOf(subject, winners.has(subject.id) ? winners.get(subject.id) : read[index]),
    );
  }

  /** Adds the items' live records to those that are `held` for each, by its prefix. */
  async #readRecords(items: Subject[], held: Map<string, Document[]>, signal?: AbortSignal): Promise<void> {
    const winners = (await this.server.ranges(items.map(recordPrefix).map(rangeUnder), signal)).flat();
    const listed = new Set(winners.map(({ _id }) => _id));
    const losers = winners.flatMap(({ _id, _conflicts = [] }) => _conflicts.map((rev) => ({ id: _id, rev })));
    const lagging = items.flatMap((item) => this.#namedOf(item)).filter(({ id }) => !listed.has(id));
    for (const document of [...winners, ...(await this.#readNamed([...losers, ...lagging], signal))]) {
      const record = parseRecordId(document._id);
      if (record && !record.isBlob)
        held.get(recordPrefix(record))?.push({ ...document, _attachments: undefined, _conflicts: undefined });
    }
  }

  async #readItems(items: Wanted[], details: Details, signal?: AbortSignal): Promise<SubjectState[]> {
    if (items.length === 0) return [];
    const records = new Map(items.map((item) => [recordPrefix(item), [] as Document[]]));
    await Promise.all([loadEngine(findWasm), this.#readRecords(items, records, signal)]);
    const merge = async (subject: Wanted) => {
      const readable = await readableOf(this.#cipher, records.get(recordPrefix(subject)) ?? []);
      const merged = mergeSince(subject, readable.records, details);
      const { fault, isLocked } = readable;
      // Waiting brings no key, and makes no record true.
      const lacksRecords = merged.lacksRecords && !fault;
      return { subject, ...merged, lacksRecords, fault, isUnreadable: isLocked || !merged.info };
    };
    let results = await Promise.all(items.map(merge));
    for (const pause of PAUSES) {
      const lacking = results.filter(({ lacksRecords }) => lacksRecords).map(({ subject }) => subject);
      if (lacking.length === 0) break;
      await sleep(pause, signal);
      await this.#readRecords(lacking, records, signal);
      results = await Promise.all(
        results.map(async (result) => (result.lacksRecords ? merge(result.subject) : result)),
      );
    }
    return results.map(
      ({ subject, item, changes, info, since, recent, previous, diff, fault, isUnreadable }) => ({
        ...stateOf(subject, item),
        ...(fault && { fault, isUnreadable }),
        ...(changes && { events: toEvents<Json>(changes) }),
        ...(details.info && info && { info }),
        ...(since && activityOf(item, since, { changes: recent, previous, diff: diff?.flat() })),
      }),
    );
  }
}
