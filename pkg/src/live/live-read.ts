// A read that is made again in full after each commit that can touch it.
import type { Connection } from '../runtime/connection.js';
import { type Dependency, touches } from './dependencies.js';
import type { Round } from './hub.js';
import { LiveValue } from './live-value.js';
import { share } from './share.js';
import type { Snapshot, Source } from './snapshot.js';

/** @internal */
export class LiveRead<T> extends LiveValue<T> {
  readonly #read: (snapshot: Snapshot) => Promise<T | undefined>;
  readonly #dependencies: (value: T) => Dependency;
  readonly #sources: Source[] | undefined;
  #dependency: Dependency = () => true;
  #last: { value: T | undefined; text: string | undefined } | undefined;

  /**
   * `dependencies` is given each result before the app is, since the app may change it. Only with `sources` is `read`
   * given a snapshot, and the dependency shown the changes of those.
   */
  constructor(
    connection: Connection,
    read: (snapshot: Snapshot) => Promise<T | undefined>,
    dependencies: (value: T) => Dependency,
    sources?: Source[],
  ) {
    super(connection, sources);
    this.#read = read;
    this.#dependencies = dependencies;
    this.#sources = sources;
  }

  protected judge(round: Round): boolean {
    return touches(round, this.#dependency);
  }

  protected async update(): Promise<T | undefined> {
    this.takeRounds();
    const value = await (this.#sources
      ? this.readLatest(this.#sources, this.#read)
      : this.#read(undefined as never));
    this.#dependency = this.#dependencies(value as T);
    const text = JSON.stringify(value);
    if (!this.#last || text !== this.#last.text)
      this.#last = { value: share(this.#last?.value, value), text };
    return this.#last.value;
  }
}
