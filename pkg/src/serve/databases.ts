// The development server's databases, and the routes that concern a whole one.
import { answer, errorResponse, jsonResponse } from '../couch/replication-api.js';
import { backendOf } from './backend.js';
import { answerRanges } from './ranges.js';
import type { Shelf } from './shelf.js';

/** CouchDB's rule. */
const DATABASE_NAME = /^[a-z][a-z0-9_$()+/-]*$/;

export class Databases {
  readonly #shelf: Shelf;

  constructor(shelf: Shelf) {
    this.#shelf = shelf;
  }

  async answer(request: Request): Promise<Response> {
    const [name = '', ...path] = new URL(request.url).pathname
      .split('/')
      .filter(Boolean)
      .map(decodeURIComponent);
    if (name === '')
      return jsonResponse(
        JSON.stringify({
          couchdb: 'Welcome',
          uuid: this.#shelf.uuid,
          vendor: { name: 'Settee development server' },
        }),
      );
    if (name === '_all_dbs') return jsonResponse(JSON.stringify(await this.#shelf.names()));
    if (!DATABASE_NAME.test(name))
      return errorResponse(
        400,
        'illegal_database_name',
        'Use lower-case letters, digits and _$()+-/, starting with a letter.',
      );
    if (path.length === 0) return this.#answerAboutDatabase(name, request);
    if (path.join('/') === '_all_docs/queries')
      return answerRanges(backendOf(await this.#shelf.get(name)), request);
    if (path[0] === '_ensure_full_commit') return jsonResponse('{"ok":true}', 201);
    return answer(backendOf(await this.#shelf.get(name)), request, path);
  }

  async #answerAboutDatabase(name: string, request: Request): Promise<Response> {
    if (request.method === 'DELETE')
      return (await this.#shelf.delete(name))
        ? jsonResponse('{"ok":true}')
        : errorResponse(404, 'not_found', 'Database does not exist.');
    if (request.method === 'PUT')
      return (await this.#shelf.create(name))
        ? jsonResponse('{"ok":true}', 201)
        : errorResponse(412, 'file_exists', 'The database exists already.');
    const database = await this.#shelf.get(name);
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
}
