// The suite that sets a database that is encrypted on the device beside a plain one, and the rows of its table.
import { SMALL } from './workloads.js';

export const ENCRYPTION_SUITES = {
  encryption: {
    contenders: ['Settee plain', 'Settee encrypted'],
    samples: 3,
    async sample({ name, run, restart }) {
      const { insert } = await run('insert', SMALL);
      await restart();
      return {
        insert,
        ...(await run('reopen')),
        ...(await run('read')),
        ...(await run('views')),
        ...(await run('coldQueries', SMALL)),
        ...(await run('put', 'relaxed')),
        ...(name.endsWith('encrypted') && (await run('changeKeys', SMALL))),
      };
    },
  },
};

/** The figure, its label, and the most times the plain figure that it should be. */
export const ENCRYPTION_FIGURES = [
  ['insert', 'Bulk insert', 1.5],
  ['get', 'One get after a restart', 1.5],
  ['parallelGets', '50 gets at once, just after opening', 1.5],
  ['all', 'Read all', 1.5],
  ['build', 'First build of a view', 1.5],
  ['range', 'Range of 50 rows', 1.5],
  ['coldRange', 'The same, just after opening', 1.5],
  ['grouped', 'Grouped sum', 1.5],
  ['coldFind', 'A `find` that reads everything, just after opening', 1.5],
  ['writeThenRange', 'One write, then a range', 1.5],
  ['relaxed', 'One put, relaxed'],
  ['reopen', 'Open with a key, and first get'],
];

export const ENCRYPTION_COSTS = [
  ['inPlace', 'Encrypting them in place'],
  ['rekey', 'Changing to a passphrase'],
  ['unlock', 'Opening with a passphrase'],
];
