// Spells the same code with the same bytes in every function, so that gzip finds more matches.
//
// Locals are numbered after the parameters, so unused ones are added to start them all from the same index. The
// alignment of a load or a store is only a hint, so all get the one that promises nothing.
import { Reader, encode } from './encoding.js';

/** The first index for locals of type i32, and of type i64. */
const STARTS = new Map([
  [0x7f, 8],
  [0x7e, 32],
]);
const [LOCAL_GET, LOCAL_TEE, FIRST_LOAD, LAST_STORE] = [0x20, 0x22, 0x28, 0x3e];

export function makeUniform({ functions }) {
  for (const entry of functions) entry.body = uniformBody(entry);
}

function uniformBody({ parameters, body }) {
  const reader = new Reader(body);
  // The new index of each parameter and local.
  const indexes = Array.from({ length: parameters }, (_, index) => index);
  let next = parameters;
  const declarations = reader.list(() => {
    const [count, type] = [reader.number(), reader.byte()];
    const unused = Math.max(0, (STARTS.get(type) ?? 0) - next);
    next += unused;
    for (let local = 0; local < count; local++) indexes.push(next++);
    return Buffer.from([...encode.number(unused + count), type]);
  });
  const parts = [encode.list(declarations)];
  let copied = reader.position;
  while (!reader.isDone) {
    const opcode = reader.byte();
    if (opcode >= LOCAL_GET && opcode <= LOCAL_TEE) {
      parts.push(body.subarray(copied, reader.position), encode.number(indexes[reader.number()]));
      copied = reader.position;
    } else {
      if (opcode >= FIRST_LOAD && opcode <= LAST_STORE) body[reader.position] = 0;
      skipOperands(opcode, reader);
    }
  }
  return Buffer.concat([...parts, body.subarray(copied)]);
}

/** Ranges of opcodes, with how many LEB128 numbers follow each. */
const OPERANDS = [
  [0x00, 0x01, 0], // unreachable, nop
  [0x02, 0x04, 1], // block, loop, if
  [0x05, 0x05, 0], // else
  [0x0b, 0x0b, 0], // end
  [0x0c, 0x0d, 1], // br, br_if
  [0x0f, 0x0f, 0], // return
  [0x10, 0x10, 1], // call
  [0x11, 0x11, 2], // call_indirect
  [0x1a, 0x1b, 0], // drop, select
  [0x23, 0x26, 1], // globals and tables
  [0x28, 0x3e, 2], // loads and stores
  [0x3f, 0x42, 1], // memory.size, memory.grow, integer constants
  [0x45, 0xc4, 0], // arithmetic
  [0xd0, 0xd0, 1], // ref.null
  [0xd1, 0xd1, 0], // ref.is_null
];
const [BR_TABLE, TYPED_SELECT, F32_CONST, F64_CONST, PREFIX] = [0x0e, 0x1c, 0x43, 0x44, 0xfc];
/** The same for the opcodes after `PREFIX`: saturating conversions, then whole ranges of memories and tables. */
const PREFIXED_OPERANDS = [0, 0, 0, 0, 0, 0, 0, 0, 2, 1, 2, 1, 2, 1, 2, 1, 1, 1];

function skipOperands(opcode, reader) {
  if (opcode === F32_CONST || opcode === F64_CONST) return void reader.take(opcode === F32_CONST ? 4 : 8);
  const count = operandCount(opcode, reader);
  if (count === undefined) throw new Error(`The build does not know the opcode 0x${opcode.toString(16)}.`);
  for (let operand = 0; operand < count; operand++) reader.number();
}

function operandCount(opcode, reader) {
  if (opcode === BR_TABLE) return reader.number() + 1;
  if (opcode === TYPED_SELECT) return reader.number();
  if (opcode === PREFIX) return PREFIXED_OPERANDS[reader.number()];
  return OPERANDS.find(([first, last]) => first <= opcode && opcode <= last)?.[2];
}
