// Whole numbers as unsigned LEB128, and text as UTF-8.

let decoder: TextDecoder | undefined;
export const decodeText = (bytes: Uint8Array): string => (decoder ??= new TextDecoder()).decode(bytes);

export class Writer {
  length = 0;
  #bytes = new Uint8Array(1024);

  number(value: number): void {
    this.#reserve(8);
    for (; value > 127; value = Math.floor(value / 128)) this.#bytes[this.length++] = (value & 127) | 128;
    this.#bytes[this.length++] = value;
  }

  raw(bytes: Uint8Array): void {
    this.#reserve(bytes.length);
    this.#bytes.set(bytes, this.length);
    this.length += bytes.length;
  }

  /** Gives what was written, and starts afresh. */
  take(): Uint8Array {
    const written = this.#bytes.slice(0, this.length);
    this.length = 0;
    return written;
  }

  #reserve(more: number): void {
    if (this.length + more <= this.#bytes.length) return;
    const grown = new Uint8Array(2 * (this.length + more));
    grown.set(this.#bytes);
    this.#bytes = grown;
  }
}

export class Reader {
  constructor(
    readonly bytes: Uint8Array,
    public place = 0,
  ) {}

  number(): number {
    let byte = this.bytes[this.place++] ?? 0;
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.bytes[this.place++] ?? 0;
      value += (byte & 127) * scale;
    }
    return value;
  }
}
