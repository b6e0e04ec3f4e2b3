// Decodes the large attachments of a file that is being imported, a piece at a time.
import { fromBase64 } from '../common/bytes.js';
import { badRequest } from '../common/errors.js';
import { checkSize } from '../common/file-data.js';
import { isObject, tryParse } from '../common/json.js';
import { MAX_WHOLE_BYTES, PIECE_BYTES } from '../runtime/spools.js';

/** Some of the bytes of an attachment of the next entry, in which its `data` is left empty. */
export interface FilePiece {
  attachment: string;
  bytes: Uint8Array;
  isLast: boolean;
}

/** A longer string is not kept in its entry, if it is an attachment's data. */
export const LONG_STRING = (MAX_WHOLE_BYTES / 3) * 4;
const PIECE_LENGTH = (PIECE_BYTES / 3) * 4;

/** The attachment whose `data` is the string that opens at the end of `head`, `depth` objects deep. */
export function attachmentAt(head: string, depth: number): string | undefined {
  const entry = tryParse(`${head}?"${'}'.repeat(depth)}`);
  if (!isObject(entry)) return undefined;
  // A row of a reply has the document inside it.
  const document = depth === 4 && !('_id' in entry) && 'id' in entry ? entry.doc : depth === 3 && entry;
  const files = isObject(document) && isObject(document._attachments) ? document._attachments : {};
  return Object.keys(files).find((name) => isObject(files[name]) && files[name].data === '?');
}

export class LargeFile {
  readonly #attachment: string;
  readonly #line: number;
  #rest = '';
  #size = 0;

  constructor(attachment: string, line: number) {
    [this.#attachment, this.#line] = [attachment, line];
  }

  /** Takes more of the data, as JSON spells it. */
  *read(text: string, isEnd: boolean): Iterable<FilePiece> {
    this.#rest = (this.#rest + text).replaceAll('\\/', '/');
    while (this.#rest.length > PIECE_LENGTH) yield this.#take(false);
    if (isEnd) yield this.#take(true);
  }

  #take(isLast: boolean): FilePiece {
    const base64 = this.#rest.slice(0, PIECE_LENGTH);
    this.#rest = this.#rest.slice(PIECE_LENGTH);
    const bytes = decode(base64);
    if (!bytes || (!isLast && bytes.length < PIECE_BYTES))
      throw badRequest(
        `Line ${this.#line}: The attachment \`${this.#attachment}\` has data that is not base64.`,
      );
    checkSize((this.#size += bytes.length));
    return { attachment: this.#attachment, bytes, isLast };
  }
}

function decode(base64: string): Uint8Array | undefined {
  try {
    return fromBase64(base64);
  } catch {
    return undefined;
  }
}
