// Keeps a process that commits quickly and often from starving one with a long transaction.
//
// A connection that keeps losing the race for a commit's number claims the next turn, and the others wait for it. The
// claim is only a note in the file, and runs out, so a process that hangs or dies holds nobody up for long.
import type { SqliteFile } from './file.js';

export const LONGEST_TURN = 2000;
const SHORTEST_TURN = 20;

/** Its methods run inside the transaction of a commit. */
export class Turns {
  readonly #file: SqliteFile;
  readonly #database: number;
  readonly #self = crypto.randomUUID();
  #lostAt = 0;

  constructor(file: SqliteFile, database: number) {
    this.#file = file;
    this.#database = database;
  }

  /** False while it is another's turn. Its own claim ends here. */
  take(): boolean {
    const claim = this.#file
      .statement('SELECT turn_holder AS holder, turn_ends AS ends FROM databases WHERE id = ?')
      .get(this.#database);
    if (claim?.holder === this.#self) return (this.#write(null, null), true);
    // The upper bound guards against a clock that was set back.
    const left = Number(claim?.ends) - Date.now();
    return !(left > 0 && left <= LONGEST_TURN);
  }

  /** After a race that was lost, with the number of those lost just before it. */
  lose(racesLost: number): void {
    const now = Date.now();
    // Only then is the time since the last one that of an attempt.
    const took = racesLost > 1 ? now - this.#lostAt : 0;
    this.#lostAt = now;
    if (racesLost > 0) this.#write(this.#self, now + Math.min(SHORTEST_TURN + 3 * took, LONGEST_TURN));
  }

  #write(holder: string | null, ends: number | null): void {
    this.#file
      .statement('UPDATE databases SET turn_holder = ?, turn_ends = ? WHERE id = ?')
      .run(holder, ends, this.#database);
  }
}
