// Runs the checks in order, and leaves out those that an earlier fault would only repeat.
import { recognise } from '../installed-validator.js';
import { checkHttps, checkLogin, checkMembership, checkPrivacy, checkReachability } from './access.js';
import { checkOrigin, checkStrangers } from './cors.js';
import { type Deployment, type Finding, NoAnswer, describe, fault, ok, warning } from './deployment.js';
import { checkFeed, checkRequests, checkSizes } from './transport.js';

/** What the deployment is meant to do. */
export interface Expectations {
  origins: string[];
  headers: string[];
  cookies: boolean;
  isPublic: boolean;
  hasValidator: boolean;
}

const CHECKS = [
  'reachability',
  'encryption',
  'login',
  'membership',
  'privacy',
  'cors',
  'requests',
  'feed',
  'sizes',
  'validator',
] as const;
type Check = (typeof CHECKS)[number];

export interface Examination {
  findings: (Finding & { check: Check })[];
  /** They can run once the faults are mended. */
  skipped: Check[];
}

async function checkValidator(deployment: Deployment, isExpected: boolean): Promise<Finding> {
  const answer = await deployment.ask('_design/settee');
  if (answer.status !== 200 && answer.body.error !== 'not_found')
    return warning(
      `The validator cannot be read: it answers with ${describe(answer)}.`,
      'Check it with a login that may read _design/settee.',
    );
  switch (recognise(answer.body).state) {
    case 'current':
      return ok('The validator is that of this version of Settee.');
    case 'outdated':
      return fault(
        'The validator is from an earlier version of Settee, and refuses the dense packs that keep histories small.',
        deployment.setup(),
      );
    case 'unknown':
      return warning(
        'The validator was edited, or comes from a later version of Settee.',
        'Keep rules of your own in another design document, so that this one can be updated.',
      );
    case 'missing':
      if (!isExpected) return ok("The database does not have Settee's validator, as --no-validator says.");
      return fault(
        'The database has no validator, so any member can write any scope and overwrite any history.',
        `${deployment.setup()}\nIf you have one of your own, give --no-validator here.`,
      );
  }
}

async function checkCors(
  deployment: Deployment,
  { origins, headers, cookies }: Expectations,
): Promise<Finding[]> {
  const findings = [];
  for (const origin of origins) findings.push(await checkOrigin(deployment, { origin, headers, cookies }));
  if (origins.length === 0)
    findings.push(
      warning("It is not known whether the app's pages may sync.", 'Give their origin with --origin.'),
    );
  return [...findings, await checkStrangers(deployment)];
}

export async function examine(
  deployment: Deployment,
  expected: Expectations,
  onCheck: (check: Check) => void,
): Promise<Examination> {
  const findings: Examination['findings'] = [];
  /** Resolves to whether it found no fault. */
  const run = async (check: Check, perform: () => Finding | Promise<Finding | Finding[]>) => {
    onCheck(check);
    const outcome = await (async () => perform())().catch((error: unknown) => {
      if (!(error instanceof NoAnswer)) throw error;
      return fault(
        error.message,
        "Look in the gateway's and CouchDB's logs for a request that failed, or raise --timeout.",
      );
    });
    const found = [outcome].flat();
    for (const { status, message, remedy } of found) findings.push({ check, status, message, remedy });
    return found.every(({ status }) => status !== 'fault');
  };

  if (await run('reachability', () => checkReachability(deployment))) {
    await run('encryption', () => checkHttps(deployment, expected.origins));
    let name: string | undefined;
    const isLoggedIn = await run('login', async () => {
      const finding = await checkLogin(deployment);
      name = finding.name;
      return finding;
    });
    const isMember = isLoggedIn && (await run('membership', () => checkMembership(deployment, name)));
    // A rejected password is not sent again, since CouchDB locks a user out after five.
    const permitted = isMember ? deployment : deployment.withoutLogin();
    await run('privacy', () => checkPrivacy(permitted, expected.isPublic));
    await run('cors', () => checkCors(permitted, expected));
    if (isMember && (await run('requests', () => checkRequests(deployment)))) {
      await run('feed', () => checkFeed(deployment));
      await run('sizes', () => checkSizes(deployment));
    }
    if (isMember) await run('validator', () => checkValidator(deployment, expected.hasValidator));
  }
  return {
    findings,
    skipped: CHECKS.filter((check) => !findings.some((finding) => finding.check === check)),
  };
}
