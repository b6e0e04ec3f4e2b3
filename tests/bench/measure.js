// Times work in a page, and checks its result.
export function expect(found, expected, what) {
  if (found !== expected)
    throw new Error(
      `Wrong result for ${what}: ${String(found).slice(0, 80)}, not ${String(expected).slice(0, 80)}`,
    );
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The mean of `count` runs, one after another. */
export async function each(count, work) {
  return (
    (await timed(async () => {
      for (let run = 0; run < count; run++) await work(run);
    })) / count
  );
}
