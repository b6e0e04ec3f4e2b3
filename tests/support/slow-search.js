// Search as docs/guides/search.md describes it, with no index. It knows only Latin letters.
const fold = (word) => word.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();

const wordsOf = (text) =>
  [...text.matchAll(/[\p{L}\p{N}\p{M}]+/gu)].map(({ 0: word, index }) => ({
    word: fold(word),
    start: index,
    end: index + word.length,
  }));

function wordsAt(value, steps, path = []) {
  if (Array.isArray(value)) return value.flatMap((part, index) => wordsAt(part, steps, [...path, index]));
  if (steps.length > 0) return value ? wordsAt(value[steps[0]], steps.slice(1), [...path, steps[0]]) : [];
  return typeof value === 'string' ? wordsOf(value).map((word) => ({ ...word, path })) : [];
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** `boosts` has each field. Gives `{ value, score, matches }` for each hit, best first. */
export function slowSearch(values, boosts, text, { prefix = true, match = 'all' } = {}) {
  const fields = Object.keys(boosts);
  const entries = values
    .map((value) => ({ value, words: fields.map((field) => wordsAt(value, field.split('.'))) }))
    .filter(({ words }) => words.flat().length > 0);
  const means = fields.map((_, at) => sum(entries.map(({ words }) => words[at].length)) / entries.length);
  const terms = [...new Set(wordsOf(text).map(({ word }) => word))];
  const weight = (term, { word }) => (word === term ? 1 : prefix && word.startsWith(term) ? 0.5 : 0);
  const frequency = (term, { words }) =>
    sum(
      words.map((own, at) => {
        const count = sum(own.map((word) => weight(term, word)));
        return count && (boosts[fields[at]] * count) / (0.25 + (0.75 * own.length) / means[at]);
      }),
    );
  const rarities = terms.map((term) => {
    const holders = entries.filter((entry) => frequency(term, entry) > 0).length;
    return Math.log(1 + (entries.length - holders + 0.5) / (holders + 0.5));
  });
  return entries
    .flatMap((entry) => {
      const frequencies = terms.map((term) => frequency(term, entry));
      if (!frequencies.some(Boolean) || (match === 'all' && !frequencies.every(Boolean))) return [];
      const matches = entry.words.flatMap((own, at) =>
        own
          .filter((word) => terms.some((term) => weight(term, word) > 0))
          .map(({ path, start, end }) => ({ field: fields[at], path, start, end })),
      );
      const score = sum(frequencies.map((found, at) => (rarities[at] * found * 2.2) / (found + 1.2)));
      return { value: entry.value, score, matches };
    })
    .sort((left, right) => right.score - left.score);
}
