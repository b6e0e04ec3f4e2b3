// `$regex`. CouchDB runs a Perl-style pattern over UTF-8 bytes, or after `(*UTF8)` over characters, and its classes are
// those of Latin-1. This spells a pattern so that RegExp does the same.
import { toLatin1, utf8 } from '../common/bytes.js';

interface Mode {
  flags: string;
  isUnicode: boolean;
}

const UPPER = 'A-Z\\xc0-\\xd6\\xd8-\\xde';
const LOWER = 'a-z\\xaa\\xb5\\xba\\xdf-\\xf6\\xf8-\\xff';
const WORD = `0-9_${UPPER}${LOWER}`;
const BOUNDARY = `(?:(?<=[${WORD}])(?![${WORD}])|(?<![${WORD}])(?=[${WORD}]))`;

const ESCAPES: Record<string, string> = {
  '\\A': '(?<![^])',
  '\\z': '(?![^])',
  '\\Z': '(?=\\n?(?![^]))',
  '\\N': '[^\\n]',
  '\\b': BOUNDARY,
  '\\B': `(?!${BOUNDARY})`,
};
/** What goes between brackets. */
const SETS: Record<string, string> = {
  '\\s': '\\t-\\r ',
  '\\h': '\\t \\xa0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000',
  '\\v': '\\n-\\r\\x85\\u2028\\u2029',
  '\\w': WORD,
  '\\a': '\\x07',
  '\\e': '\\x1b',
  '[:alpha:]': UPPER + LOWER,
  '[:alnum:]': `0-9${UPPER}${LOWER}`,
  '[:digit:]': '0-9',
  '[:xdigit:]': '0-9a-fA-F',
  '[:lower:]': LOWER,
  '[:upper:]': UPPER,
  '[:space:]': '\\t-\\r ',
  '[:blank:]': '\\t ',
  '[:punct:]': '!-/:-@\\[-`{-~\\xa0-\\xa9\\xab-\\xb4\\xb6-\\xb9\\xbb-\\xbf\\xd7\\xf7',
  '[:word:]': WORD,
};
/** The opposites of two of those. Each ends in a range that runs on to the last character. */
const OPEN_SETS: Record<string, string> = {
  '\\S': '\\x00-\\x08\\x0e-\\x1f!-',
  '\\W': '\\x00-/:-@\\[-^`{-\\xa9\\xab-\\xb4\\xb6-\\xb9\\xbb-\\xbf\\xd7\\xf7\\u0100-',
};
const ESCAPE = String.raw`\\[xpP]\{\w*\}|\\[pP]\w|\\[^]`;
const SET_PARTS = new RegExp(String.raw`\[:\^?\w+:\]|${ESCAPE}|\]`, 'g');
/** A quotation, an escape, a set, a count, a group in Python's spelling, or one character. */
const PIECES = new RegExp(
  String.raw`\\Q([^]*?)(?:\\E|$)|${ESCAPE}|\[(\^?)(\]?(?:\[:\^?\w+:\]|\\[^]|[^\]\\])*)\]|\{\d+,?\d*\}|\(\?P<|[^]`,
  'g',
);

/** One character for each byte. */
function toBytes(text: string): string {
  return text.replace(/[^\0-\x7f]+/g, (run) => toLatin1(utf8(run)));
}

/** With its `u` flag, RegExp takes a backslash before only a few characters. */
function literal(text: string): string {
  return text.replace(
    /[^\w\x80-\uffff]/g,
    (sign) => `\\x${sign.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

/** What goes between brackets for a class, or undefined if this is none. */
function setOf(piece: string, { isUnicode }: Mode): string | undefined {
  return piece in OPEN_SETS ? OPEN_SETS[piece] + (isUnicode ? '\\u{10ffff}' : '\\uffff') : SETS[piece];
}

function translateEscape(piece: string, { isUnicode }: Mode): string {
  const [, letter, name = ''] = /^\\([xpP])\{?(\w+)/.exec(piece) ?? [];
  if (isUnicode && letter === 'x') return `\\u{${name}}`;
  if (isUnicode && letter) return `\\${letter}{${/^(\w\w?|Any)$/.test(name) ? '' : 'Script='}${name}}`;
  // RegExp would take these for plain text, and match the wrong things without a word.
  if (letter || /^(\\[CEGHKLPQRUVXglopu]$|\[:)/.test(piece)) throw new SyntaxError(piece);
  return /^\\\w/.test(piece) && piece !== '\\_' ? piece : literal(piece.slice(-1));
}

function translate(pattern: string, mode: Mode): string {
  const { flags } = mode;
  return pattern.replace(PIECES, (piece, quoted?: string, negation?: string, set?: string) => {
    if (quoted !== undefined) return literal(quoted);
    if (set !== undefined) {
      // A hyphen beside a class is itself, and must not make a range with the end of that class's spelling.
      const plain = set.replace(/(\\[dDsSwWhv]|:\])-|\\[^]/g, (part, name?: string) =>
        name ? `${name}\\-` : part,
      );
      return `[${negation}${plain.replace(SET_PARTS, (part) => setOf(part, mode) ?? translateEscape(part, mode))}]`;
    }
    if (piece === '.') return flags.includes('s') ? '[^]' : '[^\\n]';
    if (piece === '^' && flags.includes('m')) return '(?:^|(?<=\\n)(?=[^]))';
    if (piece === '$') return flags.includes('m') ? '(?=\\n|$)' : '(?=\\n?$)';
    if (piece === '(?P<') return '(?<';
    if (piece === '#' && flags.includes('x')) throw new SyntaxError(piece);
    if (/^[\]{}]$/.test(piece)) return literal(piece);
    if (!piece.startsWith('\\') || piece === '\\')
      return flags.includes('x') && /[\t-\r ]/.test(piece) ? '' : piece;
    const members = setOf(piece, mode);
    return members ? `[${members}]` : (ESCAPES[piece] ?? translateEscape(piece, mode));
  });
}

/** @internal Gives undefined for a pattern that is malformed, or that RegExp has no way to spell. */
export function compileRegex(pattern: string): ((text: string) => boolean) | undefined {
  const [prefix = '', unicode, flags = ''] = /^(\(\*UTF8?\))?(?:\(\?([imsx]+)\))?/.exec(pattern) ?? [];
  const spell = unicode ? String : toBytes;
  try {
    const regex = new RegExp(
      translate(spell(pattern.slice(prefix.length)), { flags, isUnicode: unicode !== undefined }),
      (flags.includes('i') ? 'i' : '') + (unicode ? 'u' : ''),
    );
    return (text) => regex.test(spell(text));
  } catch {
    return undefined;
  }
}
