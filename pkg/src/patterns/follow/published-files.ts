// Works out which files a published document needs, and which of them the target lacks.
import { badRequest } from '../../common/errors.js';
import { type Fields, isObject } from '../../common/json.js';
import type { Document } from '../../types/documents.js';
import type { SubjectState } from './subjects.js';

export interface PublishedFile {
  /** In the target. */
  name: string;
  sourceName: string;
  type: string;
  /** Says what its bytes are: an item's SHA-256, or CouchDB's digest. */
  fingerprint: string;
  /** The target has it already. */
  isHeld: boolean;
}

const entriesOf = (value: unknown) => (isObject(value) ? Object.entries(value) : []);
const fingerprintOf = (entry: unknown) => (isObject(entry) ? (entry.blob ?? entry.digest) : undefined);

/** The target sends it as a header, and any writer of the item may have chosen it. */
function typeOf({ type, content_type = type }: Fields): string {
  return typeof content_type === 'string' && /^[ -~]+$/.test(content_type)
    ? content_type
    : 'application/octet-stream';
}

/** `wanted` is the `_attachments` that `transform` gave. `copied` has the fingerprints of what `held` was given. */
export function filesFor(
  { doc }: SubjectState,
  wanted: unknown,
  held: Document | undefined,
  copied: unknown,
): PublishedFile[] {
  const sourceNames = new Map(
    entriesOf(doc?._attachments).map(([name, entry]) => [fingerprintOf(entry), name]),
  );
  const [fingerprints, stubs] = [new Map(entriesOf(copied)), new Map(entriesOf(held?._attachments))];
  return entriesOf(wanted).map(([given, entry]) => {
    const [fingerprint, sourceName] = [fingerprintOf(entry), sourceNames.get(fingerprintOf(entry))];
    if (typeof fingerprint !== 'string' || sourceName === undefined || !isObject(entry))
      throw badRequest(`\`_attachments\` lists \`${given}\`, which is no file of the source.`);
    // CouchDB refuses a name that starts with an underscore.
    const name = given.replace(/^(%|_)/, (first) => (first === '_' ? '%5F' : '%25'));
    const [type, stub] = [typeOf(entry), stubs.get(name)];
    const isIntact = isObject(stub) && stub.length === entry.length && stub.content_type === type;
    return {
      name,
      sourceName,
      type,
      fingerprint,
      isHeld: isIntact && fingerprints.get(name) === fingerprint,
    };
  });
}

/** A published document with these files. Those that are not held still need their bytes. */
export function listingFiles<Body extends Fields>(body: Body, files: PublishedFile[]): Body {
  if (files.length === 0) return body;
  const byName = (describe: (file: PublishedFile) => unknown) =>
    Object.fromEntries(files.map((file) => [file.name, describe(file)]));
  return {
    ...body,
    settee_source: { ...(body.settee_source as Fields), files: byName((file) => file.fingerprint) },
    _attachments: byName(({ type, isHeld }) => (isHeld ? { stub: true } : { content_type: type })),
  };
}
