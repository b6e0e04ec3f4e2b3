// A CouchDB of a test file's own, whose configuration its tests may change.
import { after, before } from 'node:test';
import { CouchDB } from '../../scripts/lib/couchdb.js';
import { ask, request } from './couch.js';

/** Its `url` is there once the tests run. */
export function ownServer() {
  let couch;
  const server = {
    config: () => ask('GET', `${server.url}/_node/_local/_config`),
    /** Takes values by `section/key`. Null removes one. */
    async configure(settings) {
      for (const [path, value] of Object.entries(settings)) {
        const url = `${server.url}/_node/_local/_config/${path}`;
        await (value === null ? request('DELETE', url) : ask('PUT', url, JSON.stringify(value)));
      }
    },
  };
  before(async () => void (server.url = (couch = await CouchDB.start()).url));
  after(() => couch.stop());
  return server;
}

/** CORS as in a CouchDB that was just installed. */
export const NO_CORS = {
  'chttpd/enable_cors': null,
  'cors/origins': null,
  'cors/credentials': null,
  'cors/methods': null,
  'cors/headers': null,
  'cors/max_age': null,
};

export const loginOf = ({ username, password }) => ({ SETTEE_AUTH: `${username}:${password}` });
