// Turns each panic into a bare trap. WebAssembly has nowhere to print a panic's message, so it is never seen, but
// stable Rust has no setting that leaves it out. The checks that lead to a panic all stay.

/** The functions of the standard library that only word a panic, and never return. */
const PANICS = [
  /^(core|std)::panicking::(panic|panic_(fmt|display|bounds_check|nounwind\w*|const::\w+)|(assert_failed|begin_panic)\w*)$/,
  /^core::.*::(panic_already_\w+|do_panic::runtime|(slice_index|slice_error|len_mismatch)_fail\w*|(unwrap|expect)_failed)$/,
  /^alloc::.*::(capacity_overflow|handle_error|handle_alloc_error)$/,
];
/** No locals, `unreachable`, `end`. */
const TRAP = Buffer.from([0x00, 0x00, 0x0b]);
/** The address and the length of a file's name, a line and a column. */
const LOCATION_BYTES = 16;

export function silencePanics(binary) {
  for (const entry of binary.functions) {
    const path = entry.name.replace(/\[\w+\]|::h\w{16}$|::<.*>$/g, '');
    if (PANICS.some((pattern) => pattern.test(path))) entry.body = TRAP;
  }
  for (const bytes of binary.data.flatMap((segment) => locationsIn(segment, binary.data))) bytes.fill(0);
}

/** The bytes of the `Location`s that panics would report, and those of their files' names. */
function locationsIn({ address, bytes }, data) {
  const found = [];
  for (let at = -address & 3; at + LOCATION_BYTES <= bytes.length; at += 4) {
    // The compiler ends the name with a zero byte, which its length leaves out.
    const file = bytesAt(data, bytes.readUInt32LE(at), bytes.readUInt32LE(at + 4) + 1);
    if (file?.subarray(-4).toString() === '.rs\0' && /^[ -~]+\0$/.test(file.toString()))
      found.push(bytes.subarray(at, at + LOCATION_BYTES), file);
  }
  return found;
}

function bytesAt(data, start, length) {
  const segment = data.find(
    ({ address, bytes }) => address <= start && start + length <= address + bytes.length,
  );
  return segment?.bytes.subarray(start - segment.address, start - segment.address + length);
}
