// Keeps a rejected password from locking its user out, as CouchDB does after five failures in five minutes.
//
// A right password is rejected too while the server cannot read its users, so it is tried again, slowly.
import { SetteeError } from '../common/errors.js';
import { hasWebLocks, lockNameFor } from '../common/web-locks.js';

interface Rejection {
  at: number;
  origin: string;
  password: string;
  guard: PasswordGuard;
  /** The server has accepted the password since. */
  isOver: boolean;
  /** Stops showing it to other tabs. */
  withdraw: () => void;
}

const WINDOW = 310_000;
/** The pause after the first rejection in the window, and after the second. After a third, it waits the window out. */
const PAUSES = [5000, 60_000];
/** Even what the app asks for by name stops one short of the lockout. */
const MOST_REJECTIONS = 4;
const LONGEST_PROBE = 3000;

/** Of all that this page or process sends, since the server counts them together. */
let rejections: Rejection[] = [];
/** First requests that are under way, by origin and password. Each resolves to whether it was rejected. */
const probes = new Map<string, Promise<boolean>>();

function rejected(): SetteeError {
  return new SetteeError('unauthorized', 'The server rejected the name or password.', { status: 401 });
}

/** Other tabs count a rejection by a shared lock, which is held for the window. */
function showToTabs(key: string): () => void {
  if (!hasWebLocks()) return () => {};
  let withdraw = () => {};
  const ended = new Promise<void>((resolve) => setTimeout((withdraw = resolve), WINDOW));
  lockNameFor('rejected', key)
    .then((name) => navigator.locks.request(name, { mode: 'shared' }, () => ended))
    .catch(() => {});
  return withdraw;
}

async function countInTabs(key: string): Promise<number> {
  const [name, { held = [] }] = await Promise.all([lockNameFor('rejected', key), navigator.locks.query()]);
  return held.filter((lock) => lock.name === name).length;
}

/** Guards the requests of one sync, consumer or call. `password` is a whole Basic authorization. */
export class PasswordGuard {
  /** The origins and passwords that it has had rejected, and now only retries. */
  readonly #retried = new Set<string>();

  /** The app wants the next try made now. */
  reset(): void {
    this.#retried.clear();
  }

  /** Sends the first request of a connection. Syncs that start together wait for one of them to try the password. */
  async sendFirst(origin: string, password: string, send: () => Promise<Response>): Promise<Response> {
    const key = origin + password;
    const inTabs = hasWebLocks() ? await countInTabs(key).catch(() => 0) : 0;
    if (!this.#mayTry(origin, password, inTabs)) throw rejected();
    const probe = probes.get(key);
    if (probe && (await probe)) {
      this.#retried.add(key);
      throw rejected();
    }
    const sending = this.send(origin, password, send);
    if (!probe) {
      const outcome = new Promise<boolean>((resolve) => {
        const timer = setTimeout(resolve, LONGEST_PROBE, false);
        const end = (wasRejected: boolean) => (clearTimeout(timer), resolve(wasRejected));
        sending.then(
          ({ status }) => end(status === 401),
          () => end(false),
        );
      });
      probes.set(key, outcome);
      void outcome.then(() => probes.delete(key));
    }
    return sending;
  }

  async send(origin: string, password: string, send: () => Promise<Response>): Promise<Response> {
    const response = await send();
    if (response.status === 401) {
      const withdraw = showToTabs(origin + password);
      rejections.push({ at: Date.now(), origin, password, guard: this, isOver: false, withdraw });
      this.#retried.add(origin + password);
    } else if (response.ok) {
      for (const rejection of rejections) {
        if (rejection.origin !== origin || rejection.password !== password) continue;
        rejection.isOver = true;
        rejection.withdraw();
      }
    }
    return response;
  }

  #mayTry(origin: string, password: string, inTabs: number): boolean {
    const now = Date.now();
    rejections = rejections.filter(({ at }) => Math.abs(now - at) < WINDOW);
    // The URLs of one sync may all lead to one server.
    const recent = rejections.filter(
      (rejection) =>
        rejection.password === password && (rejection.origin === origin || rejection.guard === this),
    );
    if (recent.every(({ isOver }) => isOver) && (recent.length > 0 || inTabs === 0)) return true;
    const count = Math.max(recent.length, inTabs);
    if (!this.#retried.has(origin + password)) return count < MOST_REJECTIONS;
    return now - (recent.at(-1)?.at ?? 0) >= (PAUSES[count - 1] ?? Infinity);
  }
}
