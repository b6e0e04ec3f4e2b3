// The development server's databases, and the routes that concern a whole one.
import { connect } from '../api/open.js';
import { answer, errorResponse, jsonResponse } from '../couch/replication-api.js';
import type { Connection } from '../runtime/connection.js';
import { findWasm } from '../runtime/wasm-file.js';
import { backendOf } from './backend.js';
import { answerRanges } from './ranges.js';

/** CouchDB's rule. */
const DATABASE_NAME = /^[a-z][a-z0-9_$()+/-]*$/;

export class Databases {
  readonly #uuid = crypto.randomUUID().replaceAll('-', '');
  readonly #open = new Map<string, Promise<Connection>>();

  async answer(request: Request): Promise<Response> {
    const [name = '', ...path] = new URL(request.url).pathname
      .split('/')
      .filter(Boolean)
      .map(decodeURIComponent);
    if (name === '')
      return jsonResponse(
        JSON.stringify({
          couchdb: 'Welcome',
          uuid: this.#uuid,
          vendor: { name: 'Settee development server' },
        }),
      );
    if (name === '_all_dbs') return jsonResponse(JSON.stringify([...this.#open.keys()].sort()));
    if (!DATABASE_NAME.test(name))
      return errorResponse(
        400,
        'illegal_database_name',
        'Use lower-case letters, digits and _$()+-/, starting with a letter.',
      );
    if (path.length === 0) return this.#answerAboutDatabase(name, request);
    if (path.join('/') === '_all_docs/queries')
      return answerRanges(backendOf(await this.#database(name)), request);
    if (path[0] === '_ensure_full_commit') return jsonResponse('{"ok":true}', 201);
    return answer(backendOf(await this.#database(name)), request, path);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((name) => this.#delete(name)));
  }

  async #answerAboutDatabase(name: string, request: Request): Promise<Response> {
    if (request.method === 'DELETE')
      return (await this.#delete(name))
        ? jsonResponse('{"ok":true}')
        : errorResponse(404, 'not_found', 'Database does not exist.');
    if (request.method === 'PUT' && this.#open.has(name))
      return errorResponse(412, 'file_exists', 'The database exists already.');
    const database = await this.#database(name);
    if (request.method === 'PUT') return jsonResponse('{"ok":true}', 201);
    if (request.method === 'POST') {
      const documents = `[${await request.text()}]`;
      const [written = ''] = await database.call((engine) =>
        engine.write(documents, '[]', [], [], true, true),
      );
      return jsonResponse(written.slice(1, -1), 201);
    }
    return jsonResponse(
      JSON.stringify({
        db_name: name,
        ...(await database.call((engine) => engine.info())),
        instance_start_time: '0',
      }),
    );
  }

  /** A database is created on first use, so that there is nothing to set up. */
  #database(name: string): Promise<Connection> {
    const database =
      this.#open.get(name) ?? connect(findWasm, name, { storage: 'memory', conflicts: 'keep' });
    this.#open.set(name, database);
    return database;
  }

  async #delete(name: string): Promise<boolean> {
    const database = this.#open.get(name);
    this.#open.delete(name);
    await (await database)?.close(false);
    return database !== undefined;
  }
}
