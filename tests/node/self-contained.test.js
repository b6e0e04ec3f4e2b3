// A function that is wrongly taken for self-contained would keep stale rows, so the doubtful cases matter most.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { transformSync } from 'esbuild';

const source = readFileSync(new URL('../../pkg/src/query/self-contained.ts', import.meta.url), 'utf8');
const { code } = transformSync(source, { loader: 'ts' });
const { isSelfContained } = await import(`data:text/javascript,${encodeURIComponent(code)}`);

test('the usual maps and reduces depend on nothing else', () => {
  for (const text of [
    '(doc, emit) => doc.brand && emit([doc.brand, doc.n / 2], { total: Math.round(doc.amount * 1e3) })',
    "({ type, at: when, ...rest }, emit) => { if (type === 'it\\'s x') emit(when, rest); /* limit */ } // x",
    '(e,t)=>e.tags?.forEach(n=>t(n))',
    'map(doc, emit) { for (const [name, n] of Object.entries(doc.a ?? {})) { const key = name; emit(key, n); } }',
    'function named(doc, emit) { for (let i = 0; i < 2; i++) emit(i); }',
    'function (keys, values) { return values.reduce(function (a, b) { return a + b; }, 0); }',
    "table => ({ ...table, room: 'main' })",
  ])
    assert.equal(isSelfContained(text), true, text);
});

test('any name from outside counts, however it is hidden', () => {
  for (const text of [
    '(d, e) => e(n)',
    '(d, e) => e({ n })',
    '(d, e) => e({ ...n })',
    '(d, e) => e({ [n]: 1 })',
    '(d, e) => e(d.a ? n : 1)',
    '(d, e) => e(`${n}`)',
    '(d, e) => e(/"/.test(n) + "")',
    '(d, e) => e(é)',
    '(d, e, m = n) => e(m)',
    '({ [n]: m }, e) => e(m)',
    '(d, e) => { const { [n]: m } = d; }',
    '(d, e) => { const { m = n } = d; }',
    '(d, e) => e(d.a.map(n => n), n)',
    '(d, e) => e(n => n, n)',
    '(d, e) => { { const n = 1; } e(n); }',
    '(d, e) => { for (const n of d.a) e(n); e(n); }',
    '(d, e) => { for (const n of d.a) { e(n) } e(n) }',
    '(d, e) => { for (const n of d.a) e(n)\n e(n) }',
    '(d, e) => { switch (d.a) { case n: e(); } }',
    '(d, e) => { e(1.)\n e(1. + n) }',
    '(d, e) => e(new Date(d.at).getDay())',
    '(d, e) => e(d.a.toLocaleLowerCase(), Math.random())',
    'map(d, e) { e(this.n); }',
    String(Math.max.bind(null)),
  ])
    assert.equal(isSelfContained(text), false, text);
});
