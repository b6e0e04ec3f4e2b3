import { toHeaderName, toOrigin } from './arguments.js';
import { defineCommand } from './command.js';
import { LOGIN_HELP, serverFrom } from './credentials.js';
import { Deployment } from './doctor/deployment.js';
import { type Examination, examine } from './doctor/examination.js';
import { print, printJson, toTable, withProgress, withoutSecrets } from './output.js';

const LONGEST_TIMEOUT = 3600;

const counted = (count: number, noun: string) => `${count || 'no'} ${noun}${count === 1 ? '' : 's'}`;

function printReport({ findings, skipped }: Examination): void {
  const rows = findings.flatMap(({ status, check, message, remedy }) => [
    [status === 'fault' ? 'FAULT' : status, check, message],
    ...(remedy?.split('\n') ?? []).map((line) => ['', '', `→ ${line}`]),
  ]);
  const count = (status: string) =>
    counted(findings.filter((finding) => finding.status === status).length, status);
  print(`${toTable(rows)}\n\nFound ${count('fault')} and ${count('warning')}.`);
  if (skipped.length > 0)
    print(`These checks have to wait until the faults are mended: ${skipped.join(', ')}.`);
}

export const doctorCommand = defineCommand({
  name: 'doctor',
  operands: ['URL'],
  summary: 'Checks a deployment as a browser would meet it, and says how to mend each fault.',
  options: {
    origin: { value: 'ORIGIN', multiple: true, help: "Where the app's pages come from" },
    cookies: { help: 'The app logs in with a cookie' },
    header: { value: 'NAME', multiple: true, help: 'The app sends this header' },
    public: { help: 'Anyone is meant to read the database' },
    'no-validator': { help: "The database is meant to do without Settee's validator" },
    timeout: { value: 'SECONDS', help: 'How long to wait for an answer. The default is 30' },
    json: { help: 'Prints the findings as JSON' },
  },
  notes: `Give it the URL that the app uses, and a member's login. It stores nothing, and exits with 1 on a fault.\n${LOGIN_HELP}`,
  async run([argument], options) {
    const { url, auth } = serverFrom(argument);
    const seconds = Number(options.timeout ?? 30);
    if (!(seconds > 0 && seconds <= LONGEST_TIMEOUT))
      throw new Error(`--timeout takes a number of seconds, up to ${LONGEST_TIMEOUT}.`);
    const expected = {
      origins: [...new Set((options.origin ?? []).map(toOrigin))],
      headers: (options.header ?? []).map(toHeaderName),
      cookies: options.cookies ?? false,
      isPublic: options.public ?? false,
      hasValidator: !options['no-validator'],
    };
    const deployment = new Deployment(url, auth, Math.ceil(seconds * 1000));
    const { findings, skipped } = await withProgress('Checking', (report) =>
      examine(deployment, expected, (check) => report(`Checking: ${check}`)),
    );
    const isHealthy = findings.every(({ status }) => status !== 'fault');
    if (!isHealthy) process.exitCode = 1;
    if (!options.json) return printReport({ findings, skipped });
    const shown = findings.map(({ message, remedy, ...rest }) => ({
      ...rest,
      message: withoutSecrets(message),
      remedy: remedy && withoutSecrets(remedy),
    }));
    printJson({ ok: isHealthy, findings: shown, skipped });
  },
});
