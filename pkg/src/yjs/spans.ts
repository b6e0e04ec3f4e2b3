// Which writes a delta holds. Each provider numbers its own writes, under a random name.
import { randomBytes, toBase64 } from '../common/bytes.js';
import { compareIds } from '../common/ids.js';

/** The writes of one writer, from `from` up to but not including `to`. */
export type Span = readonly [writer: string, from: number, to: number];

export function newWriter(): string {
  return toBase64(randomBytes(6));
}

/** The same writes as the engine takes them: in order, and with no two spans that meet. */
export function unite(spans: readonly Span[]): Span[] {
  const united: [string, number, number][] = [];
  const sorted = [...spans].sort((left, right) => compareIds(left[0], right[0]) || left[1] - right[1]);
  for (const [writer, from, to] of sorted) {
    const last = united.at(-1);
    if (last?.[0] === writer && from <= last[2]) last[2] = Math.max(last[2], to);
    else if (from < to) united.push([writer, from, to]);
  }
  return united;
}

/** A set of writes that grows. */
export class Writes {
  readonly #byWriter = new Map<string, Span[]>();

  constructor(spans: readonly Span[] = []) {
    this.add(spans);
  }

  add(spans: readonly Span[]): void {
    for (const span of spans) {
      const known = this.#byWriter.get(span[0]);
      this.#byWriter.set(span[0], known ? unite([...known, span]) : [span]);
    }
  }

  includes(spans: readonly Span[]): boolean {
    return spans.every(([writer, from, to]) =>
      this.#byWriter.get(writer)?.some((held) => held[1] <= from && to <= held[2]),
    );
  }
}
