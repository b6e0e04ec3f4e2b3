// The item's changes on both devices, as one graph.
import type { ItemChange, Op } from 'settee';
import { type Step, describeTyping, toSteps } from '../shared/steps';
import type { Device } from './devices';
import type { GraphNode } from './graph';

function describe({ parents, changes }: Step, history: ItemChange[]): string {
  const seed = history.find(({ parents }) => parents.length === 0);
  // The first edit of a seeded text also writes the seeded string, as a text.
  const isSeedText = ({ op, text }: Op) => op === 'ins' && seed?.ops.some((seeded) => seeded.value === text);
  const ops = changes.flatMap((change) => change.ops).filter((op) => !isSeedText(op));
  const [first] = ops;
  if (parents.length === 0) return 'Created';
  if (first?.op === 'inc') return `Visits ${Number(first.by) > 0 ? '+' : '−'}${Math.abs(Number(first.by))}`;
  const title = ops.findLast(({ op, path }) => op === 'set' && path[0] === 'title');
  return title ? `Title: ${title.value as string}` : describeTyping(ops, history);
}

/** A fork that both devices hold needs no further change to end it: the item is computed from all its tips. */
function mergeOf(nodes: GraphNode[]): GraphNode[] {
  const followed = new Set(nodes.flatMap(({ parents }) => parents));
  const tips = nodes.filter(({ id }) => !followed.has(id));
  if (tips.length < 2 || tips.some(({ state }) => state === 'alone')) return [];
  const parents = tips.map(({ id }) => id);
  return [
    { id: 'merged', parents, side: undefined, label: 'Merged', detail: 'the same on both', state: 'result' },
  ];
}

export async function readChangeGraph(devices: Device[], id: string): Promise<GraphNode[]> {
  const histories = await Promise.all(devices.map(({ reports }) => reports.history(id)));
  const copies = Map.groupBy(histories.flat(), (change) => change.id);
  const isShared = (change: { id: string }) => copies.get(change.id)?.length === devices.length;
  const changes = [...copies.values()].map(([change]) => change as ItemChange);
  const children = Map.groupBy(
    changes.flatMap(({ parents }) => parents),
    (id) => id,
  );
  // A step is drawn as one node, so it must end where the history forks.
  const canJoin = (last: ItemChange, next: ItemChange) =>
    isShared(last) === isShared(next) && children.get(last.id)?.length === 1;
  const nodes = toSteps(changes, canJoin).map((step): GraphNode => {
    const side = devices.find((device) => device.side === step.by)?.side;
    const count = step.changes.length > 1 ? ` · ${step.changes.length} changes` : '';
    const whereabouts = isShared(step) ? `from ${side}` : `only on ${side}`;
    return {
      id: step.id,
      parents: step.parents,
      side,
      label: describe(step, changes),
      detail: side ? whereabouts + count : 'on both devices',
      state: isShared(step) ? 'shared' : 'alone',
    };
  });
  return [...nodes, ...mergeOf(nodes)];
}
