// Turns the medians into the tables and the chart of docs/reference/performance.md.
import { FILE_STEPS } from './file-memory.js';
import { ACTIVITY_FIGURES } from './activity-suites.js';
import { END_TO_END_FIGURES, END_TO_END_TARGET } from './end-to-end-suites.js';
import { ENCRYPTION_COSTS, ENCRYPTION_FIGURES } from './encryption-suites.js';
import { NODE_RACES, RESTART_FIGURES } from './node-suites.js';
import { SEARCH_FIGURES } from './search-suites.js';
import { HANDLE_LIMITS, HANDLE_TYPING } from './handle-suites.js';
import { YJS_LIMITS } from './yjs-suites.js';

const OTHERS = ['RxDB', 'Dexie', 'IndexedDB'];

/** The figure, its label, how many times faster than PouchDB it should be, and PouchDB's figure if that is another. */
const RACES = [
  ['insert', 'Bulk insert, 10,000', 11],
  ['large insert', 'Bulk insert, 100,000', 10],
  ['relaxed', 'One put, relaxed', 1.8],
  ['strict', 'One put, strict', 1.8],
  ['get', 'One get after a restart', 3.5],
  ['all', 'Read all', 4],
  ['reopen', 'Open and first get, 10,000', 1],
  ['large reopen', 'Open and first get, 100,000', 1],
  ['build', 'First build of a view', 25],
  ['range', 'Range of 50 rows', 15],
  ['grouped', 'Grouped sum', 200],
  ['writeThenRange', 'One write, then a range', 4.5],
  ['pull', 'First pull', 3],
  ['push', 'First push', 2.2],
  ['live', 'Live: write until event', 3.5],
  ['create', 'Create 10,000 items', 5, 'insert'],
  ['pullItems', 'Pull 1,000 items × 40 edits', 3],
];

const COLD_READS = [
  ['coldGet', 'One get'],
  ['coldPage', 'A page of 1,000 documents'],
  ['coldFeed', 'The feed of 100,000 documents'],
];

const show = (value) =>
  value === undefined
    ? ''
    : value >= 100
      ? Math.round(value).toLocaleString('en')
      : String(Number(value.toPrecision(3)));
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
const verdict = (isMet) => (isMet ? 'met' : '**missed**');

function races(medians) {
  return RACES.filter(([name]) => medians.Settee?.[name] !== undefined).map(
    ([name, label, target, rivalName = name]) => {
      const [standard, other] = ['PouchDB idb', 'PouchDB indexeddb'].map(
        (contender) => medians[contender]?.[rivalName],
      );
      // Opening is set against the default adapter, and everything else against the faster one.
      const rival = name.endsWith('reopen') ? standard : Math.min(standard, other);
      return { name, label, target, standard, other, ratio: rival / medians.Settee[name] };
    },
  );
}

function limits(medians) {
  const own = medians.Settee ?? {};
  return [
    ['Read all, items over documents', own.readRatio, 1.3, '×'],
    ['View range, items over documents', own.queryRatio, 1.3, '×'],
    ['`find`, items over documents', own.findRatio, 1.3, '×'],
    ['Update with 10,000 changes over with 10', own.updateRatio, 3, '×'],
    ['Insert 100,000 over 10,000', own['large insert'] / own.insert, 13, '×'],
    ['Insert 1,000,000 over 100,000', own['million insert'] / own['large insert'], 13, '×'],
    [
      `Editing trace (Yjs: ${show(medians.Yjs?.trace)} ms; the limit is Automerge)`,
      own.trace,
      medians.Automerge?.trace,
      ' ms',
    ],
    ...COLD_READS.map(([name, label]) => [
      `${label}, cold, of 640,000 (the limit is the baseline)`,
      own[name],
      medians.Baseline?.[name],
      ' ms',
    ]),
    ...[...HISTORY_LIMITS, ...HANDLE_LIMITS, ...LIVE_LIMITS, ...YJS_LIMITS].map(
      ([name, label, limit, unit]) => [label, own[name], limit, unit],
    ),
    ['WASM memory, pulling and querying 100,000', own.pullMemory, 96, ' MB'],
    ['Longest task in that, or 0 if none is over 50 ms', own.longestTask, 50, ' ms'],
    ['JavaScript and WASM, gzipped', own.size, 380, ' kB'],
  ].filter(([, value]) => value >= 0);
}

/** The figure, its label, the peer that it is set against, and the most times that peer's figure it should be. */
const TYPING = [
  ['recorded bytes', 'Recorded code: kB of history', 'Loro', 2.5],
  ['recorded type', 'Recorded code: ms to type', 'Yjs', 3],
  ['paper bytes', 'Generated paper: kB of history', 'Loro', 2.5],
  ['paper type', 'Generated paper: ms to type', 'Yjs', 10],
  ['paper load', 'Generated paper: ms to load and edit', 'Yjs', 3],
  ...HANDLE_TYPING,
];

