// Checks that the database can be reached, and by whom.
import { isObject } from '../../../common/json.js';
import { isLoopback } from '../../../couch/url.js';
import { LOGIN_HELP } from '../credentials.js';
import { type Deployment, type Finding, NoAnswer, describe, fault, ok, warning } from './deployment.js';

function remedyFor(code: string): string {
  if (code === 'ENOTFOUND' || code === 'EAI_AGAIN')
    return "Check the host's name in the URL, and its DNS record.";
  if (code.includes('WRONG_VERSION') || code.includes('PACKET_LENGTH'))
    return 'That port does not speak HTTPS. Check the port and the scheme.';
  if (code.includes('NO_APPLICATION_PROTOCOL'))
    return 'The gateway speaks only HTTP/2. Browsers do too, but Node, and so this command, needs it to allow HTTP/1.1 as well.';
  if (/CERT|SSL|TLS|SIGNATURE/.test(code))
    return "Give the server a certificate for this host's name that browsers trust, with its whole chain.";
  return 'Check the host and the port, that the server is running, and that no firewall is in between. CouchDB listens only on its own machine unless [chttpd] bind_address says otherwise.';
}

export async function checkReachability(deployment: Deployment): Promise<Finding> {
  const { origin } = new URL(deployment.url);
  const answer = await deployment.ask('', { isAnonymous: true }).catch((error: NoAnswer) => error);
  if (answer instanceof NoAnswer)
    return fault(`${origin} does not answer (${answer.code}).`, remedyFor(answer.code));
  const { status, body, headers } = answer;
  if (status >= 300 && status < 400) {
    const place = (headers.get('location') ?? 'another place').split(/[?#]/)[0] as string;
    return fault(
      `The URL redirects to ${place.slice(0, 200)}.`,
      'Give the app the final URL. A browser does not follow the redirect of a preflight.',
    );
  }
  if (status >= 500)
    return fault(
      `${origin} answers with ${describe(answer)}.`,
      'Start CouchDB, or correct the address to which the gateway forwards.',
    );
  if (body.error === 'not_found') return fault('The server has no such database.', deployment.setup());
  if (body.couchdb === 'Welcome')
    return fault('The URL names a server, and no database.', "Add the database's name to it.");
  if (status === 401 || status === 403 || typeof body.db_name === 'string') return ok(`${origin} answers.`);
  return fault(
    `Something that is not CouchDB answers, with ${describe(answer)}.`,
    'Correct the URL, or have the gateway forward this path to CouchDB.',
  );
}

export function checkHttps({ url }: Deployment, origins: string[]): Finding {
  const { protocol, hostname } = new URL(url);
  if (protocol === 'https:') return ok('The connection is encrypted.');
  if (isLoopback(hostname)) return ok('The connection is not encrypted, but it does not leave this machine.');
  const remedy = 'Serve CouchDB over HTTPS, by a gateway or by its [ssl] settings.';
  const secure = origins.find((origin) => origin.startsWith('https:'));
  if (secure) return fault(`A browser does not let ${secure} make requests over plain HTTP.`, remedy);
  return warning('Logins and data cross the network unencrypted.', remedy);
}

/** `name` is the user's, if the server says so. */
export async function checkLogin(deployment: Deployment): Promise<Finding & { name?: string }> {
  const { auth } = deployment;
  const answer = await deployment.ask('../_session');
  const { status, body } = answer;
  const isToken = isObject(auth) && 'token' in auth;
  if (!auth && status === 401) return fault('No login was given, and the server needs one.', LOGIN_HELP);
  if (status === 403 && /locked/i.test(String(body.reason)))
    return fault(
      'The user is locked out after too many wrong passwords.',
      'Wait five minutes, and stop whatever is trying an old password.',
    );
  if (status === 401 || (isToken && body.error === 'bad_request')) {
    const remedy = isToken
      ? "Check that the token has not expired, and that its key is in CouchDB's [jwt_keys]."
      : 'Check the name and the password, and that the server has the database _users with this user in it.';
    return fault(`The server rejects the login, with ${describe(answer)}.`, remedy);
  }
  if (!isObject(body.userCtx))
    return warning(
      `/_session answers with ${describe(answer)}, so a device will not notice when its user or their roles change.`,
      'Have the gateway pass GET /_session, beside the databases.',
    );
  const { name, roles } = body.userCtx;
  if (!auth) return warning('No login was given, so all is checked as an anonymous visitor.', LOGIN_HELP);
  if (typeof name !== 'string') {
    const handler =
      'Add {chttpd_auth, jwt_authentication_handler} to [chttpd] authentication_handlers, and restart CouchDB. ';
    return fault(
      'The server ignores the login.',
      `${isToken ? handler : ''}A gateway must pass the Authorization header on.`,
    );
  }
  if (Array.isArray(roles) && roles.includes('_admin'))
    return {
      ...warning(
        `${name} is an admin, and so gets in where users may not.`,
        "Check with a member's login, and never give an app an admin's.",
      ),
      name,
    };
  return { ...ok(`The server knows the user ${name}.`), name };
}

export async function checkMembership(deployment: Deployment, name: string | undefined): Promise<Finding> {
  const answer = await deployment.ask('');
  if (typeof answer.body.db_name === 'string') return ok(`${name ?? 'This client'} may use the database.`);
  if (answer.body.error === 'not_found') return fault('The server has no such database.', deployment.setup());
  if (!deployment.auth) return fault('The database needs a login.', LOGIN_HELP);
  if (answer.status === 403)
    return fault(
      `${name ?? 'This user'} is no member of the database.`,
      deployment.setup('--member', name ?? 'NAME'),
    );
  return fault(
    `The database answers with ${describe(answer)}.`,
    'Check the login, and that a gateway forwards this path with its Authorization header.',
  );
}

/** It also finds a gateway that hands out what it has cached for a member. */
export async function checkPrivacy(deployment: Deployment, isMeantToBePublic: boolean): Promise<Finding> {
  const path = '_all_docs?limit=0';
  const isReadable = async (isAnonymous: boolean) =>
    Array.isArray((await deployment.ask(path, { isAnonymous })).body.rows);
  const wasOpen = await isReadable(true);
  if (!wasOpen && deployment.auth && (await isReadable(false)) && (await isReadable(true)))
    return fault(
      "After a member's request, a visitor without a login got the same reply.",
      'Turn off caching in the gateway.',
    );
  if (!wasOpen) return ok('A visitor without a login cannot read the database.');
  if (isMeantToBePublic) return ok('Anyone can read the database, as --public says.');
  return fault(
    'Anyone can read the database, without a login.',
    `${deployment.setup('--member', 'NAME')}\nIf it is meant to be public, give --public here.`,
  );
}
