// The two devices, with the drawings of their history between them.
import { useEffect, useMemo } from 'react';
import { useDatabase, useLive } from 'settee/react';
import { useRead } from '../shared/use-read';
import { readChangeGraph } from './change-graph';
import { DeviceCard } from './device-card';
import { Device, type Job } from './devices';
import { Graph } from './graph';
import { RevisionTree } from './revision-tree';
import { type Session, newSession, useSession, writeSession } from './session';
import { Tour } from './tour';

function useCopy({ db, reports }: Device, id: string) {
  const report = useLive(() => reports.live.get(id), [reports, id]).value;
  // With its conflicts, so that a branch that leaves the winner alone is a change too.
  const job = useLive(
    () => db.live.get<Job>(id, { conflicts: true, deleted_conflicts: true }),
    [db, id],
  ).value;
  return { report, job };
}

interface RoundProps {
  devices: [Device, Device];
  session: Session;
}

function Round({ devices, session }: RoundProps) {
  const { id, online } = session;
  const [a, b] = [useCopy(devices[0], id), useCopy(devices[1], id)];
  const tree = useMemo(() => new RevisionTree(devices, id), [devices, id]);
  const changes = useRead(() => readChangeGraph(devices, id), [tree, a.report, b.report]) ?? [];
  const revisions = useRead(() => tree.read(), [tree, a.job, b.job]) ?? [];
  const switchTo = (changed: Partial<Session['online']>) =>
    writeSession({ id, online: { ...online, ...changed } });
  return (
    <>
      <Tour
        devices={devices}
        id={id}
        changes={changes}
        revisions={revisions}
        isConnected={online.A && online.B}
        onSwitch={(isOnline) => switchTo({ A: isOnline, B: isOnline })}
        onRestart={() => writeSession(newSession())}
      />
      <div className="stage">
        {devices.map((device) => (
          <DeviceCard
            key={device.side}
            device={device}
            {...(device.side === 'A' ? a : b)}
            isOnline={online[device.side]}
            onSwitch={(isOnline) => switchTo({ [device.side]: isOnline })}
          />
        ))}
        <section className="drawings" aria-label="History">
          <h2 className="eyebrow">The item’s change graph</h2>
          <Graph label="Change graph" nodes={changes} />
          <h2 className="eyebrow">The document’s revision tree</h2>
          <Graph label="Revision tree" nodes={revisions} />
        </section>
      </div>
    </>
  );
}

export function Stage() {
  const { id, online } = useSession();
  const a = useDatabase(() => Device.open('A', online.A), []);
  const b = useDatabase(() => Device.open('B', online.B), []);
  useEffect(() => a.value?.setOnline(online.A), [a, online.A]);
  useEffect(() => b.value?.setOnline(online.B), [b, online.B]);
  const seeded = useRead(async () => {
    if (!a.value || !b.value) return undefined;
    const devices: [Device, Device] = [a.value, b.value];
    await Promise.all(devices.map((device) => device.seed(id)));
    return { devices, id };
  }, [a, b, id]);

  const error = a.error ?? b.error;
  if (error)
    return (
      <p className="notice danger" role="alert">
        {error.message}
      </p>
    );
  if (!seeded) return <p className="hint opening">Opening two databases…</p>;
  return <Round devices={seeded.devices} session={{ id: seeded.id, online }} />;
}
