/** Keeps the values that were used last, up to a total size. */
export class Recent<T> {
  /** The least recently used come first. */
  readonly #entries = new Map<string, T>();
  readonly #sizeOf: (value: T) => number;
  #room: number;

  constructor(room: number, sizeOf: (value: T) => number) {
    this.#room = room;
    this.#sizeOf = sizeOf;
  }

  get(key: string): T | undefined {
    const value = this.#entries.get(key);
    if (value !== undefined && this.#entries.delete(key)) this.#entries.set(key, value);
    return value;
  }

  /** A key always stands for the same value. */
  set(key: string, value: T): T {
    if (!this.#entries.delete(key)) this.#room -= this.#sizeOf(value);
    this.#entries.set(key, value);
    if (this.#room >= 0) return value;
    for (const [oldest, dropped] of this.#entries) {
      this.#entries.delete(oldest);
      if ((this.#room += this.#sizeOf(dropped)) >= 0) break;
    }
    return value;
  }
}
