// One open database's search index over a collection, or over the plain documents.
import { checkFlag, wholeNumber } from '../common/checks.js';
import { badRequest } from '../common/errors.js';
import type { Fields } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { scopesOf } from '../items/scopes.js';
import { Index, type IndexIdentity, type PackedIndex, type Upkeep } from '../query/index-code.js';
import type { Connection } from '../runtime/connection.js';
import type { ScopesOptions } from '../types/items.js';
import type { DocumentHit, SearchMatch, SearchOptions } from '../types/search.js';
import { Cache } from './cache.js';
import { type Contents, FOREIGN, commitOf } from './contents.js';
import { type Path, eachText, stepsOf } from './fields.js';
import { type Commit, type Job, runJob } from './jobs.js';
import { type Merged, chooseMerge, isCrowded, merge, replace } from './merge.js';
import { type Query, Ranker } from './rank.js';
import { RECORDS_PER_READ, Update } from './update.js';
import { PART_LENGTH, type Term, partsOf, placesOf, segmenterFingerprint, termsOf } from './words.js';

/** An update stops reading after this long, since the app's own writes wait behind it. */
const UPDATE_MILLISECONDS = 30;
/** So few records are quicker to index again than to commit. */
const FEW_RECORDS = 16;
const HITS_PER_READ = 64;

const OPTIONS: OptionNames<SearchOptions> = { limit: true, skip: true, prefix: true, match: true };
const ITEM_OPTIONS: OptionNames<SearchOptions & ScopesOptions> = { ...OPTIONS, scope: true, scopes: true };

type Hit = DocumentHit<Fields>;

function parseQuery(
  text: unknown,
  given: SearchOptions | undefined,
  isOfItems: boolean,
): Query & { skip: number } {
  if (typeof text !== 'string') throw badRequest('The text to search for must be a string.');
  const options = knownOptions<SearchOptions>(given, isOfItems ? ITEM_OPTIONS : OPTIONS, '`search`');
  const { prefix = true, match = 'all' } = options;
  checkFlag(prefix, 'prefix');
  if (match !== 'all' && match !== 'any') throw badRequest("The option `match` must be 'all' or 'any'.");
  const count = (name: 'skip' | 'limit', unlessGiven: number) =>
    wholeNumber(options[name] ?? unlessGiven, name, 0, Number.MAX_SAFE_INTEGER);
  const skip = count('skip', 0);
  return {
    terms: termsOf(text, prefix),
    scopes: scopesOf(options as ScopesOptions),
    needsAll: match === 'all',
    skip,
    limit: skip + count('limit', Number.MAX_SAFE_INTEGER),
  };
}

export class SearchIndex extends Index implements PackedIndex {
  override readonly packed = this;
  declare definition: string;
  readonly #names: string[];
  readonly #steps: string[][];
  readonly #cache: Cache;
  readonly #ranker: Ranker;
  #hasStartedAfresh = false;

  /** `boosts` has each field, in the order of the identity. */
  constructor(identity: IndexIdentity, upgrade: Index['upgrade'], boosts: Map<string, number>) {
    super(identity, undefined, { upgrade });
    this.#names = [...boosts.keys()];
    this.#steps = this.#names.map(stepsOf);
    this.#cache = new Cache(boosts.size);
    this.#ranker = new Ranker(this.#cache, [...boosts.values()]);
  }

