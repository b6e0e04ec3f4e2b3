import type { Document, Item } from 'settee';
import { useSyncStatus } from 'settee/react';
import { Icon } from '../shared/icon';
import { LosingTitles } from '../shared/losing-titles';
import { Stepper } from '../shared/stepper';
import { SyncBadge } from '../shared/sync-badge';
import { MergedText, Title } from '../shared/text-boxes';
import { useRead } from '../shared/use-read';
import type { Device, Job, Report } from './devices';

const CHOICES: Record<keyof Job, { label: string; values: string[] }> = {
  status: { label: 'Status', values: ['Open', 'Urgent', 'Done'] },
  day: { label: 'Day', values: ['Monday', 'Tuesday', 'Friday'] },
};

function ReportForm({ device, report }: { device: Device; report: Item<Report> }) {
  const target = { items: device.reports, id: report._id };
  const step = (by: number) => void device.editReport(report._id, (draft) => (draft.visits += by));
  return (
    <div className="part">
      <h3 className="eyebrow">An item</h3>
      <label className="field">
        <span>
          Title <span className="hint">· the later one wins</span>
        </span>
        <Title {...target} label="Title" />
      </label>
      <LosingTitles db={device.db} {...target} />
      <label className="field">
        <span>
          Text <span className="hint">· merges letter by letter</span>
        </span>
        <MergedText {...target} path={['body']} multiline label="Text" />
      </label>
      <div className="row spread">
        <span className="field">
          <span>
            Visits <span className="hint">· add up</span>
          </span>
        </span>
        <Stepper label="Visits" value={report.visits} onStep={step} />
      </div>
    </div>
  );
}

function JobForm({ device, job }: { device: Device; job: Document<Job> }) {
  const { db } = device;
  const conflict = useRead(
    async () => (await db.conflicts<Job>()).find(({ id }) => id === job._id),
    [db, job],
  );
  return (
    <div className="part">
      <h3 className="eyebrow">A plain document</h3>
      <div className="pair">
        {(['status', 'day'] as const).map((name) => (
          <label className="field" key={name}>
            {CHOICES[name].label}
            <select
              value={job[name]}
              onChange={({ target }) => void device.editJob(job._id, { [name]: target.value })}
            >
              {CHOICES[name].values.map((value) => (
                <option key={value}>{value}</option>
              ))}
            </select>
          </label>
        ))}
      </div>
      {conflict && (
        <div className="notice" role="group" aria-label="Conflicting revisions">
          <p>Both changed the same field. Which revision should stay?</p>
          <div className="row wrap">
            {[conflict.winner, ...conflict.losers].map((version) => (
              <button
                key={version._rev}
                className="small"
                onClick={() => void device.keepJob(job._id, version)}
              >
                {version.status}, {version.day}
              </button>
            ))}
          </div>
        </div>
      )}
    </div>
  );
}

interface DeviceCardProps {
  device: Device;
  report: Item<Report> | undefined;
  job: Document<Job> | undefined;
  isOnline: boolean;
  onSwitch: (isOnline: boolean) => void;
}

export function DeviceCard({ device, report, job, isOnline, onSwitch }: DeviceCardProps) {
  const { side, sync } = device;
  return (
    <section className="card device" data-side={side} aria-label={`Device ${side}`}>
      <header>
        <h2 className="row">
          <Icon name={side === 'A' ? 'phone' : 'laptop'} />
          Device {side}
        </h2>
        <label className="row switch">
          Online
          <input
            type="checkbox"
            role="switch"
            checked={isOnline}
            onChange={({ target }) => onSwitch(target.checked)}
          />
        </label>
        <SyncBadge status={useSyncStatus(sync)} />
      </header>
      {report && <ReportForm device={device} report={report} />}
      {job && <JobForm device={device} job={job} />}
    </section>
  );
}
