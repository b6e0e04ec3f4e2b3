// The numbers, lists and sections that a WebAssembly binary is made of.

export class Reader {
  position = 0;

  constructor(source) {
    this.source = source;
  }

  get isDone() {
    return this.position >= this.source.length;
  }

  byte() {
    return this.source[this.position++];
  }

  take(length = this.source.length - this.position) {
    return this.source.subarray(this.position, (this.position += length));
  }

  /** Unsigned LEB128. It also passes over a signed one. */
  number() {
    const byte = this.byte();
    return byte < 0x80 ? byte : byte - 0x80 + 0x80 * this.number();
  }

  /** A length, then that many bytes. */
  bytes() {
    return this.take(this.number());
  }

  text() {
    return this.bytes().toString();
  }

  /** A count, then that many values. */
  list(read) {
    return Array.from({ length: this.number() }, read);
  }

  /** Sections and subsections have the same form. */
  sections() {
    const sections = [];
    while (!this.isDone) sections.push({ id: this.byte(), content: this.bytes() });
    return sections;
  }
}

const digits = (value) => (value < 0x80 ? [value] : [0x80 + (value % 0x80), ...digits(value >>> 7)]);

export const encode = {
  number: (value) => Buffer.from(digits(value)),
  bytes: (bytes) => Buffer.concat([encode.number(bytes.length), bytes]),
  text: (text) => encode.bytes(Buffer.from(text)),
  list: (values) => Buffer.concat([encode.number(values.length), ...values]),
  section: ({ id, content }) => Buffer.concat([Buffer.from([id]), encode.bytes(content)]),
};
