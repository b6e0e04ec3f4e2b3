// Notes and queries whose words follow Zipf's law, the same on every run.
const VOCABULARY = 60_000;
const ONSETS = 't s r n l d c m p b h f g w v st pr ch tr k j sh z qu'.split(' ');
const VOWELS = 'e a o i u ea ou y'.split(' ');
const CODAS = ['', '', '', 'n', 'r', 's', 't', 'l', 'ng', 'd'];

function chance(seed) {
  let state = seed;
  return () => {
    let mixed = (state = (state + 0x9e3779b9) | 0);
    mixed = Math.imul(mixed ^ (mixed >>> 16), 0x7feb352d);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** Commonest first. Common words are short, and some letters begin more words than others. */
function vocabulary() {
  const [next, words] = [chance(1), new Set()];
  const pick = (parts) => parts[Math.floor(next() ** 1.5 * parts.length)];
  while (words.size < VOCABULARY) {
    const syllables = words.size < 100 ? 1 : words.size < 3000 ? 2 : 2 + Math.floor(next() * 2);
    words.add(Array.from({ length: syllables }, () => pick(ONSETS) + pick(VOWELS) + pick(CODAS)).join(''));
  }
  return [...words];
}

let known;
const wordAt = (rank) => (known ??= vocabulary())[rank];
/** The chance of each rank is in inverse proportion to it. */
const anyWord = (next) => wordAt(Math.floor(VOCABULARY ** next()) - 1);

export function noteAt(index) {
  const next = chance(Math.imul(index + 1, 0x2545f491));
  const sentence = () =>
    Array.from({ length: 4 + Math.floor(next() * 9) }, () => anyWord(next))
      .join(' ')
      .replace(/^./, (letter) => letter.toUpperCase());
  const _id = Array.from({ length: 4 }, () => Math.floor(next() * 2 ** 32).toString(16)).join('');
  return {
    _id,
    title: sentence(),
    body: `${Array.from({ length: 2 + Math.floor(next() * 15) }, sentence).join('. ')}.`,
  };
}

const QUERIES = 40;
const several = (make) => Array.from({ length: QUERIES }, (_, run) => make(run));

/** By kind. */
export function queries() {
  const next = chance(2);
  /** What is in the box after each key, while two words of a note's title are typed. */
  const keystrokes = (run) => {
    const text = noteAt(run).title.toLowerCase().split(' ').slice(0, 2).join(' ');
    return Array.from(text, (_, last) => text.slice(0, last + 1)).filter((typed) => !typed.endsWith(' '));
  };
  return {
    typing: several(keystrokes).slice(0, 10).flat(),
    common: several((run) => wordAt(run)),
    prefix: several((run) => wordAt(100 + run * 7).slice(0, 2)),
    two: several(() => `${anyWord(next)} ${anyWord(next)}`),
    middling: several((run) => wordAt(500 + run * 13)),
    rare: several((run) => wordAt(20_000 + run * 501)),
  };
}
