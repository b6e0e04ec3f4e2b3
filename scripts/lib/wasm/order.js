// Puts functions that are alike side by side. gzip sees only the last 32 kB, and codes nearer matches in fewer bits.

/** Functions are compared by the sequences of this many bytes that they share. */
const SEQUENCE_BYTES = 5;
/** A sequence that more functions have than this is always near, and says nothing. */
const MAX_HOLDERS = 1000;
/** What lies this far back counts for about a third. */
const REACH_BYTES = 30_000;

/** Starts each function's name with its place, for wasm-opt to sort by. */
export function rankByLikeness({ functions }) {
  const sequences = sequencesOf(functions);
  // How much of each function has been seen lately.
  const scores = new Float64Array(functions.length);
  const waiting = new Set(functions.keys());
  for (let next = 0, position = 0; next !== undefined;) {
    const placed = functions[next];
    placed.name = `${String(functions.length - waiting.size).padStart(6, '0')} ${placed.name}`;
    waiting.delete(next);
    position += placed.body.length;
    const fading = Math.exp(-placed.body.length / REACH_BYTES);
    for (const index of waiting) scores[index] *= fading;
    for (const sequence of sequences[next].filter(({ holders }) => holders.length <= MAX_HOLDERS)) {
      const renewed = 1 - Math.exp((sequence.lastSeen - position) / REACH_BYTES);
      const weight = renewed / Math.sqrt(sequence.holders.length);
      for (const index of sequence.holders) scores[index] += weight;
      sequence.lastSeen = position;
    }
    next = highest(waiting, (index) => scores[index] / (sequences[index].length + SEQUENCE_BYTES));
  }
}

/** For each function, its distinct sequences. Functions that share a sequence share its object. */
function sequencesOf(functions) {
  const known = new Map();
  return functions.map(({ body }, index) => {
    const own = [];
    for (let at = 0; at + SEQUENCE_BYTES <= body.length; at++) {
      const key = body.readUIntLE(at, SEQUENCE_BYTES);
      if (!known.has(key)) known.set(key, { holders: [], lastSeen: -Infinity });
      const sequence = known.get(key);
      if (sequence.holders.at(-1) === index) continue;
      sequence.holders.push(index);
      own.push(sequence);
    }
    return own;
  });
}

function highest(candidates, score) {
  let [best, bestScore] = [undefined, -Infinity];
  for (const candidate of candidates)
    if (score(candidate) > bestScore) [best, bestScore] = [candidate, score(candidate)];
  return best;
}
