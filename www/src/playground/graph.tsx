// Draws a history from the top down: A's work on the left, B's on the right, and what is common between them.
import { useEffect, useRef } from 'react';
import type { Side } from './devices';

const ROW_HEIGHT = 64;
const NODE_HEIGHT = 46;

export interface GraphNode {
  id: string;
  parents: string[];
  side: Side | undefined;
  label: string;
  detail: string;
  /** `alone` is on one device only, `gone` is on neither any more, and `result` is what a merge gave. */
  state: 'shared' | 'alone' | 'gone' | 'result';
}

interface Placed extends GraphNode {
  /** The centre, in hundredths of the width. */
  x: number;
  row: number;
}

/** Parents must come before their children. */
function place(nodes: GraphNode[]): Map<string, Placed> {
  const placed = new Map<string, Placed>();
  for (const node of nodes) {
    const x = node.side ? { A: 25, B: 75 }[node.side] : 50;
    let row = Math.max(-1, ...node.parents.map((id) => placed.get(id)?.row ?? -1)) + 1;
    while ([...placed.values()].some((other) => other.row === row && Math.abs(other.x - x) < 50)) row++;
    placed.set(node.id, { ...node, x, row });
  }
  return placed;
}

function Edge({ from, to }: { from: Placed; to: Placed }) {
  const [top, bottom] = [from.row * ROW_HEIGHT + NODE_HEIGHT, to.row * ROW_HEIGHT];
  const bend = bottom - (ROW_HEIGHT - NODE_HEIGHT);
  const middle = (bend + bottom) / 2;
  return (
    <path
      data-side={to.side ?? from.side}
      data-state={from.state === 'gone' ? 'gone' : to.state}
      d={`M${from.x} ${top}V${bend}C${from.x} ${middle + 6} ${to.x} ${middle - 6} ${to.x} ${bottom}`}
    />
  );
}

export function Graph({ label, nodes }: { label: string; nodes: GraphNode[] }) {
  const placed = place(nodes);
  const all = [...placed.values()];
  const height = Math.max(0, ...all.map(({ row }) => row)) * ROW_HEIGHT + NODE_HEIGHT;
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => void frame.current?.scrollTo({ top: height }), [height]);
  return (
    <div className="graph" ref={frame} role="group" aria-label={label} tabIndex={0}>
      <svg viewBox={`0 0 100 ${height}`} preserveAspectRatio="none" height={height} aria-hidden>
        {all.flatMap((node) =>
          node.parents.map((id) => {
            const parent = placed.get(id);
            return parent && <Edge key={id + node.id} from={parent} to={node} />;
          }),
        )}
      </svg>
      <ol style={{ height }}>
        {all.map(({ id, side, state, label, detail, x, row }) => (
          <li
            key={id}
            data-side={side}
            data-state={state}
            title={label}
            style={{ left: `${x}%`, top: row * ROW_HEIGHT, height: NODE_HEIGHT }}
          >
            <strong>{label}</strong> <span>{detail}</span>
          </li>
        ))}
      </ol>
    </div>
  );
}
