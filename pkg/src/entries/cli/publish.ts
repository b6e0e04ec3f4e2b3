import { isFatal } from '../../couch/retry.js';
import { type PublishProgress, type SetAside, publish, publishOnce } from '../../patterns/publish.js';
import { defineCommand } from './command.js';
import { serverFrom } from './credentials.js';
import { print, warn, withProgress } from './output.js';

function reportSetAside({ error, collection, scope, id }: SetAside): void {
  warn(`Set aside: ${JSON.stringify({ collection, scope, id, error })}`);
}

function describe({ checked, remaining }: PublishProgress): string {
  return `Publishing: ${checked} done${remaining ? `, about ${remaining} changes to go` : ''}`;
}

function reportError(error: Error): void {
  warn(`${error.name}: ${error.message}`);
  if (isFatal(error)) process.exitCode = 1;
}

export const publishCommand = defineCommand({
  name: 'publish',
  operands: ['SOURCE', 'TARGET'],
  summary: "Keeps the database at the URL TARGET filled with SOURCE's merged items, as plain documents.",
  options: {
    once: { help: 'Ends when it has caught up' },
    rebuild: { help: 'First publishes everything again, and deletes what no longer belongs' },
    collection: { value: 'NAME', multiple: true, help: 'Only this collection' },
    scope: { value: 'NAME', multiple: true, help: 'Only this scope' },
    documents: { help: 'Also publishes plain documents' },
    events: { help: "Also publishes each item's events" },
    info: { help: 'Also publishes when each item was last changed, and by whom' },
    changes: { help: 'Also publishes what has changed in each item since it was last published' },
    files: { help: 'Also copies files, as attachments' },
    name: { value: 'NAME', help: 'Keeps publications into one target apart' },
  },
  notes:
    'To keep logins out of the list of processes, set SETTEE_SOURCE_AUTH and SETTEE_TARGET_AUTH to NAME:PASSWORD,\n' +
    'or SETTEE_SOURCE_TOKEN and SETTEE_TARGET_TOKEN to tokens.',
  async run([from, to], { once, rebuild, collection, scope, ...rest }) {
    const [source, target] = [serverFrom(from, 'SETTEE_SOURCE'), serverFrom(to, 'SETTEE_TARGET')];
    const options = {
      ...rest,
      collections: collection,
      scopes: scope,
      source: { auth: source.auth },
      target: { auth: target.auth },
    };
    // The first pass does not retry, so that a wrong URL or password ends the command.
    const { setAside } = await withProgress('Publishing', (report) =>
      publishOnce(source.url, target.url, {
        ...options,
        rebuild,
        onProgress: (progress) => report(describe(progress)),
      }),
    );
    setAside.forEach(reportSetAside);
    if (once) {
      if (setAside.length > 0)
        throw new Error(`${setAside.length} could not be published. The rest are up to date.`);
      return print('The target is up to date.');
    }
    const listeners = { onError: reportError, onSetAside: reportSetAside };
    const publisher = publish(source.url, target.url, { ...options, ...listeners });
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void publisher.stop());
    print('The target is up to date. Following the source.');
  },
});
