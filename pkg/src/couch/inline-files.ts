// A request that holds a document with the bytes of its attachments. It is a Blob, since a string could not hold them all.
import { toBase64 } from '../common/bytes.js';
import type { Fields } from '../common/json.js';

/** A multiple of three, so that the pieces' base64 can be joined. */
const PIECE_BYTES = 3 * 2 ** 18;

/** The body of a `_bulk_docs`. `files` has the content of those of the document's `_attachments` that are no stubs. */
export async function withInlineFiles(
  { _attachments, ...document }: Fields,
  files: ReadonlyMap<string, Blob>,
  encode: (value: unknown) => string,
): Promise<Blob> {
  const unclosed = (object: unknown) => encode(object).slice(0, -1);
  const parts: BlobPart[] = [`{"docs":[${unclosed(document)},"_attachments":{`];
  for (const [index, [name, attachment]] of Object.entries(_attachments as Fields).entries()) {
    const file = files.get(name);
    parts.push(`${index > 0 ? ',' : ''}${encode(name)}:${unclosed(attachment)}${file ? ',"data":"' : ''}`);
    for (let at = 0; file && at < file.size; at += PIECE_BYTES)
      parts.push(new Blob([toBase64(new Uint8Array(await file.slice(at, at + PIECE_BYTES).arrayBuffer()))]));
    parts.push(file ? '"}' : '}');
  }
  return new Blob([...parts, '}}]}']);
}
