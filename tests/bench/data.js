// The documents of every workload: about 500 bytes each, with random ids, the same on every run.
const WORDS =
  'roof wall pipe valve meter north south loose sealed cracked replaced checked water cable door frame'.split(
    ' ',
  );
export const CATEGORIES = 100;

function mix(number) {
  let mixed = Math.imul(number ^ (number >>> 16), 0x7feb352d);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return (mixed ^ (mixed >>> 16)) >>> 0;
}

export const idOf = (index) =>
  [1, 2, 3, 4]
    .map((part) =>
      mix(index * 4 + part)
        .toString(16)
        .padStart(8, '0'),
    )
    .join('');
export const amountOf = (index) => mix(index) % 1000;
export const categoryOf = (index) => `category-${String(index % CATEGORIES).padStart(2, '0')}`;

export function documentAt(index) {
  const words = (count, salt) =>
    Array.from({ length: count }, (_, place) => WORDS[mix(index * 97 + place + salt) % WORDS.length]);
  return {
    _id: idOf(index),
    category: categoryOf(index),
    created: 1_700_000_000_000 + index,
    amount: amountOf(index),
    title: words(5, 0).join(' '),
    body: words(43, 5).join(' '),
    tags: words(3, 50),
    site: { name: words(2, 60).join(' '), floor: index % 9 },
    done: index % 2 === 0,
  };
}

export const documents = (start, count) =>
  Array.from({ length: count }, (_, index) => documentAt(start + index));
