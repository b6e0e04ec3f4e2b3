// Small things that many tests need.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { setTimeout } from 'node:timers/promises';
import { open } from 'settee';

/** An in-memory database that is closed when the test ends. */
export async function device(t, options = {}) {
  const db = await open('test', { storage: 'memory', ...options });
  t.after(() => db.close());
  return db;
}

export function devices(t, count, options) {
  return Promise.all(Array.from({ length: count }, () => device(t, options)));
}

/** Resolves to what `probe` gives, once that is truthy. The limit is only there to end a hung test. */
export async function eventually(probe, limit = 60_000) {
  for (const deadline = Date.now() + limit; Date.now() < deadline; await setTimeout(15)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Never came true: ${probe}`);
}

export function fixture(name) {
  const bytes = readFileSync(new URL(`../fixtures/${name}`, import.meta.url));
  return JSON.parse(name.endsWith('.gz') ? gunzipSync(bytes) : bytes);
}

/** An item or document without the members that Settee adds. */
export function fields(value) {
  return (
    value &&
    Object.fromEntries(Object.entries(value).filter(([name]) => !/^_(id|rev|version|scope)$/.test(name)))
  );
}

/** A seeded source of chance. */
export function seeded(seed) {
  let state = BigInt(seed) + 1n;
  const next = () => {
    state = (state * 6364136223846793005n + 1442695040888963407n) % 2n ** 64n;
    return Number(state >> 32n) / 2 ** 32;
  };
  const below = (limit) => Math.floor(next() * limit);
  next();
  return { next, below, pick: (values) => values[below(values.length)], chance: (share) => next() < share };
}

/** The first so many seeds. `SEEDS=n` asks for more, and `SEED=n` for just that one. */
export function seeds(count) {
  const { SEED, SEEDS = count } = process.env;
  return SEED ? [Number(SEED)] : [...Array(Number(SEEDS)).keys()];
}

export const numbered = (count, rest) =>
  Array.from({ length: count }, (_, n) => ({ _id: `d${n}`, n, ...rest }));

/** Subscribes to a live read, and resolves to it once it has loaded. */
export async function follow(live) {
  live.subscribe(() => {});
  await eventually(() => !live.loading);
  return live;
}