const HISTORY_LIMITS = [
  ['longTextRatio', 'A keystroke in 1 MB of text, over one in 1 kB', 3, '×'],
  ['firstEditRatio', 'The first edit after opening, with 100,000 changes over with 100', 3, '×'],
  ['typingMemory', 'WASM memory after 100,000 keystrokes', 32, ' MB'],
  ['backlogRatio', 'Pushing 100,000 unsent keystrokes, over 10,000', 12, '×'],
  ['coordinatesRatio', '40,000 coordinate pairs on the server, over their JSON', 1.5, '×'],
  ['newItems', 'New items on the device, over their JSON', 2, '×'],
  ['editedItems', 'The same after five edits and `compact`', 3, '×'],
  ['download', 'First pull of a 3 kB text that was pushed key by key', 100, ' kB'],
];

const LIVE_LIMITS = [
  ['unrelatedRatio', 'A write with 100 unrelated live reads, over one with none', 1.3, '×'],
  ['unrelatedInMemoryRatio', 'The same in memory', 1.3, '×'],
  ['patchRatio', 'From a write until a live list shows it: 5,000 rows over 50, for the slowest kind', 2, '×'],
];

function typing(medians) {
  const rows = TYPING.filter(([name]) => medians.Settee?.[name] !== undefined).map(
    ([name, label, peer, target]) => {
      const ratio = medians.Settee[name] / medians[peer]?.[name];
      const figures = ['Settee', 'Yjs', 'Loro'].map((contender) => show(medians[contender]?.[name]));
      const judged = [`${show(ratio)}× ${peer}`, `${target}× ${verdict(ratio <= target)}`];
      return [label, ...figures, ...(ratio > 0 ? judged : ['', ''])];
    },
  );
  return rows.length > 0 ? [table(['Typing', 'Settee', 'Yjs', 'Loro', 'Ratio', 'Target'], rows)] : [];
}

function search({ 'Settee search': own, MiniSearch: rival, 'MiniSearch and notes': reading }) {
  if (!own) return [];
  const rows = SEARCH_FIGURES.map(([name, label, target]) => {
    const ratio = own[name] / rival?.[name];
    const judged = [
      ratio > 0 ? `${show(ratio)}×` : '',
      ratio > 0 && target ? `${target}× ${verdict(ratio <= target)}` : '',
    ];
    return [label, show(own[name]), show(rival?.[name]), show(reading?.[name]), ...judged];
  });
  return [
    table(
      [
        'Milliseconds, among 50,000 notes',
        'Settee',
        'MiniSearch',
        'MiniSearch, reading its hits',
        'Against MiniSearch',
        'Target',
      ],
      rows,
    ),
  ];
}

function activity({ 'Settee activity': own }) {
  const rows = ACTIVITY_FIGURES.map(([name, label]) => [label, show(own?.[name])]);
  return own ? [table(['Milliseconds, among 20,000 items', 'Settee'], rows)] : [];
}

function endToEnd({ 'Settee end to end': own, 'Settee in plain': plain }) {
  if (!own || !plain) return [];
  const rows = END_TO_END_FIGURES.map(([name, label]) => {
    const ratio = own[name] / plain[name];
    const target = `${END_TO_END_TARGET}× ${verdict(ratio <= END_TO_END_TARGET)}`;
    return [label, show(own[name]), show(plain[name]), `${show(ratio)}×`, target];
  });
  return [table(['A first pull, in milliseconds', 'End to end', 'In plain', 'Ratio', 'Target'], rows)];
}

function encryption({ 'Settee plain': plain, 'Settee encrypted': own }) {
  if (!plain || !own) return [];
  const rows = ENCRYPTION_FIGURES.map(([name, label, limit]) => {
    const ratio = own[name] / plain[name];
    const target = limit ? `${limit}×, ${verdict(ratio <= limit)}` : '';
    return [label, show(plain[name]), show(own[name]), `${show(ratio)}×`, target];
  });
  const costs = ENCRYPTION_COSTS.map(([name, label]) => [label, '', show(own[name]), '', '']);
  return [
    table(
      ['Milliseconds, with 10,000 documents', 'Plain', 'Encrypted', 'Ratio', 'Limit'],
      [...rows, ...costs],
    ),
  ];
}

function firstVisit({ Settee: own, 'PouchDB idb': rival }) {
  if (own?.firstWrite === undefined) return [];
  const head = ['Milliseconds, at 1.6 Mbit/s', 'Settee', 'Settee, preloaded', 'PouchDB (idb)'];
  const times = [own.firstWrite, own.preloadedWrite, rival?.firstWrite].map(show);
  return [table(head, [['From navigation to the first write', ...times]])];
}

