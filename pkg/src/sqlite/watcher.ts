// Notices the commits of other connections, by asking SQLite's counter of them. That takes a few microseconds.
//
// Events of the file system would not do: they come before a commit shows, and not at all on some mounts.
import { clearTimeout, setTimeout } from 'node:timers';
import { isBusy } from './errors.js';
import type { SqliteFile } from './file.js';

/** It looks often for a while after another's commit, since more tend to follow. */
const [BUSY_INTERVAL, IDLE_INTERVAL, BUSY_FOR] = [5, 50, 1000];

/** Those of this thread, which hear of one another's commits without waiting for a timer. */
const watchers = new Set<Watcher>();

export class Watcher {
  readonly #file: SqliteFile;
  readonly #listener: () => void;
  #version: number | 'failed' | undefined;
  #changedAt = -Infinity;
  #timer: NodeJS.Timeout | undefined;
  #isAwaited = false;

  constructor(file: SqliteFile, listener: () => void) {
    this.#file = file;
    this.#listener = listener;
    this.#version = this.#readVersion();
    watchers.add(this);
    this.#schedule();
  }

  poll(): void {
    this.#note(this.#readVersion());
  }

  /** Called after this connection's commit. */
  tellNeighbours(): void {
    for (const other of watchers) if (other !== this && other.#file.path === this.#file.path) other.poll();
  }

  keepAlive(isAwaited: boolean): void {
    this.#isAwaited = isAwaited;
    this.#timer?.[isAwaited ? 'ref' : 'unref']();
  }

  stop(): void {
    watchers.delete(this);
    clearTimeout(this.#timer);
  }

  /** A failure counts as one change, so that reads meet it. */
  #readVersion(checksPlace = false): number | 'failed' | undefined {
    if (this.#version === 'failed' || checksPlace) {
      try {
        this.#file.checkInPlace();
      } catch {
        return 'failed';
      }
    }
    try {
      return this.#file.pragma('data_version');
    } catch (error) {
      return isBusy(error) ? this.#version : 'failed';
    }
  }

  #note(version: number | 'failed' | undefined): void {
    if (version === this.#version) return;
    [this.#version, this.#changedAt] = [version, performance.now()];
    this.#listener();
  }

  #schedule(): void {
    const look = () => {
      this.#schedule();
      this.#note(this.#readVersion(true));
    };
    const isLively = this.#isAwaited && performance.now() - this.#changedAt < BUSY_FOR;
    this.#timer = setTimeout(look, isLively ? BUSY_INTERVAL : IDLE_INTERVAL);
    this.keepAlive(this.#isAwaited);
  }
}
