// Plans the database, its validator and its members.
import { type Fields, isObject } from '../../../common/json.js';
import { isSameData } from '../../../common/same-data.js';
import { type ValidatorOptions, validator } from '../../validator.js';
import { recognise } from '../installed-validator.js';
import type { AdminServer, Plan } from './server.js';

export interface Members {
  names: string[];
  roles: string[];
}

const DESIGN = '_design/settee';

const list = (names: string[]) => names.map((name) => JSON.stringify(name)).join(', ');
const textsIn = (value: unknown) =>
  Array.isArray(value) ? value.filter((entry) => typeof entry === 'string') : [];

function membersIn({ members }: Fields): Members {
  return isObject(members)
    ? { names: textsIn(members.names), roles: textsIn(members.roles) }
    : { names: [], roles: [] };
}

/** CouchDB takes a database without members for a public one. */
const isPublic = ({ names, roles }: Members) => names.length + roles.length === 0;

/** It reads the members again, so that it keeps those who were added since the plan was made. */
async function addMembers(server: AdminServer, added: Members): Promise<void> {
  const security = (await server.read('_security')) ?? {};
  const { names, roles } = membersIn(security);
  const members = {
    names: [...new Set([...names, ...added.names])],
    roles: [...new Set([...roles, ...added.roles])],
  };
  await server.put('_security', {
    ...security,
    members: { ...(security.members as Fields | undefined), ...members },
  });
}

export function planCreation(server: AdminServer, name: string): Plan {
  const apply = async () => {
    await server.put('');
    // A server may be configured to open each new database to everyone.
    if (isPublic(membersIn((await server.read('_security')) ?? {})))
      await addMembers(server, { names: [], roles: ['_admin'] });
  };
  return { steps: [{ description: `Create the database ${name}, for admins only.`, apply }], notes: [] };
}

function describeRules(before: object, after: object): string {
  const earlier = new Map(Object.entries(before));
  const changes = Object.entries(after).flatMap(([rule, value]) => {
    const isUnset = !earlier.has(rule) && (value === '' || (value === false && rule !== 'dense'));
    if (isUnset || isSameData(earlier.get(rule), value)) return [];
    return `${rule} = ${JSON.stringify(value)}${earlier.has(rule) ? ` (was ${JSON.stringify(earlier.get(rule))})` : ''}`;
  });
  return changes.length > 0 ? `: ${changes.join(', ')}.` : '.';
}

async function hasOtherValidator(server: AdminServer): Promise<boolean> {
  const { rows } = (await server.read('_design_docs?include_docs=true')) ?? {};
  return (
    Array.isArray(rows) &&
    rows.some(
      ({ id, doc }: Fields) => id !== DESIGN && isObject(doc) && doc.validate_doc_update !== undefined,
    )
  );
}

/** The rules that it has stay, but for those that are `asked` for. Falling back to the defaults could loosen them. */
export async function planValidator(
  server: AdminServer,
  exists: boolean,
  asked: ValidatorOptions,
  mayReplace: boolean,
): Promise<Plan> {
  const design = exists ? await server.read(DESIGN) : undefined;
  const installed = recognise(design);
  if (installed.state === 'unknown' && !mayReplace) {
    throw new Error(
      `The validator in ${DESIGN} was edited, or comes from a later version of Settee, and replacing it could drop some of its rules. ` +
        'Keep it with --no-validator, or replace it with --replace-validator.',
    );
  }
  const kept = installed.state === 'missing' ? {} : installed.rules;
  // A validator of the app's own has seen every value so far, and could not in a dense pack.
  const staysPlain =
    installed.state === 'outdated' &&
    (asked.dense ?? kept.dense) === undefined &&
    (await hasOtherValidator(server));
  const changed = staysPlain ? { ...asked, dense: false } : asked;
  const wanted = validator({ ...kept, ...changed });
  if (wanted.validate_doc_update === design?.validate_doc_update) return { steps: [], notes: [] };
  const lead = {
    missing: 'Install the validator',
    current: "Change the validator's rules",
    outdated: 'Update the validator, and keep its rules',
    unknown: 'Replace the validator',
  }[installed.state];
  const { rules = {} } = recognise(wanted) as { rules?: object };
  const description = lead + describeRules(kept, rules);
  const note =
    'The database has a validator of its own, which cannot see the values in a dense pack. If it need not, allow them with --dense.';
  return {
    steps: [{ description, apply: () => server.put(DESIGN, { ...design, ...wanted }) }],
    notes: staysPlain ? [note] : [],
  };
}

async function unknownUsers(server: AdminServer, names: string[]): Promise<string[]> {
  const unknown = [];
  for (const name of names) {
    // Only a server's admin may look.
    const user = await server
      .read(`../_users/org.couchdb.user:${encodeURIComponent(name)}`)
      .catch(() => ({}));
    if (!user) unknown.push(name);
  }
  return unknown;
}

/** It only ever adds those that are `asked` for. */
export async function planMembers(
  server: AdminServer,
  exists: boolean,
  asked: Members,
  isServerAdmin: boolean,
): Promise<Plan> {
  const current = exists
    ? membersIn((await server.read('_security')) ?? {})
    : { names: [], roles: ['_admin'] };
  const added = {
    names: [...new Set(asked.names)].filter((name) => !current.names.includes(name)),
    roles: [...new Set(asked.roles)].filter((role) => !current.roles.includes(role)),
  };
  if (isPublic(added)) {
    const isClosed = current.names.length === 0 && current.roles.every((role) => role === '_admin');
    const fault = isPublic(current)
      ? 'Anyone can read this database, even without a login.'
      : 'Only admins can use this database.';
    return { steps: [], notes: isClosed ? [`${fault} Name its members with --member or --role.`] : [] };
  }
  const who = [
    added.names.length > 0 && `the user${added.names.length > 1 ? 's' : ''} ${list(added.names)}`,
    added.roles.length > 0 &&
      `everyone with the role ${added.roles.map((role) => list([role])).join(' or ')}`,
  ];
  const closing = isPublic(current) ? ' That closes it to all others, who can read it today.' : '';
  const description = `Let ${who.filter(Boolean).join(', and ')} read and write the database.${closing}`;
  const strangers = isServerAdmin ? await unknownUsers(server, added.names) : [];
  return {
    steps: [{ description, apply: () => addMembers(server, added) }],
    notes: strangers.map(
      (name) =>
        `The server has no user ${list([name])}. Create one in _users, unless users log in with tokens.`,
    ),
  };
}
