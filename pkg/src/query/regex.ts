// `$regex`. CouchDB runs a Perl-style pattern over UTF-8 bytes; this spells one so that RegExp does the same.

const ESCAPES: Record<string, string> = {
  A: '(?<![^])',
  z: '(?![^])',
  Z: '(?=\\n?(?![^]))',
  S: '[^\\t-\\r ]',
  N: '[^\\n]',
};
/** What goes between brackets. */
const SETS: Record<string, string> = {
  '\\s': '\\t-\\r ',
  '\\h': '\\t \\xa0',
  '\\a': '\\x07',
  '\\e': '\\x1b',
  '[:alpha:]': 'a-zA-Z',
  '[:alnum:]': 'a-zA-Z0-9',
  '[:digit:]': '0-9',
  '[:xdigit:]': '0-9a-fA-F',
  '[:lower:]': 'a-z',
  '[:upper:]': 'A-Z',
  '[:space:]': '\\t-\\r ',
  '[:blank:]': '\\t ',
  '[:punct:]': '!-/:-@\\[-`{-~',
  '[:word:]': '\\w',
};
/** A quotation, an escape, a set, a group in Python's spelling, or one character. */
const PIECES = /\\Q([^]*?)(?:\\E|$)|\\x\{|\\[^]|\[(\^?)(\]?(?:\[:\^?\w+:\]|\\[^]|[^\]\\])*)\]|\(\?P<|[^]/g;

/** One character for each byte. */
function toBytes(text: string): string {
  return text.replace(/[^\0-\x7f]+/g, (run) =>
    Array.from(new TextEncoder().encode(run), (byte) => String.fromCharCode(byte)).join(''),
  );
}

/** RegExp would take these for plain text, and match the wrong things without a word. */
function checked(piece: string): string {
  if (/^(\\[CEGHKLPQRUVXglopu]|\\x\{|\[:.*)$/.test(piece)) throw new SyntaxError(piece);
  return piece;
}

function translate(pattern: string, flags: string): string {
  return pattern.replace(PIECES, (piece, quoted?: string, negation?: string, set?: string) => {
    if (quoted !== undefined) return quoted.replace(/[^\w]/g, '\\$&');
    if (set !== undefined)
      return `[${negation}${set.replace(/\[:\^?\w+:\]|\\x\{|\\[^]|\]/g, (part) => SETS[part] ?? (part === ']' ? '\\]' : checked(part)))}]`;
    if (piece === '.') return flags.includes('s') ? '[^]' : '[^\\n]';
    if (piece === '^' && flags.includes('m')) return '(?:^|(?<=\\n)(?=[^]))';
    if (piece === '$') return flags.includes('m') ? '(?=\\n|$)' : '(?=\\n?$)';
    if (piece === '(?P<') return '(?<';
    if (piece === '#' && flags.includes('x')) throw new SyntaxError(piece);
    if (piece.length === 1) return flags.includes('x') && /[\t-\r ]/.test(piece) ? '' : piece;
    return SETS[piece] ? `[${SETS[piece]}]` : (ESCAPES[piece.charAt(1)] ?? checked(piece));
  });
}

/** @internal Gives undefined for a pattern that is malformed, or that RegExp has no way to spell. */
export function compileRegex(pattern: string): ((text: string) => boolean) | undefined {
  const [prefix = '', flags = ''] = /^\(\?([imsx]+)\)/.exec(pattern) ?? [];
  try {
    const regex = new RegExp(
      translate(toBytes(pattern.slice(prefix.length)), flags),
      flags.includes('i') ? 'i' : '',
    );
    return (text) => regex.test(toBytes(text));
  } catch {
    return undefined;
  }
}
