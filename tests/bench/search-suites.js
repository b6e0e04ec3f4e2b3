// The suite that sets full-text search beside MiniSearch, and the rows of its table.
const NOTES = 50_000;

export const SEARCH_SUITES = {
  search: {
    contenders: ['Settee search', 'MiniSearch', 'MiniSearch and notes'],
    samples: 1,
    async sample({ run, restart }) {
      const built = await run('buildSearch', NOTES);
      await restart();
      return { ...built, ...(await run('searchAfterRestart')), ...(await run('searchQueries', NOTES)) };
    },
  },
};

const KINDS = {
  typing: 'Each key, while two words are typed',
  common: 'A common word',
  prefix: 'Two letters',
  two: 'Two words',
  middling: 'A word of middling frequency',
  rare: 'A rare word',
};

/** The figure, its label, and the most times MiniSearch's figure that it should be. */
export const SEARCH_FIGURES = [
  ['searchReady', 'From a restart to the first hits', 0.1],
  ...Object.entries(KINDS).flatMap(([kind, label]) => [
    [`search ${kind} first`, `${label}, for the first time`, 3],
    [`search ${kind} again`, `${label}, again`, 3],
  ]),
  ['searchBuild', 'Building the index'],
  ['searchTask', 'Longest task in that, or 0 if none is over 50 ms'],
];
