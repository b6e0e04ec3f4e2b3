// The suite that measures what live reads cost a write.
export const LIVE_SUITES = {
  lists: {
    contenders: ['Settee'],
    samples: 3,
    async sample({ run }) {
      const [onDisk, inMemory] = [
        await run('unrelatedReads', 'indexeddb'),
        await run('unrelatedReads', 'memory'),
      ];
      return {
        unrelatedRatio: onDisk.ratio,
        unrelatedInMemoryRatio: inMemory.ratio,
        ...(await run('patches', 'indexeddb')),
      };
    },
  },
};
