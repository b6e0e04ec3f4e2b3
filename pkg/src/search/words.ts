// Cuts text into words, and folds away their case and accents.
import { SetteeError } from '../common/errors.js';

/** Longer words are known by their beginning. */
const LONGEST_WORD = 64;
/** About so much text is one step of work. */
export const PART_LENGTH = 8192;
/** The segmenter copies its input for each segment, so it gets a long text in parts. */
const SEGMENTER_INPUT = 512;
/** The segmenter may cut half a word into this many pieces. */
const MAX_PIECES = 4;

/** A soft hyphen or a joiner does not end a word. */
const RUN = /[\p{L}\p{N}][\p{L}\p{N}\p{M}\p{Join_Control}\u00ad]*/gu;
const ASCII_RUN = /[a-z0-9]+/g;
const BREAK = /[\s\p{P}]/gu;
const NOT_ASCII = /[^\0-\x7f]/;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
/** Accents, Hebrew and Arabic vowel points, and what is invisible. Other marks, such as Indic vowels, are spelling. */
const IGNORED =
  /[\u0300-\u036f]|[\u0591-\u05c7]|[\u064b-\u065f]|\u0670|[\u1ab0-\u1aff]|[\u1dc0-\u1dff]|[\u20d0-\u20ff]|[\u00ad\u0640\p{Join_Control}\p{Variation_Selector}]/gu;
/** Letters that Unicode does not take apart. */
const PLAIN_LETTERS: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ø: 'o',
  đ: 'd',
  ð: 'd',
  þ: 'th',
  ħ: 'h',
  ı: 'i',
  ł: 'l',
  ς: 'σ',
};
const SPECIAL_LETTER = /[ßæœøđðþħıłς]/g;

/** Text in each script that the segmenter has a dictionary or a model for. */
const SAMPLE =
  '检查员在图书馆的屋顶发现了漏水 東京都の古いコンピューターを点検しました หลังคาโรงเรียนมีน้ำรั่วเมื่อวานนี้ ' +
  'ຫຼັງຄາໂຮງຮຽນມີນ້ຳຮົ່ວ ដំបូលសាលារៀនលេចទឹក ကျောင်းခေါင်မိုးရေယိုနေသည်';

let segmenter: Intl.Segmenter | undefined;
let fingerprint: string | undefined;

export function requireSegmenter(): void {
  if (typeof Intl.Segmenter === 'function') return;
  throw new SetteeError(
    'unsupported_platform',
    'Search needs Intl.Segmenter, which this environment lacks. Firefox has it from version 125.',
  );
}

/** What this platform makes of a sample. It loads the dictionaries, which is slow. */
export function segmenterFingerprint(): string {
  return (fingerprint ??= wordsOf(SAMPLE)
    .map(({ length }) => length)
    .join());
}

/** Whether it is of a script that the segmenter cuts. */
export const isUnspaced = (word: string): boolean => UNSPACED.test(word);

/** A long text in parts that end between words, each with its start, so that the page can run between them. */
export function partsOf(text: string): [part: string, start: number][] {
  const parts: [string, number][] = [];
  for (let start = 0, end; start < text.length; start = end) {
    BREAK.lastIndex = start + PART_LENGTH;
    end = (BREAK.lastIndex < text.length && BREAK.exec(text)?.index) || text.length;
    parts.push([text.slice(start, end), start]);
  }
  return parts;
}

function fold(word: string): string {
  if (!NOT_ASCII.test(word)) return word.toLowerCase().slice(0, LONGEST_WORD);
  return word
    .normalize('NFKD')
    .toLowerCase()
    .replace(IGNORED, '')
    .replace(SPECIAL_LETTER, (letter) => PLAIN_LETTERS[letter] as string)
    .normalize('NFC')
    .slice(0, LONGEST_WORD)
    .toWellFormed();
}

/** The words of a run of letters, as they are written. */
function piecesOf(run: string): string[] {
  if (!UNSPACED.test(run)) return [run];
  // The locale is fixed, so that the user's language does not change the index.
  segmenter ??= new Intl.Segmenter('en', { granularity: 'word' });
  const pieces: string[] = [];
  for (let start = 0; start < run.length;) {
    const part = run.slice(start, start + SEGMENTER_INPUT);
    const found = Array.from(segmenter.segment(part), ({ segment }) => segment);
    // The last ones may have been cut short.
    if (start + part.length < run.length) found.splice(Math.max(1, found.length - MAX_PIECES));
    for (const piece of found) start += piece.length;
    pieces.push(...found);
  }
  return pieces;
}

function eachWord(text: string, visit: (word: string, start: number, end: number) => void): void {
  for (const run of text.matchAll(RUN)) {
    let end = run.index;
    for (const piece of piecesOf(run[0])) {
      const word = fold(piece);
      end += piece.length;
      if (word) visit(word, end - piece.length, end);
    }
  }
}

/** The folded words of a text, in order. */
export function wordsOf(text: string): string[] {
  if (!NOT_ASCII.test(text)) {
    const runs = text.toLowerCase().match(ASCII_RUN) ?? [];
    return runs.map((run) => (run.length > LONGEST_WORD ? run.slice(0, LONGEST_WORD) : run));
  }
  const words: string[] = [];
  eachWord(text, (word) => words.push(word));
  return words;
}

/** One word of a query. Any of its `forms` will do, and none of them begins with another. */
export interface Term {
  forms: string[];
  isPrefix: boolean;
}

/**
 * Each different word of a query. Half a word is in no dictionary, so the segmenter may cut it up. A piece is
 * therefore also looked for together with those before it.
 */
export function termsOf(query: string, isPrefix: boolean): Term[] {
  const terms = new Map<string, Term>();
  for (const [run] of query.matchAll(RUN)) {
    const pieces = piecesOf(run).map(fold).filter(Boolean);
    for (const [last, word] of pieces.entries()) {
      const forms = [word];
      for (let first = last - 1; isPrefix && first >= 0 && last - first < MAX_PIECES; first--) {
        const joined = pieces.slice(first, last + 1).join('');
        if (!forms.some((form) => joined.startsWith(form))) forms.push(joined);
      }
      terms.set(forms.join('\n'), { forms, isPrefix });
    }
  }
  return [...terms.values()];
}

/** The start and the end of each word of the text that a term finds, in order. */
export function placesOf(text: string, terms: Term[]): [number, number][] {
  const places: [number, number][] = [];
  const isFound = (word: string) =>
    terms.some(({ forms, isPrefix }) =>
      forms.some((form) => (isPrefix ? word.startsWith(form) : word === form)),
    );
  if (NOT_ASCII.test(text)) {
    eachWord(text, (word, start, end) => isFound(word) && places.push([start, end]));
    return places;
  }
  // Folding moves nothing here, so only the words where a form occurs need a look.
  const lower = text.toLowerCase();
  const isLetterAt = (place: number) => {
    const code = lower.charCodeAt(place);
    return (code >= 97 && code <= 122) || (code >= 48 && code <= 57);
  };
  const ends = new Map<number, number>();
  for (const { forms } of terms)
    for (const form of forms) {
      for (let start = lower.indexOf(form), end; start >= 0; start = lower.indexOf(form, end)) {
        for (end = start + 1; isLetterAt(end);) end++;
        if (isLetterAt(start - 1)) continue;
        if (isFound(lower.slice(start, Math.min(end, start + LONGEST_WORD)))) ends.set(start, end);
      }
    }
  return [...ends].sort(([left], [right]) => left - right);
}
