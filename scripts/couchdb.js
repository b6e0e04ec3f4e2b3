// npm run couchdb [-- PORT]: a throwaway CouchDB, until interrupted.
import { CouchDB } from './lib/couchdb.js';

const server = await CouchDB.start({ port: Number(process.argv[2] ?? 5984) });
console.log(`COUCH_URL=${server.url}`);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void server.stop());
