// Three steps that show a fork and its merge. Each can be done by hand as well, so its state is read from the graph.
import { useSyncStatus } from 'settee/react';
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
const SWAPPING = 'The devices are swapping their changes…';
const SERVER_DOWN =
  'The server is not answering, so each device keeps its own changes. They will swap them when it is back.';

async function editBoth([a, b]: [Device, Device], id: string): Promise<void> {
  await a.editReport(id, (report) => (report.body = `North side. ${report.body}`));
  await b.editReport(id, (report) => (report.body += ' Bring a ladder.'));
  for (const device of [a, b]) await device.editReport(id, (report) => (report.visits += 1));
  await a.editJob(id, { status: 'Urgent' });
  await b.editJob(id, { day: 'Friday' });
}

function currentStep(changes: GraphNode[], isConnected: boolean): number {
  const parents = changes.flatMap((node) => node.parents);
  const hasForked = new Set(parents).size < parents.length;
  const hasOwnWork = (side: string) => changes.some((node) => node.side === side && node.state === 'alone');
  if (!isConnected) return hasOwnWork('A') && hasOwnWork('B') ? 2 : 1;
  return hasForked ? 3 : 0;
}

interface TourProps {
  devices: [Device, Device];
  id: string;
  changes: GraphNode[];
  revisions: GraphNode[];
  isConnected: boolean;
  onSwitch: (isOnline: boolean) => void;
  onRestart: () => void;
}

export function Tour({ devices, id, changes, revisions, isConnected, onSwitch, onRestart }: TourProps) {
  const current = currentStep(changes, isConnected);
  const statuses = [useSyncStatus(devices[0].sync), useSyncStatus(devices[1].sync)];
  const isServerDown = statuses.some((status) => status?.state === 'offline');
  const areApart = isConnected && [...changes, ...revisions].some(({ state }) => state === 'alone');
  const caption =
    areApart && isServerDown ? SERVER_DOWN : areApart && current === 3 ? SWAPPING : CAPTIONS[current];
  const reached = areApart && current === 3 ? 2 : current;
  const actions = [() => onSwitch(false), () => void editBoth(devices, id), () => onSwitch(true), onRestart];
  return (
    <section className="card tour" aria-label="Tour">
      <ol>
        {STEPS.map((name, step) => (
          <li key={name} aria-current={step === reached && 'step'} data-done={step < reached}>
            <span className="number">{step < reached ? <Icon name="check" /> : step + 1}</span>
            {name}
          </li>
        ))}
      </ol>
      <p aria-live="polite">{caption}</p>
      <button className="primary" onClick={actions[current]}>
        {STEPS[current] ?? 'Start over'}
      </button>
    </section>
  );
}
