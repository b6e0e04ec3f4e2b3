// A WebAssembly binary, opened so that its functions and its data can be read and changed.
import { Reader, encode } from './encoding.js';

const HEADER_BYTES = 8;
const [CUSTOM, TYPE, IMPORT, FUNCTION, CODE, DATA] = [0, 1, 2, 3, 10, 11];
/** The subsection of the section `name`. */
const FUNCTION_NAMES = 1;
const [IMPORTED_FUNCTION, ACTIVE, I32_CONST] = [0, 0, 0x41];

export class Binary {
  #header;
  #sections;
  /** The `{ module, name, type }` of each import. */
  imports;
  /** The `{ index, name, parameters, body }` of each function that is not imported. */
  functions;
  /** The `{ address, bytes }` of each piece of the memory's first contents. The bytes may be changed in place. */
  data;

  /** The binary must still have the names of its functions. */
  constructor(bytes) {
    const reader = new Reader(Buffer.from(bytes));
    this.#header = reader.take(HEADER_BYTES);
    this.#sections = reader.sections();

    this.imports = this.#list(IMPORT, readImport);
    const names = functionNames(this.#sections.find(isNameSection));
    const parameters = this.#list(TYPE, (type) => [type.byte(), type.bytes(), type.bytes()][1].length);
    const types = this.#list(FUNCTION, (entry) => entry.number());
    this.functions = this.#list(CODE, (entry) => entry.bytes()).map((body, place) => {
      const index = this.imports.length + place;
      return { index, name: names.get(index) ?? '', parameters: parameters[types[place]], body };
    });
    this.data = this.#list(DATA, readSegment);
  }

  #list(id, read) {
    const reader = new Reader(this.#sections.find((section) => section.id === id).content);
    return reader.list(() => read(reader));
  }

  /** Without `names` it has no custom section at all. */
  toBytes({ names }) {
    const changed = {
      [IMPORT]: encode.list(this.imports.map(encodeImport)),
      [CODE]: encode.list(this.functions.map(({ body }) => encode.bytes(body))),
    };
    const sections = this.#sections
      .filter((section) => section.id !== CUSTOM || (names && !isNameSection(section)))
      .map(({ id, content }) => ({ id, content: changed[id] ?? content }));
    if (names) sections.push(nameSection(this.functions));
    return Buffer.concat([this.#header, ...sections.map(encode.section)]);
  }
}

function readImport(reader) {
  const [module, name] = [reader.text(), reader.text()];
  if (reader.byte() !== IMPORTED_FUNCTION) throw new Error(`The import ${name} is not a function.`);
  return { module, name, type: reader.number() };
}

function encodeImport({ module, name, type }) {
  return Buffer.concat([
    encode.text(module),
    encode.text(name),
    encode.number(IMPORTED_FUNCTION),
    encode.number(type),
  ]);
}

function readSegment(reader) {
  if (reader.byte() !== ACTIVE || reader.byte() !== I32_CONST)
    throw new Error('A data segment has no fixed address.');
  const address = reader.number();
  reader.byte();
  return { address, bytes: reader.bytes() };
}

function isNameSection({ id, content }) {
  return id === CUSTOM && new Reader(content).text() === 'name';
}

function functionNames({ content }) {
  const section = new Reader(content);
  section.text();
  const reader = new Reader(section.sections().find(({ id }) => id === FUNCTION_NAMES).content);
  return new Map(reader.list(() => [reader.number(), reader.text()]));
}

function nameSection(functions) {
  const entries = functions.map(({ index, name }) =>
    Buffer.concat([encode.number(index), encode.text(name)]),
  );
  const subsection = encode.section({ id: FUNCTION_NAMES, content: encode.list(entries) });
  return { id: CUSTOM, content: Buffer.concat([encode.text('name'), subsection]) };
}
