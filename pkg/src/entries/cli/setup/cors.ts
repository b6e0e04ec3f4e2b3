// Plans CouchDB's CORS settings. They hold for every database of a server, and each node of a cluster has its own.
import { SYNC_HEADERS, SYNC_METHODS, entriesOf } from '../arguments.js';
import type { AdminServer, Plan } from './server.js';

export interface CorsRequest {
  origins: string[];
  headers: string[];
  cookies: boolean;
}

type Config = Partial<Record<string, Partial<Record<string, string>>>>;

interface Setting {
  section: string;
  key: string;
  value: string;
  /** Follows the setting in the plan. */
  remark?: string;
}

/** What CouchDB allows while `headers` is not set, and other apps may rely on. */
const DEFAULT_HEADERS = entriesOf(
  'accept, accept-language, authorization, content-length, content-range, content-type, destination, expires, if-match, ' +
    'last-modified, origin, pragma, x-couch-full-commit, x-couch-id, x-couch-persist',
);

/** Undefined if it has them all. */
function extended(entries: string[], needed: string[]): string | undefined {
  const present = new Set(entries.map((entry) => entry.toLowerCase()));
  const lacking = [...new Set(needed)].filter((entry) => !present.has(entry.toLowerCase()));
  return lacking.length > 0 ? [...entries, ...lacking].join(', ') : undefined;
}

function settingsFor(
  config: Config,
  asked: CorsRequest,
  switchSection: string,
  notes: Set<string>,
): Setting[] {
  const { cors = {} } = config;
  const isOn = (config[switchSection]?.enable_cors ?? config.httpd?.enable_cors) === 'true';
  const hosts = Object.keys(config).filter((section) => section.startsWith('cors:'));
  if (hosts.length > 0 && !isOn)
    throw new Error(
      `Turning CORS on would also turn on the section [${hosts[0]}] of the server's configuration. Remove that, or set enable_cors yourself.`,
    );
  for (const section of hosts)
    notes.add(
      `Requests to the host of the section [${section}] follow that section, which is left as it is.`,
    );

  // Origins that were listed while CORS was off have had no access, and must not gain it.
  const [listed, origins] = [entriesOf(cors.origins), isOn ? entriesOf(cors.origins) : []];
  const isOpenToAll = origins.includes('*');
  if (isOpenToAll && asked.cookies && cors.credentials !== 'true')
    throw new Error(
      "The server allows every origin, so --cookies would let any site act as your users. Replace the * in [cors] origins with your apps' origins first.",
    );
  if (isOpenToAll)
    notes.add(
      "The server allows pages of every origin. To narrow that, replace the * in [cors] origins with your apps' origins.",
    );

  const settings: Setting[] = [];
  const set = (key: string, value: string | undefined, remark?: string, section = 'cors') => {
    if (value !== undefined && value !== config[section]?.[key])
      settings.push({ section, key, value, remark });
  };
  const dropped = listed.filter((origin) => !origins.includes(origin) && !asked.origins.includes(origin));
  const dropping =
    dropped.length > 0
      ? `That drops ${dropped.join(', ')}, which had no effect while CORS was off.`
      : undefined;
  if (!isOpenToAll) set('origins', extended(origins, asked.origins), dropping);
  if (cors.methods !== undefined) set('methods', extended(entriesOf(cors.methods), SYNC_METHODS));
  const headers = cors.headers === undefined ? DEFAULT_HEADERS : entriesOf(cors.headers);
  set('headers', extended(headers, [...SYNC_HEADERS, ...asked.headers]));
  const others = origins.filter((origin) => !asked.origins.includes(origin));
  if (asked.cookies)
    set(
      'credentials',
      'true',
      others.length > 0 ? `Pages of ${others.join(', ')} may then send cookies too.` : undefined,
    );
  if (cors.max_age === undefined) set('max_age', '7200');
  // Last, so that it turns on nothing but what is set above.
  if (!isOn) set('enable_cors', 'true', undefined, switchSection);
  return settings;
}

export async function planCors(server: AdminServer, asked: CorsRequest): Promise<Plan> {
  const unreadable = (what: string) => (): never => {
    throw new Error(
      `Could not read ${what}, so CORS cannot be set. Every node must be up, and a gateway must pass /_membership and /_node. Otherwise leave out --origin.`,
    );
  };
  const read = async (path: string, what: string) =>
    (await server.read(path).catch(unreadable(what))) ?? unreadable(what)();
  const { cluster_nodes: nodes } = await read('../_membership', "the server's list of nodes");
  if (!Array.isArray(nodes) || nodes.length === 0) return unreadable("the server's list of nodes")();
  const { version } = (await server.read('../')) ?? {};
  // CouchDB 3.2 moved the switch.
  const switchSection = /^(2\.|3\.[01]\.)/.test(String(version)) ? 'httpd' : 'chttpd';

  const [plan, notes] = [new Map<string, { setting: Setting; nodes: string[] }>(), new Set<string>()];
  const pathOf = (node: string) => `../_node/${encodeURIComponent(node)}/_config`;
  for (const node of nodes.map(String)) {
    const config = (await read(pathOf(node), `the configuration of ${node}`)) as Config;
    for (const setting of settingsFor(config, asked, switchSection, notes)) {
      const key = JSON.stringify(setting);
      plan.set(key, { setting, nodes: [...(plan.get(key)?.nodes ?? []), node] });
    }
  }
  const isSwitch = ({ setting }: { setting: Setting }) => Number(setting.key === 'enable_cors');
  const steps = [...plan.values()]
    .sort((left, right) => isSwitch(left) - isSwitch(right))
    .map(({ setting: { section, key, value, remark }, nodes: where }) => ({
      description: `Set [${section}] ${key} = ${value}, for the whole server${nodes.length > 1 ? `, on ${where.join(', ')}` : ''}.${remark ? ` ${remark}` : ''}`,
      apply: () => Promise.all(where.map((node) => server.put(`${pathOf(node)}/${section}/${key}`, value))),
    }));
  return { steps, notes: [...notes] };
}
