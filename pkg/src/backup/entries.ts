// Cuts a file into the JSON texts of its entries, without holding all of it or parsing any.
import { badRequest } from '../common/errors.js';
import { type FilePiece, LONG_STRING, LargeFile, attachmentAt } from './large-files.js';

/** At the top level, in an array there, or in a dump's list of this name. */
export type EntryContext = 'top' | 'array' | 'docs' | 'rows';

export interface Entry {
  text: string;
  /** Where it starts, from 1. */
  line: number;
  context: EntryContext;
}

/** couchbackup writes this wherever it was interrupted, ends the line, and then writes that line's documents again. */
export const RESUME_MARKER = '{"marker":"@cloudant/couchbackup:resume"}';

/** Room for the largest document, with the largest file in base64. */
const MAX_ENTRY_LENGTH = 420 * 2 ** 20;
/** The members of a dump beside its list. */
const DUMP_NAME = 'total_rows|offset|update_seq|new_edits|bookmark|warning|execution_stats|last_seq|pending';
const DUMP_MEMBER = String.raw`"(?:${DUMP_NAME})"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[\w.]+|\{[^{}]*\})`;
const listStart = (names: string) => String.raw`^\{\s*(?:${DUMP_MEMBER}\s*,\s*)*"(${names})"\s*:\s*\[`;
const DUMP_START = new RegExp(`${listStart('rows|docs')}$`);
const RESULTS_START = new RegExp(String.raw`${listStart('results')}\s*(?=\{)`);
const DUMP_END = new RegExp(String.raw`^\{(?:\s*,\s*${DUMP_MEMBER})*\s*\}$`);
const LONGEST_DUMP_START = 20_000;

/** Whether it is one of the `results` of `_changes`, of `_bulk_get` or of several queries. */
function isResult(text: string): boolean {
  try {
    const { id, changes, docs, rows, total_rows } = JSON.parse(text) as Record<string, unknown>;
    return id === undefined
      ? Array.isArray(rows) && total_rows !== undefined
      : Array.isArray(changes ?? docs);
  } catch {
    return false;
  }
}

/**
 * The entries are the objects at the top level, or in a list: an array at the top level, or the `rows`, `docs` or
 * `results` of a dump. Anything may follow anything, so files that were joined together are read too.
 */
export class Splitter {
  #line = 1;
  #depth = 0;
  #isInString = false;
  #isEscaped = false;
  #context: EntryContext = 'top';
  /** Whether the object being read is what follows a dump's list. */
  #isDumpEnd = false;
  /** Whether no element of a list has ended yet in the object being read. */
  #mayBeResults = false;
  #isBlank = true;
  #entry: Entry = { text: '', line: 1, context: 'top' };
  /** The end of the chunks so far. */
  #tail = '';
  /** Where in the entry the latest string starts, until it has been looked at for being long. */
  #stringStart = Infinity;
  /** What the string being read goes to, in place of the entry. */
  #file: LargeFile | undefined;

