// The server as `setup` reads and changes it.
import type { Fields } from '../../../common/json.js';
import type { ServerOptions } from '../../../couch/client.js';
import { RemoteDatabase } from '../../../couch/remote-database.js';
import { ReplyError } from '../../../couch/replies.js';

/** One thing that `setup` is going to change. */
export interface Step {
  /** Says what, as an order. */
  description: string;
  apply(): Promise<unknown>;
}

/** What to change, and what the user should know of the rest. */
export interface Plan {
  steps: Step[];
  notes: string[];
}

/** Paths go on from the database's URL, so those of the server start with `../`. */
export class AdminServer {
  readonly #database: RemoteDatabase;

  constructor(url: string, options: ServerOptions) {
    this.#database = new RemoteDatabase(url, options);
  }

  /** Undefined if there is no such thing. */
  async read(path: string): Promise<Fields | undefined> {
    try {
      return await this.#database.ask(path);
    } catch (error) {
      if (error instanceof ReplyError && error.name === 'not_found') return undefined;
      throw error;
    }
  }

  async put(path: string, value?: unknown): Promise<void> {
    await this.#database.exchange('PUT', path, JSON.stringify(value));
  }
}
