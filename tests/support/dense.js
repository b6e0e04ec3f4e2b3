// A reader of dense packs that follows docs/merge-format.md, and shares nothing with the engine.
import { inflateSync } from 'node:zlib';

const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';

class Column {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  number() {
    const byte = this.bytes[this.at++];
    return byte < 128 ? byte : byte - 128 + 128 * this.number();
  }

  difference() {
    const number = this.number();
    return number % 2 === 0 ? number / 2 : -(number + 1) / 2;
  }

  string() {
    const length = this.number();
    return this.bytes.subarray(this.at, (this.at += length));
  }
}

function countedOn(id, difference) {
  const count = [...id.slice(-4)].reduce((sum, digit) => sum * 64 + DIGITS.indexOf(digit), 0) + difference;
  return id.slice(0, -4) + [18, 12, 6, 0].map((shift) => DIGITS[(count >> shift) & 63]).join('');
}

/** The changes of a record, dense or plain. */
export function changesOf(record) {
  if (record.settee !== 2) return record.changes ?? [];
  const body = new Column(inflateSync(Buffer.from(record.dense, 'base64')));
  const [rows, times, strings] = [0, 1, 2].map(() => new Column(body.string()));
  const [letters, spelled, changes] = [[...body.string().toString()], [], []];
  let [inserted, caret] = ['', ['', 0]];

  const list = (read) => Array.from({ length: rows.number() }, read);
  function id(expected) {
    const source = rows.number();
    if (source !== 1) return countedOn(source === 0 ? expected : spelled[source - 2], rows.difference());
    spelled.push(strings.string().toString());
    return spelled.at(-1);
  }
  function element() {
    const run = id(caret[0]);
    return [run, (run === caret[0] ? caret[1] : 0) + rows.difference()];
  }
  function op() {
    const [kind, path] = [rows.number(), record.paths[rows.number() - 1]];
    if (kind === 0) return { ...JSON.parse(strings.string()), ...(path && { path }) };
    if (kind === 1) {
      caret = element();
      return { op: 'cut', path, run: caret[0], from: caret[1], to: caret[1] + rows.number() };
    }
    inserted = id(inserted);
    const anchor = kind > 2 && { [kind === 3 ? 'after' : 'before']: element() };
    caret = [inserted, rows.number()];
    return { op: 'ins', path, run: inserted, ...anchor, text: letters.splice(0, caret[1] + 1).join('') };
  }
  function change({ id: previous = '', at = 0 } = {}) {
    const read = { id: id(previous), parents: list(() => id(previous)), at: at + times.difference() };
    const meta = rows.number();
    if (meta > 0) read.meta = record.metas[meta - 1];
    return { ...read, ...(rows.number() && JSON.parse(strings.string())), ops: list(op) };
  }

  while (rows.at < rows.bytes.length) {
    const [repeats, start] = [rows.number(), rows.at];
    for (let done = 0; done < repeats; done++) {
      rows.at = start;
      changes.push(change(changes.at(-1)));
    }
  }
  return changes;
}
