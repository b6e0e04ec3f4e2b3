// Tells from its text whether a function can depend on anything but its arguments. Only a wrong yes does harm, so
// whatever this does not understand counts as no.

const TOKENS =
  /\/\/.*|\/\*[^]*?\*\/|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|\d[\w.]*|[\p{ID_Continue}$]+|=>|\.\.\.|\S/gu;
const NAME = /^[\p{ID_Start}$_]/u;
const words = (list: string) => new Set(list.split(' '));
const KEYWORDS = words(
  'break case const continue default delete else false for function if in let new null of return switch throw true ' +
    'typeof var void while',
);
/** Not `Date` or `Intl`, which follow the device's settings. */
const CONSTANTS = words(
  'Array Boolean Error Infinity JSON Map Math NaN Number Object Set String isFinite isNaN parseFloat parseInt undefined',
);
const UNSTEADY_MEMBER = /^random$|locale/i;
const [OPENERS, CLOSERS] = [words('( [ {'), words(') ] }')];

/** What is declared between a pair of brackets. */
interface Scope {
  names: string[];
  /** The parameters of a callback, or the variables of a loop. They hold to the end of its body. */
  passing: string[];
  isLoopHead?: boolean;
}

function isName(token = ''): boolean {
  return NAME.test(token) && !KEYWORDS.has(token);
}

/** The names that a parameter list or a declaration binds, and where it ends. Undefined if it holds an expression. */
function readPattern(tokens: string[], start: number): { names: string[]; end: number } | undefined {
  const names: string[] = [];
  for (let end = start, depth = 0; end < tokens.length;) {
    const token = tokens[end++] as string;
    const isComputedKey = token === ']' && tokens[end] === ':';
    if (isComputedKey || !(isName(token) || /^([()[\]{},:]|\.\.\.)$/.test(token))) break;
    if (isName(token) && tokens[end] !== ':') names.push(token);
    if ((depth += Number(OPENERS.has(token)) - Number(CLOSERS.has(token))) === 0) return { names, end };
  }
  return undefined;
}

/** The parameters of an arrow or an anonymous function that starts here, and where its body does. */
function readHead(tokens: string[], start: number): ReturnType<typeof readPattern> {
  if (tokens[start] === 'function')
    return tokens[start + 1] === '(' ? readPattern(tokens, start + 1) : undefined;
  const pattern = readPattern(tokens, start);
  return pattern && tokens[pattern.end] === '=>' ? pattern : undefined;
}

/** @internal */
export function isSelfContained(code: unknown): boolean {
  const tokens = (String(code).match(TOKENS) ?? []).filter((token) => !/^\/[/*]/.test(token));
  const head = readHead(tokens, 0) ?? readPattern(tokens, tokens.indexOf('('));
  if (!head) return false;
  const scopes: Scope[] = [{ names: head.names, passing: [] }];
  for (let position = head.end; position < tokens.length; position++) {
    const [before = '', token = '', after] = tokens.slice(position - 1, position + 2);
    const scope = scopes.at(-1) as Scope;
    const callback = before === '(' && readHead(tokens, position);
    const declaration =
      before !== '.' && /^(const|let|var)$/.test(token) && readPattern(tokens, position + 1);
    if (callback) {
      [scope.passing, position] = [callback.names, callback.end - 1];
    } else if (declaration) {
      scope.names.push(...declaration.names);
      position = declaration.end - 1;
    } else if (OPENERS.has(token)) {
      scopes.push({ names: [], passing: [], isLoopHead: before === 'for' });
    } else if (CLOSERS.has(token)) {
      const outer = scopes.at(-2);
      if (!outer) return false;
      // Without braces or a semicolon, a loop's body ends where a name or a keyword follows a bracket.
      const endsBody = token === '}' || NAME.test(after ?? '');
      if (scope.isLoopHead || endsBody) outer.passing = scope.isLoopHead ? scope.names : [];
      scopes.pop();
    } else if (token === ',' || token === ';') {
      scope.passing = [];
    } else if (before === '.') {
      if (UNSTEADY_MEMBER.test(token)) return false;
    } else if (isName(token)) {
      const isKey = after === ':' && (before === '{' || before === ',');
      const isBound = scopes.some(({ names, passing }) => names.includes(token) || passing.includes(token));
      if (!isKey && !isBound && !CONSTANTS.has(token)) return false;
    } else if (/^[`\\#]$/.test(token) || (token === '/' && !isName(before) && !/^[\d\]]/.test(before))) {
      // A template or a regular expression has a grammar of its own.
      return false;
    }
  }
  return true;
}
