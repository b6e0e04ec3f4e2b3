// Cuts a file into the JSON texts of its entries, without holding all of it or parsing any.
import { badRequest } from '../errors.js';

export interface Entry {
  text: string;
  /** Where it starts, from 1. */
  line: number;
}

/** Room for the largest document, with the largest file in base64. */
const MAX_ENTRY_LENGTH = 420 * 2 ** 20;
/** The members of a dump beside its list. */
const DUMP_MEMBER = String.raw`"(?:total_rows|offset|update_seq|new_edits)"\s*:\s*(?:"[^"\\]*"|[\w.]+)`;
const DUMP_START = new RegExp(String.raw`^\{\s*(?:${DUMP_MEMBER}\s*,\s*)*"(?:rows|docs)"\s*:\s*\[$`);
const DUMP_END = new RegExp(String.raw`^\{(?:\s*,\s*${DUMP_MEMBER})*\s*\}$`);
const LONGEST_DUMP_START = 2000;

/**
 * The entries are the objects at the top level, or in a list: an array at the top level, or the `rows` or `docs`
 * of a dump. Anything may follow anything, so files that were joined together are read too.
 */
export class Splitter {
  #line = 1;
  #depth = 0;
  #isInString = false;
  #isEscaped = false;
  #list: 'array' | 'dump' | undefined;
  /** Whether the object being read is what follows a dump's list. */
  #isDumpEnd = false;
  #entry: Entry = { text: '', line: 1 };

  /** The entries that end in this piece of the file. */
  push(text: string): Entry[] {
    const entries: Entry[] = [];
    let start = 0;
    for (let index = 0; index < text.length; index++) {
      const letter = text.charAt(index);
      if (this.#isInString) {
        this.#readString(letter);
      } else if (letter === '\n') {
        this.#line++;
      } else if (this.#depth === 0) {
        this.#readBetween(letter);
        start = letter === '{' ? index : index + 1;
      } else if (letter === '"') {
        this.#isInString = true;
      } else if (letter === '{' || letter === '[') {
        this.#depth++;
        if (this.#depth === 2 && this.#startsDump(text, start, index + 1))
          [this.#list, this.#depth] = ['dump', 0];
      } else if ((letter === '}' || letter === ']') && --this.#depth === 0) {
        this.#entry.text += text.slice(start, index + 1);
        if (this.#isDumpEnd) this.#endDump();
        else entries.push(this.#entry);
      }
    }
    if (this.#depth > 0) this.#entry.text += text.slice(start);
    if (this.#entry.text.length > MAX_ENTRY_LENGTH)
      throw this.#fault('The entry is larger than 420 MB, or is never closed.', this.#entry.line);
    return entries;
  }

  end(): void {
    if (this.#depth > 0) throw this.#fault('The object that starts here is never closed.', this.#entry.line);
    if (this.#list) throw this.#fault('The file ends in the middle of a list.');
  }

  #readString(letter: string): void {
    if (letter === '\n') throw this.#fault('A string is not closed.');
    this.#isInString = this.#isEscaped || letter !== '"';
    this.#isEscaped = !this.#isEscaped && letter === '\\';
  }

  #readBetween(letter: string): void {
    if (letter === '{') {
      [this.#entry, this.#depth] = [{ text: '', line: this.#line }, 1];
    } else if (letter === '[' && !this.#list) {
      this.#list = 'array';
    } else if (letter === ']' && this.#list) {
      if (this.#list === 'dump')
        [this.#entry, this.#depth, this.#isDumpEnd] = [{ text: '{', line: this.#line }, 1, true];
      this.#list = undefined;
    } else if (!/[\s,]/.test(letter)) {
      throw this.#fault(`Expected a JSON object, but found ${JSON.stringify(letter)}.`);
    }
  }

  #startsDump(text: string, start: number, end: number): boolean {
    const isEarly = !this.#list && this.#entry.text.length + end - start < LONGEST_DUMP_START;
    return isEarly && DUMP_START.test(this.#entry.text + text.slice(start, end));
  }

  #endDump(): void {
    this.#isDumpEnd = false;
    if (DUMP_END.test(this.#entry.text)) return;
    const advice =
      'It could be a dump or one document. If it is a document, put its `_id` first, or put it in an array.';
    throw this.#fault(
      `This object starts with \`rows\` or \`docs\`, and has other members too. ${advice}`,
      this.#entry.line,
    );
  }

  #fault(message: string, line = this.#line): Error {
    return badRequest(`Line ${line}: ${message}`);
  }
}
