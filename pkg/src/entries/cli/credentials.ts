// Where a command gets its login. An argument shows in the list of processes, and the environment does not.
import { parseUrl } from '../../couch/url.js';
import { hide } from './output.js';

type Login = { username: string; password: string } | { token: string };

/** For the help of a command that reaches one server. */
export const LOGIN_HELP = 'Give a login in SETTEE_AUTH as NAME:PASSWORD, or a token in SETTEE_TOKEN.';

function fromEnvironment(prefix: string): Login | undefined {
  const [pair, token] = [process.env[`${prefix}_AUTH`], process.env[`${prefix}_TOKEN`]];
  if (pair && token) throw new Error(`Set only one of ${prefix}_AUTH and ${prefix}_TOKEN.`);
  if (token && !/^[!-~]+$/.test(token)) throw new Error(`${prefix}_TOKEN must be a token, with no spaces.`);
  if (token) return { token };
  if (!pair) return undefined;
  const colon = pair.indexOf(':');
  if (colon < 0) throw new Error(`${prefix}_AUTH must be NAME:PASSWORD.`);
  return { username: pair.slice(0, colon), password: pair.slice(colon + 1) };
}

function hideLogin(login: Login): void {
  if ('token' in login) return hide(login.token);
  const { username, password } = login;
  hide(Buffer.from(`${username}:${password}`).toString('base64'));
  hide(encodeURIComponent(password));
  hide(password);
}

/**
 * A URL that is safe to print, and the login for it: that in the argument if it has a password, or else that in
 * `PREFIX_AUTH` or `PREFIX_TOKEN`.
 */
export function serverFrom(argument: string, prefix = 'SETTEE'): { url: string; auth: Login | undefined } {
  const { url, credentials } = parseUrl(argument);
  const inUrl = credentials as { username: string; password: string } | undefined;
  const auth = inUrl?.password ? inUrl : (fromEnvironment(prefix) ?? inUrl);
  if (auth) hideLogin(auth);
  return { url, auth };
}