function fileMemory({ Settee: own = {} }) {
  const steps = ['item', 'document'].flatMap((owner) => FILE_STEPS.map((step) => [owner, step]));
  const rows = steps.map(([owner, step]) => {
    const [wasm, live, page, time] = ['wasm', 'live', 'page', 'time'].map(
      (name) => own[`${owner} ${step} ${name}`],
    );
    const limited = (value) => (value === undefined ? '' : `${show(value)} ${verdict(value <= 64)}`);
    return [`${step}, ${owner}`, limited(wasm), limited(live), show(page), show(time && time / 1000)];
  });
  const head = [
    'A file of 100 MB, within 64 MB',
    'WASM, MB',
    'Process, garbage collected',
    'Process, left alone',
    'Seconds',
  ];
  return rows[0].slice(1).some(Boolean) ? [table(head, rows)] : [];
}

function inNode({ 'Settee SQLite': own = {}, 'PouchDB LevelDB': rival = {} }) {
  const races = NODE_RACES.filter(([name]) => own[name] && rival[name]).map(([name, label, target]) => {
    const ratio = rival[name] / own[name];
    return [
      label,
      show(own[name]),
      show(rival[name]),
      `${show(ratio)}×`,
      `${target}× ${verdict(ratio >= target)}`,
    ];
  });
  const restarts = RESTART_FIGURES.filter(([name]) => own[`small ${name}`]).map(([name, label, limit]) => {
    const [small, large] = [own[`small ${name}`], own[`large ${name}`]];
    const target = limit ? `${limit}× ${verdict(large / small <= limit)}` : '';
    return [label, show(small), show(large), `${show(large / small)}×`, target];
  });
  return [
    [['Milliseconds, in Node', 'Settee (SQLite)', 'PouchDB (LevelDB)', 'Against PouchDB', 'Target'], races],
    [['Milliseconds, after a restart of Node', '1,000 items', '100,000 items', 'Ratio', 'Limit'], restarts],
  ].flatMap(([head, rows]) => (rows.length > 0 ? table(head, rows) : []));
}

export function tables(medians) {
  const raceRows = races(medians).map(({ name, label, target, standard, other, ratio }) => [
    label,
    ...[medians.Settee[name], standard, other, ...OTHERS.map((contender) => medians[contender]?.[name])].map(
      show,
    ),
    ...(ratio > 0 ? [`${show(ratio)}×`, `${target}× ${verdict(ratio >= target)}`] : ['', '']),
  ]);
  const limitRows = limits(medians).map(([label, value, limit, unit]) => [
    label,
    show(value) + unit,
    limit ? `${show(limit)}${unit} ${verdict(value <= limit)}` : '',
  ]);
  const {
    'million insert': insert,
    'million memory': memory,
    'million reopen': reopen,
  } = medians.Settee ?? {};
  return [
    table(
      [
        'Milliseconds',
        'Settee',
        'PouchDB (idb)',
        'PouchDB (indexeddb)',
        ...OTHERS,
        'Against PouchDB',
        'Target',
      ],
      raceRows,
    ),
    ...firstVisit(medians),
    ...typing(medians),
    ...fileMemory(medians),
    ...search(medians),
    ...activity(medians),
    ...inNode(medians),
    ...endToEnd(medians),
    ...encryption(medians),
    table(['Figure', 'Settee', 'Limit'], limitRows),
    ...(insert
      ? [
          `1,000,000 documents, run once: inserted in ${show(insert / 1000)} s with ${show(memory)} MB of WASM memory; open and first get in ${show(reopen)} ms.`,
        ]
      : []),
  ].join('\n\n');
}

/** Bars on a logarithmic scale, from PouchDB's speed, each with a tick at its target. */
export function chart(medians) {
  const rows = races(medians).filter(({ ratio }) => ratio > 0);
  const [x, y] = [
    (ratio) => Math.round(300 + 62 * Math.log2(Math.min(Math.max(ratio, 0.4), 150))),
    (row) => 44 + row * 24,
  ];
  const bars = rows.map(({ label, ratio, target }, row) => {
    const [left, right] = [Math.min(x(1), x(ratio)), Math.max(x(1), x(ratio))];
    return `<text x="12" y="${y(row) + 12}">${label}</text>
<rect x="${left}" y="${y(row)}" width="${right - left}" height="16" fill="${ratio >= target ? '#2a7f62' : '#d98a2b'}"/>
<path d="M${x(target)} ${y(row) - 2}v20" stroke="#222" stroke-width="2"/>
<text x="${Math.max(right, x(target)) + 8}" y="${y(row) + 12}">${show(ratio)}×</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 810 ${y(rows.length) + 12}" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Times faster than PouchDB, on a logarithmic scale. The tick is the target; orange falls short of it.</text>
<path d="M${x(1)} 38V${y(rows.length)}" stroke="#999"/>
${bars.join('\n')}
</svg>
`;
}
