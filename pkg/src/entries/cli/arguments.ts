// The arguments that `setup` and `doctor` share.

/** CouchDB's rule, which also keeps its own databases out. */
const DATABASE_NAME = /^[a-z][a-z0-9_$()+/-]*$/;

/** What a page's requests need a server to allow. */
export const SYNC_METHODS = ['GET', 'PUT', 'POST'];
export const SYNC_HEADERS = ['accept', 'authorization', 'content-type'];

export function databaseNameIn(url: string): string {
  const name =
    new URL(url).pathname
      .split('/')
      .at(-1)
      ?.replace(/%2[4bf]/gi, decodeURIComponent) ?? '';
  if (DATABASE_NAME.test(name)) return name;
  throw new Error(
    "The URL must end in a database's name, as https://example.org/field does. " +
      'A name starts with a letter, and has only lower-case letters, digits and _$()+-/.',
  );
}

/** As a browser sends it. */
export function toOrigin(given: string): string {
  const url =
    /^[a-z][\w+.-]*:\/\/[\w.:[\]\u0080-\uffff-]+\/?$/i.test(given) && URL.canParse(given) && new URL(given);
  if (url) return `${url.protocol}//${url.host}`;
  throw new Error(
    'An origin is a scheme, a host and perhaps a port, such as https://app.example.org. It has no path and no wildcard.',
  );
}

export function toHeaderName(given: string): string {
  if (/^[\w-]+$/.test(given)) return given.toLowerCase();
  throw new Error('--header takes the name of a header, without a value.');
}

/** The entries of a header or a setting that is separated by commas. */
export function entriesOf(list: string | null | undefined): string[] {
  return (list ?? '')
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);
}

/** As a shell takes it, for a command that the user may copy. */
export function quoted(argument: string): string {
  return /^[\w%+,./:=@-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`;
}
