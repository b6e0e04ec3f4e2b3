// Gives a connection its log, and logs its commits.
import { callListener } from '../common/errors.js';
import type { Log, LogEvent } from '../types/log.js';
import type { Connection } from './connection.js';

export function toLog(listener: (event: LogEvent) => void, database: string): Log {
  return (happening) => {
    const known = Object.entries(happening).filter(([, value]) => value !== undefined);
    const event = { ...Object.fromEntries(known), at: Date.now(), database } as LogEvent;
    // Off the engine's stack, so that the listener may use the database.
    queueMicrotask(() => callListener(listener, event));
  };
}

export function startLog(connection: Connection, listener: (event: LogEvent) => void): void {
  const log = toLog(listener, connection.name);
  connection.log = log;
  connection.observe({
    isBackground: true,
    changed(report) {
      const written = report.listWritten();
      if (written) log({ type: 'commit', ...written });
    },
    wrote: connection.reported,
    closing() {},
  });
}
