// Checks CORS by the rules that a browser applies.
import { SYNC_HEADERS, entriesOf } from '../arguments.js';
import { type Answer, type Deployment, type Finding, describe, fault, ok, warning } from './deployment.js';

export interface Page {
  origin: string;
  headers: string[];
  cookies: boolean;
}

/** An origin that no server can have meant to allow. */
const STRANGER = 'https://stranger.invalid';

/** Why a browser would keep this reply from the page, if it would. */
function refusalOf({ headers }: Answer, { origin, cookies }: Page): string | undefined {
  const allowed = headers.get('access-control-allow-origin');
  if (allowed === null) return 'has no Access-Control-Allow-Origin';
  if (allowed === '*' && cookies) return 'allows the origin *, which does not count for cookies';
  if (allowed !== '*' && allowed !== origin) return `allows the origin ${allowed.slice(0, 200)}`;
  if (cookies && headers.get('access-control-allow-credentials') !== 'true') return 'does not allow cookies';
  return undefined;
}

function preflightRefusalOf(answer: Answer, page: Page, method: string, names: string[]): string | undefined {
  if (answer.status >= 300) return `fails with ${describe(answer)}`;
  const allows = (header: string, name: string) => {
    const entries = entriesOf(answer.headers.get(`access-control-allow-${header}`));
    const isListed = entries.some((entry) => (header === 'headers' ? entry.toLowerCase() : entry) === name);
    return isListed || (entries.includes('*') && !page.cookies && name !== 'authorization');
  };
  const refused = names.find((name) => !allows('headers', name));
  return (
    refusalOf(answer, page) ??
    (method === 'PUT' && !allows('methods', method) ? 'does not allow that method' : undefined) ??
    (refused && `does not allow the header ${refused}`)
  );
}

export async function checkOrigin(deployment: Deployment, page: Page): Promise<Finding> {
  const { origin, cookies } = page;
  if (origin === new URL(deployment.url).origin)
    return ok(`${origin} is the server's own origin, and needs no CORS.`);
  const flags = [...(cookies ? ['--cookies'] : []), ...page.headers.flatMap((name) => ['--header', name])];
  const remedy = `${deployment.setup('--origin', origin, ...flags)}\nA gateway must pass OPTIONS on without asking for a login.`;
  const isDoubled = ({ headers }: Answer) => headers.get('access-control-allow-origin')?.includes(',');
  const doubled = fault(
    `A reply to ${origin} has Access-Control-Allow-Origin more than once, which browsers refuse.`,
    'Let either CouchDB or the gateway add the CORS headers, and not both.',
  );

  // A page may send `accept` without asking.
  const names = [...new Set([...SYNC_HEADERS, ...page.headers])]
    .filter((name) => name !== 'accept' && !(cookies && name === 'authorization'))
    .sort();
  for (const [method, path] of [
    ['GET', ''],
    ['POST', '_bulk_docs'],
    ['PUT', '_local/settee-doctor'],
  ] as const) {
    const headers = {
      origin,
      'access-control-request-method': method,
      'access-control-request-headers': names.join(','),
    };
    const answer = await deployment.ask(path, { method: 'OPTIONS', headers, isAnonymous: true });
    const refusal = preflightRefusalOf(answer, page, method, names);
    if (refusal)
      return isDoubled(answer)
        ? doubled
        : fault(`For ${origin}, the preflight of a ${method} ${refusal}.`, remedy);
  }
  for (const isAnonymous of [false, true]) {
    const answer = await deployment.ask('', { headers: { origin }, isAnonymous });
    const refusal = refusalOf(answer, page);
    if (!refusal) continue;
    if (isDoubled(answer)) return doubled;
    if (answer.status < 400) return fault(`For ${origin}, the reply to a GET ${refusal}.`, remedy);
    return fault(
      `For ${origin}, a reply with status ${answer.status} ${refusal}, so the app cannot tell that a login has run out.`,
      'Have the gateway add the CORS headers to errors too. In nginx, end each add_header with always.',
    );
  }
  return ok(`Pages of ${origin} may sync.`);
}

export async function checkStrangers(deployment: Deployment): Promise<Finding> {
  const answer = await deployment.ask('', { headers: { origin: STRANGER } });
  const [page, remedy] = [
    { origin: STRANGER, headers: [] },
    "List only your apps' origins in CouchDB's [cors] origins, or in the gateway.",
  ];
  if (!refusalOf(answer, { ...page, cookies: true }))
    return fault(
      "A page of any origin may send requests with a visitor's cookie, and read the replies.",
      remedy,
    );
  if (!refusalOf(answer, { ...page, cookies: false }))
    return warning('A page of any origin may reach the server.', remedy);
  return ok('Pages of other origins are kept out.');
}