  async advance(connection: Connection, merges: boolean): Promise<boolean> {
    const [head, lacking] = await runJob(connection, this, () => this.#cache.head(1));
    if (head === FOREIGN && this.#hasStartedAfresh) {
      // Another segmenter is at work on it. With an index each, the two do not undo each other's work.
      this.definition = JSON.stringify({ ...this.identity, segmenter: segmenterFingerprint() });
      return true;
    }
    if (isCrowded(head) && (await this.#merge(connection, false))) return true;
    if (lacking.length > 0) {
      const updated = await runJob(connection, this, () => this.#update(), { writes: true });
      if (updated) this.#cache.keep(updated.contents);
      this.#hasStartedAfresh ||= updated?.commit.clear === true;
      if (updated?.hasMore) return true;
    }
    return merges && this.#merge(connection, false);
  }

  async compact(connection: Connection): Promise<void> {
    // Writes that come meanwhile could keep it busy for ever.
    const [{ segments }] = await runJob(connection, this, () => this.#cache.head(0));
    for (let left = 2 * segments.length; left > 0 && (await this.#merge(connection, true));) left--;
  }

  async search(connection: Connection, upkeep: Upkeep, text: string, given?: SearchOptions): Promise<Hit[]> {
    const query = parseQuery(text, given, this.identity.collection !== undefined);
    let found = await runJob(connection, this, () => this.#search(query, false));
    const wasBehind = found?.wasBehind ?? true;
    if (!found) {
      await upkeep.catchUp(this, false);
      // Whatever is written meanwhile is indexed in memory, so that writers cannot keep a search waiting.
      found = await runJob(connection, this, () => this.#search(query, true));
    }
    if (wasBehind) upkeep.follow(this);
    return found?.hits ?? [];
  }

  *#update(): Job<{ commit: Commit; contents: Contents; hasMore: boolean } | undefined> {
    const [head, records] = yield* this.#cache.head(RECORDS_PER_READ);
    if (records.length === 0) return undefined;
    const update = new Update(yield* this.#cache.contents(head), this.#steps);
    const hasMore = !(yield* update.read(records, performance.now() + UPDATE_MILLISECONDS));
    const contents = yield* update.finish();
    const commit = commitOf(contents.head, update.puts, update.records <= FEW_RECORDS);
    return { commit: { ...commit, clear: head === FOREIGN }, contents, hasMore };
  }

  /** Resolves to whether a merge was made. */
  async #merge(connection: Connection, purges: boolean): Promise<boolean> {
    const merged = await runJob(connection, this, () => this.#readMerge(purges));
    if (!merged) return false;
    const { commit } = await runJob(connection, this, () => this.#storeMerge(merged), { writes: true });
    return commit !== undefined;
  }

  *#readMerge(purges: boolean): Job<Merged | undefined> {
    const [head] = yield* this.#cache.head(0);
    const inputs = chooseMerge(head, purges);
    return inputs && (yield* merge(yield* this.#cache.contents(head), inputs, this.#steps.length));
  }

  *#storeMerge(merged: Merged): Job<{ commit: Commit | undefined }> {
    const [head] = yield* this.#cache.head(0);
    return { commit: replace(head, merged) };
  }

  /** Undefined if the index is far behind, unless `isFinal`. */
  *#search(
    query: Query & { skip: number },
    isFinal: boolean,
  ): Job<{ hits: Hit[]; wasBehind: boolean } | undefined> {
    const hits: Hit[] = [];
    if (query.terms.length === 0) return { hits, wasBehind: false };
    const [head, lacking] = yield* this.#cache.head(FEW_RECORDS + 1);
    if (lacking.length > FEW_RECORDS && !isFinal) return undefined;
    let contents = yield* this.#cache.contents(head);
    const update = lacking.length > 0 ? new Update(contents, this.#steps) : undefined;
    if (update) {
      // A read of large records ends early, so there may be many more.
      if (!(yield* update.read(lacking, isFinal ? Infinity : performance.now() + UPDATE_MILLISECONDS)))
        return undefined;
      contents = yield* update.finish();
    }
    const ranked = yield* this.#ranker.rank(contents, query, update?.puts);
    for (let start = query.skip; start < ranked.length; start += HITS_PER_READ) {
      const batch = ranked.slice(start, start + HITS_PER_READ);
      const values = yield* this.#cache.values(
        contents.head,
        batch.map(({ seq }) => seq),
      );
      for (const [index, { score }] of batch.entries()) {
        const doc = values[index] as Hit['doc'];
        hits.push({ doc, score, matches: yield* this.#matches(doc, query.terms) });
      }
      if (batch.length === HITS_PER_READ) yield {};
    }
    return { hits, wasBehind: update !== undefined };
  }

  *#matches(value: Fields, terms: Term[]): Job<SearchMatch[]> {
    const [texts, matches] = [[] as [field: string, text: string, Path][], [] as SearchMatch[]];
    for (const [index, field] of this.#names.entries())
      eachText(value, this.#steps[index] as string[], (text, path) => texts.push([field, text, [...path]]));
    for (const [field, text, path] of texts) {
      for (const [part, offset] of partsOf(text)) {
        for (const [start, end] of placesOf(part, terms))
          matches.push({ field, path: [...path], start: offset + start, end: offset + end });
        if (part.length >= PART_LENGTH / 2) yield {};
      }
    }
    return matches;
  }
}
