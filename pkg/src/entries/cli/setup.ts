import { type Fields, isObject } from '../../common/json.js';
import type { ValidatorOptions } from '../validator.js';
import { databaseNameIn, quoted, toHeaderName, toOrigin } from './arguments.js';
import { defineCommand } from './command.js';
import { LOGIN_HELP, serverFrom } from './credentials.js';
import { print, withProgress } from './output.js';
import { type CorsRequest, planCors } from './setup/cors.js';
import { type Members, planCreation, planMembers, planValidator } from './setup/database.js';
import { AdminServer, type Plan, type Step } from './setup/server.js';

interface Request {
  name: string;
  members: Members;
  cors: CorsRequest;
  /** Undefined leaves the validator alone. */
  rules: ValidatorOptions | undefined;
  mayReplaceValidator: boolean;
}

const namesIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** It fails before any step if the login could not take them all. */
async function makePlan(
  server: AdminServer,
  { name, members, cors, rules, mayReplaceValidator }: Request,
): Promise<Plan> {
  const { userCtx } = (await server.read('../_session')) ?? {};
  if (!isObject(userCtx))
    throw new Error('This is no CouchDB, or a gateway does not pass /_session beside the database.');
  const isServerAdmin = namesIn(userCtx.roles).includes('_admin');
  const needAdmin = (task: string) => {
    if (!isServerAdmin) throw new Error(`Only an admin of the server can ${task}. ${LOGIN_HELP}`);
  };
  if (typeof userCtx.name !== 'string') needAdmin('set up a database');
  const security = await server.read('_security');
  const admins = Object(security?.admins) as Fields;
  const isAdminHere =
    namesIn(admins.names).includes(userCtx.name) ||
    namesIn(userCtx.roles).some((role) => namesIn(admins.roles).includes(role));
  const exists = security !== undefined;
  if (!isAdminHere)
    needAdmin(exists ? 'change this database, unless it has admins of its own' : 'create a database');
  if (cors.origins.length > 0) needAdmin('change CORS');

  // The validator comes before the members, so that nobody can write unchecked in between.
  const parts = [
    exists ? undefined : planCreation(server, name),
    rules && (await planValidator(server, exists, rules, mayReplaceValidator)),
    await planMembers(server, exists, members, isServerAdmin),
    cors.origins.length > 0 ? await planCors(server, cors) : undefined,
  ];
  return {
    steps: parts.flatMap((part) => part?.steps ?? []),
    notes: parts.flatMap((part) => part?.notes ?? []),
  };
}

async function applySteps(steps: Step[]): Promise<void> {
  await withProgress('Setting up', async (report) => {
    for (const [index, step] of steps.entries()) {
      report(`Step ${index + 1} of ${steps.length}`);
      await step.apply().catch((error: Error) => {
        throw new Error(
          `Step ${index + 1} failed. ${error.message}\nThe steps before it are done. Run the command again to do the rest.`,
        );
      });
    }
  });
}

/** An option that was not given must not hide the rule that is there. */
function givenRules(rules: ValidatorOptions): ValidatorOptions {
  return Object.fromEntries(Object.entries(rules).filter(([, value]) => value !== undefined));
}

function refuseBoth(options: Fields, first: string, second: string): void {
  if (options[first] && options[second]) throw new Error(`Give only one of --${first} and --${second}.`);
}

export const setupCommand = defineCommand({
  name: 'setup',
  operands: ['URL'],
  summary: 'Prepares a CouchDB for an app: the database, its members, the validator and CORS.',
  options: {
    member: { value: 'NAME', multiple: true, help: 'Lets this user read and write the database' },
    role: { value: 'ROLE', multiple: true, help: 'Lets everyone with this role do so' },
    origin: { value: 'ORIGIN', multiple: true, help: 'Lets pages of this origin reach the server' },
    cookies: { help: 'Lets those pages log in with a cookie' },
    header: { value: 'NAME', multiple: true, help: 'Lets those pages send this header' },
    'shared-scope': {
      value: 'SCOPE',
      multiple: true,
      help: 'The scopes that every member may write, in place of the empty one',
    },
    'no-shared-scope': { help: 'Members may write only their own scopes' },
    'role-prefix': { value: 'TEXT', help: 'What turns a role into a scope. The default is scope:' },
    'erase-role': { value: 'ROLE', help: 'Only this role may erase items' },
    'delete-role': { value: 'ROLE', help: 'Only this role may delete records' },
    dense: { help: 'Allows dense packs, which is the default' },
    'no-dense': { help: 'Refuses dense packs, so that a validator of your own sees every value' },
    'end-to-end': { help: 'Refuses records that are not encrypted end to end' },
    'no-validator': { help: 'Leaves the validator as it is, or absent' },
    'replace-validator': { help: 'Replaces a validator that somebody has edited' },
    'dry-run': { help: 'Shows what it would change, and changes nothing' },
  },
  notes: `It needs an admin's login, and keeps the members, origins and rules that are there.\n${LOGIN_HELP}`,
  async run([argument], options) {
    const { url, auth } = serverFrom(argument);
    const members = { names: options.member ?? [], roles: options.role ?? [] };
    const cors = {
      origins: (options.origin ?? []).map(toOrigin),
      headers: (options.header ?? []).map(toHeaderName),
      cookies: options.cookies ?? false,
    };
    const rules = givenRules({
      sharedScopes: options['no-shared-scope'] ? [] : options['shared-scope'],
      rolePrefix: options['role-prefix'],
      eraseRole: options['erase-role'],
      deleteRole: options['delete-role'],
      endToEnd: options['end-to-end'],
      dense: options['no-dense'] ? false : options.dense,
    });
    if ([...members.names, ...members.roles].includes(''))
      throw new Error("A member's name or role may not be empty.");
    if (cors.origins.length === 0 && (cors.cookies || cors.headers.length > 0))
      throw new Error('--cookies and --header need an --origin.');
    if (options['no-validator'] && Object.keys(rules).length > 0)
      throw new Error("With --no-validator, the validator's rules cannot be set.");
    refuseBoth(options, 'shared-scope', 'no-shared-scope');
    refuseBoth(options, 'dense', 'no-dense');
    refuseBoth(options, 'no-validator', 'replace-validator');
    const request = {
      name: databaseNameIn(url),
      members,
      cors,
      rules: options['no-validator'] ? undefined : rules,
      mayReplaceValidator: options['replace-validator'] ?? false,
    };

    const { steps, notes } = await withProgress('Reading the server', () =>
      makePlan(new AdminServer(url, { auth }), request),
    );
    print(
      steps.length > 0 ? `The plan for ${url}:` : `${url} is set up already. There is nothing to change.`,
    );
    steps.forEach(({ description }, index) => print(`  ${index + 1}. ${description}`));
    for (const note of notes) print(`Note: ${note}`);
    if (steps.length === 0) return;
    if (options['dry-run']) return print('Nothing was changed. Run it without --dry-run to do this.');
    await applySteps(steps);
    const check = [
      url,
      ...cors.origins.flatMap((origin) => ['--origin', origin]),
      ...(cors.cookies ? ['--cookies'] : []),
    ];
    print(`Done. To check it, give a member's login to: settee doctor ${check.map(quoted).join(' ')}`);
  },
});
