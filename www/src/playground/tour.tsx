// Three steps that show a fork and its merge. Each can be done by hand as well, so its state is read from the graph.
import { Icon } from '../shared/icon';
import type { Device } from './devices';
import type { GraphNode } from './graph';

const STEPS = ['Go offline', 'Edit on both', 'Reconnect'];
const CAPTIONS = [
  'Each device has its own database. Cut their connection, and they go on working.',
  'Type on either device, or let the button do it. Nothing is overwritten: each edit is inserted as a change.',
  'The history has forked. Reconnect, and the devices swap the changes that they lack.',
  'Both hold the same changes, so both compute the same item. Now try your own edits.',
];

async function editBoth([a, b]: [Device, Device], id: string): Promise<void> {
  await a.editReport(id, (report) => (report.body = `North side. ${report.body}`));
  await b.editReport(id, (report) => (report.body += ' Bring a ladder.'));
  for (const device of [a, b]) await device.editReport(id, (report) => (report.visits += 1));
  await a.editJob(id, { status: 'Urgent' });
  await b.editJob(id, { day: 'Friday' });
}

function currentStep(nodes: GraphNode[], isConnected: boolean): number {
  const hasOwnWork = (side: string) => nodes.some((node) => node.side === side && node.state === 'alone');
  if (hasOwnWork('A') && hasOwnWork('B')) return 2;
  if (!isConnected) return 1;
  const parents = nodes.flatMap((node) => node.parents);
  const hasForked = new Set(parents).size < parents.length;
  return hasForked ? 3 : 0;
}

interface TourProps {
  devices: [Device, Device];
  id: string;
  nodes: GraphNode[];
  isConnected: boolean;
  onSwitch: (isOnline: boolean) => void;
  onRestart: () => void;
}

export function Tour({ devices, id, nodes, isConnected, onSwitch, onRestart }: TourProps) {
  const current = currentStep(nodes, isConnected);
  const actions = [() => onSwitch(false), () => void editBoth(devices, id), () => onSwitch(true), onRestart];
  return (
    <section className="card tour" aria-label="Tour">
      <ol>
        {STEPS.map((name, step) => (
          <li key={name} aria-current={step === current && 'step'} data-done={step < current}>
            <span className="number">{step < current ? <Icon name="check" /> : step + 1}</span>
            {name}
          </li>
        ))}
      </ol>
      <p aria-live="polite">{CAPTIONS[current]}</p>
      <button className="primary" onClick={actions[current]}>
        {STEPS[current] ?? 'Start over'}
      </button>
    </section>
  );
}
