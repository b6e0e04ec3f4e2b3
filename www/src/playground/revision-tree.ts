// The plain document's revisions on both devices, as one tree.
import type { Document } from 'settee';
import type { Device, Job, Side } from './devices';
import type { GraphNode } from './graph';
import { keep, recall } from './memory';

interface Revision {
  parent: string | undefined;
  /** Replication carries only the leaves' bodies, so one may never have been on this page. */
  body: Document<Job> | undefined;
  holders: Side[];
  /** The revision that took in this one's edits. */
  mergedInto?: string;
}

function generation(rev: string): number {
  return parseInt(rev);
}

function lineage({ _revisions }: Document<Job>): string[] {
  return _revisions?.ids.map((hash, back) => `${_revisions.start - back}-${hash}`) ?? [];
}

async function readLeaves({ db, side }: Device, id: string) {
  const found = await db.get<Job>(id, { open_revs: 'all', revs: true });
  const leaves = found.flatMap((leaf) => ('ok' in leaf ? [leaf.ok] : []));
  return { side, leaves, winner: (await db.get<Job>(id))._rev };
}

/** It remembers what it has drawn: a branch that never left its device is dropped once it is merged. */
export class RevisionTree {
  #revisions = new Map<string, Revision>();

  constructor(
    readonly devices: Device[],
    readonly id: string,
  ) {}

  async read(): Promise<GraphNode[]> {
    const copies = await Promise.all(this.devices.map((device) => readLeaves(device, this.id)));
    this.#revisions = recall('revisions', this.id);
    const before = new Map([...this.#revisions].map(([rev, { holders }]) => [rev, holders]));
    this.#revisions.forEach((revision) => (revision.holders = []));
    for (const { side, leaves } of copies) leaves.forEach((leaf) => this.#record(side, leaf));

    const parents = new Set([...this.#revisions.values()].map(({ parent }) => parent));
    for (const [rev, revision] of this.#revisions) {
      const lastHolder = copies.find(({ side }) => before.get(rev)?.includes(side));
      if (revision.holders.length === 0 && !parents.has(rev)) revision.mergedInto ??= lastHolder?.winner;
    }
    keep('revisions', this.id, this.#revisions);
    const losers = copies.flatMap(({ leaves, winner }) => leaves.filter(({ _rev }) => _rev !== winner));
    const revs = [...this.#revisions.keys()].sort((left, right) => this.#depth(left) - this.#depth(right));
    return revs.map((rev) =>
      this.#toNode(
        rev,
        losers.some(({ _rev, _deleted }) => _rev === rev && !_deleted),
      ),
    );
  }

  #record(side: Side, leaf: Document<Job>): void {
    // A branch that was sent is closed by a tombstone, which names the merge. It is drawn as an edge.
    const mergedInto = leaf._deleted ? (leaf as { merged_into?: string }).merged_into : undefined;
    const revs = lineage(leaf).slice(mergedInto ? 1 : 0);
    revs.forEach((rev, back) => {
      const revision = this.#revisions.get(rev) ?? { parent: revs[back + 1], body: undefined, holders: [] };
      if (rev === leaf._rev) revision.body = leaf;
      if (back === 0 && mergedInto) revision.mergedInto = mergedInto;
      if (!revision.holders.includes(side)) revision.holders.push(side);
      this.#revisions.set(rev, revision);
    });
  }

  /** Puts a dropped branch before the revision that took it in, however long it was. */
  #depth(rev: string): number {
    const taken = this.#takenInBy(rev);
    const parent = this.#revisions.get(rev)?.parent;
    return Math.max(parent ? this.#depth(parent) : 0, ...taken.map(generation)) + 1;
  }

  #takenInBy(rev: string): string[] {
    return [...this.#revisions].filter(([, { mergedInto }]) => mergedInto === rev).map(([taken]) => taken);
  }

  #toNode(rev: string, isLoser: boolean): GraphNode {
    const { parent, body, holders } = this.#revisions.get(rev) as Revision;
    const taken = this.#takenInBy(rev);
    const author = recall<Side>('authors', this.id).get(rev);
    const isAlone = holders.length === 1;
    const isMerge = !author && taken.length > 0;
    const remark =
      holders.length === 0 ? 'merged away' : isLoser ? 'conflict' : isAlone && `only on ${holders[0]}`;
    return {
      id: rev,
      parents: parent ? [parent, ...taken] : taken,
      side: author ?? (isAlone && !isMerge ? holders[0] : undefined),
      label: body ? `${body.status}, ${body.day}` : 'Earlier revision',
      detail: [rev.slice(0, rev.indexOf('-') + 5), remark || (isMerge && 'merged')]
        .filter(Boolean)
        .join(' · '),
      state: holders.length === 0 ? 'gone' : isAlone ? 'alone' : isMerge ? 'result' : 'shared',
    };
  }
}