  /** The entries that end in this chunk of the file, each after the pieces of its large attachments. */
  push(text: string): (Entry | FilePiece)[] {
    const entries: (Entry | FilePiece)[] = [];
    let start = 0;
    for (let index = 0; index < text.length; index++) {
      const letter = text.charAt(index);
      if (letter === '\n') {
        this.#endLine(text, index);
      } else if (this.#isInString) {
        this.#readString(letter);
        if (this.#file && !this.#isInString) {
          entries.push(...this.#file.read(text.slice(start, index), true));
          [this.#file, start] = [undefined, index];
        }
      } else if (this.#depth === 0) {
        this.#readBetween(letter);
        start = letter === '{' ? index : index + 1;
      } else if (letter === '"') {
        this.#isInString = true;
        this.#stringStart = this.#entry.text.length + index + 1 - start;
      } else if (letter === '{' || letter === '[') {
        if (++this.#depth === 2 && this.#context === 'top') this.#tryDump(text.slice(start, index + 1));
      } else if (letter === '}' || letter === ']') {
        if (--this.#depth === 2 && this.#mayBeResults)
          entries.push(...this.#tryResults(text.slice(start, index + 1)));
        else if (this.#depth === 0) entries.push(...this.#endEntry(text.slice(start, index + 1)));
      }
    }
    if (this.#depth > 0) entries.push(...this.#keep(text.slice(start)));
    this.#tail = (this.#tail + text.slice(-50)).slice(-50);
    if (this.#entry.text.length > MAX_ENTRY_LENGTH)
      throw this.#fault('The entry is larger than 420 MB, or is never closed.', this.#entry.line);
    return entries;
  }

  end(): void {
    if (this.#isBlank) throw badRequest('The file is empty.');
    if (this.#depth > 0) throw this.#fault('The object that starts here is never closed.', this.#entry.line);
    if (this.#context !== 'top') throw this.#fault('The file ends in the middle of a list.');
  }

  /** Takes the end of a chunk, which lies inside an entry. */
  #keep(text: string): Iterable<FilePiece> {
    if (this.#file) return this.#file.read(text, false);
    const [entry, start] = [this.#entry, this.#stringStart];
    entry.text += text;
    if (!this.#isInString || entry.text.length - start < LONG_STRING) return [];
    this.#stringStart = Infinity;
    const [head, data] = [entry.text.slice(0, start), entry.text.slice(start)];
    const attachment = attachmentAt(head, this.#depth);
    if (attachment === undefined) return [];
    [entry.text, this.#file] = [head, new LargeFile(attachment, this.#line)];
    return this.#file.read(data, false);
  }

  #endLine(text: string, end: number): void {
    const ending = end < 50 ? this.#tail + text.slice(0, end) : text.slice(end - 50, end);
    if (this.#context === 'array' && ending.trimEnd().endsWith(RESUME_MARKER))
      [this.#context, this.#depth, this.#isInString] = ['top', 0, false];
    if (this.#isInString) throw this.#fault('A string is not closed.');
    this.#line++;
  }

  #readString(letter: string): void {
    this.#isInString = this.#isEscaped || letter !== '"';
    this.#isEscaped = !this.#isEscaped && letter === '\\';
  }

  #readBetween(letter: string): void {
    if (/[\s,]/.test(letter)) return;
    this.#isBlank = false;
    if (letter === '{') {
      this.#startEntry('');
      this.#mayBeResults = this.#context === 'top';
    } else if (letter === '[' && this.#context === 'top') {
      this.#context = 'array';
    } else if (letter === ']' && this.#context !== 'top') {
      this.#isDumpEnd = this.#context !== 'array';
      if (this.#isDumpEnd) this.#startEntry('{');
      this.#context = 'top';
    } else {
      throw this.#fault(`Expected a JSON object, but found ${JSON.stringify(letter)}.`);
    }
  }

  #startEntry(text: string): void {
    [this.#entry, this.#depth] = [{ text, line: this.#line, context: this.#context }, 1];
  }

  #tryDump(rest: string): void {
    if (this.#isDumpEnd || this.#entry.text.length + rest.length > LONGEST_DUMP_START) return;
    const name = DUMP_START.exec(this.#entry.text + rest)?.[1];
    if (name) [this.#context, this.#depth, this.#mayBeResults] = [name as EntryContext, 0, false];
  }

  /** Many documents have `results` of their own, so a reply is known only by the first of them, which ends here. */
  #tryResults(rest: string): Entry[] {
    this.#mayBeResults = false;
    const text = this.#entry.text + rest;
    const [head] = RESULTS_START.exec(text.slice(0, LONGEST_DUMP_START)) ?? [];
    if (head === undefined || !isResult(text.slice(head.length))) return [];
    [this.#context, this.#depth] = ['rows', 0];
    return [
      {
        text: text.slice(head.length),
        line: this.#entry.line + head.split('\n').length - 1,
        context: 'rows',
      },
    ];
  }

  #endEntry(rest: string): Entry[] {
    const entry = this.#entry;
    entry.text += rest;
    if (!this.#isDumpEnd) return [entry];
    this.#isDumpEnd = false;
    if (entry.text.length < LONGEST_DUMP_START && DUMP_END.test(entry.text)) return [];
    if (/,\s*\}$/.test(entry.text.slice(-100))) throw this.#fault('Invalid JSON: trailing comma.');
    const advice = /"error"\s*:/.test(entry.text)
      ? 'The server may have failed while it wrote the dump.'
      : 'It could be a dump or one document. If it is a document, put its `_id` first, or put it in an array.';
    throw this.#fault(
      `This object starts with \`rows\`, \`docs\` or \`results\`, and has other members too. ${advice}`,
      entry.line,
    );
  }

  #fault(message: string, line = this.#line): Error {
    return badRequest(`Line ${line}: ${message}`);
  }
}
