// The suite that measures conversion, `info` and the trash, and the rows of its table.
export const ACTIVITY_SUITES = {
  activity: {
    contenders: ['Settee activity'],
    samples: 3,
    async sample({ run, restart }) {
      const converted = await run('fillAndConvert', 20_000);
      await restart();
      return { ...converted, ...(await run('listActivity')) };
    },
  },
};

export const ACTIVITY_FIGURES = [
  ['conversion', 'Converting them all from plain documents'],
  ['info', '`info` of 100'],
  ['trash', 'Listing 200 removed ones, after a restart'],
];
