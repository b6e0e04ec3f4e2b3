// Tells the bookkeeping of pouchdb-dump and couchbackup from their documents.
import { badRequest } from '../common/errors.js';
import { type Fields, isObject, tryParse } from '../common/json.js';
import { type Entry, RESUME_MARKER } from './entries.js';

/** Spares most documents the parsing. */
const MAY_BE_BOOKKEEPING = /^\{\s*"(version|db_type|db_info|start_time|name|mode|attachments|seq|marker)"/;

/** Returns a test for the entries of one file, in order. */
export function bookkeepingTest(): (entry: Entry) => boolean {
  // `{ "seq": 2 }` could be a document. The later parts of a split dump have no header, but have lists.
  let isPouchDump = false;
  return ({ text, line, context }) => {
    if (text === RESUME_MARKER) return true;
    isPouchDump ||= context === 'docs';
    if (context === 'docs' || context === 'rows' || !MAY_BE_BOOKKEEPING.test(text)) return false;
    // The engine says what is wrong with text that is no JSON.
    const members = (tryParse(text) ?? {}) as Fields;
    if ('_id' in members) return false;
    const isPouchHeader = 'version' in members && 'start_time' in members && isObject(members.db_info);
    if (isPouchHeader && context === 'array')
      throw badRequest(
        `Line ${line}: This is the header of pouchdb-dump, in an array. Import the dump as it was written.`,
      );
    if (context === 'array') return false;
    isPouchDump ||= isPouchHeader;
    return (
      isPouchHeader ||
      (isPouchDump && Object.keys(members).join() === 'seq') ||
      (members.name === '@cloudant/couchbackup' && 'mode' in members) ||
      members.marker === '@cloudant/couchbackup:resume'
    );
  };
}
