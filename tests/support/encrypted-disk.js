// Rows in a map, for tests of encryption that look at them, change them and cut commits short.
import { open } from 'settee';
import { searchable } from 'settee/search';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from './backend-suite.js';
import { SECRET, definitions } from './encryption.js';

export class Disk extends MapDisk {
  constructor(rows = []) {
    super();
    this.rows = structuredClone(new Map(rows));
  }

  /** `adapt` is given each connection, and returns the methods that replace its own. */
  storage(adapt = () => ({})) {
    return new RowStorage(() => {
      const backend = this.connect();
      return { ...backend, ...adapt(backend) };
    });
  }

  /** The database is closed when the test ends. */
  async open(t, encryption, adapt) {
    const options = {
      ...definitions(searchable),
      indexing: 'on-query',
      storage: this.storage(adapt),
      encryption,
    };
    const db = await open('test', options);
    t.after(() => db.close());
    return db;
  }

  /** The numbers of the rows that show the secret. */
  leaks() {
    return [...this.rows].filter(([, row]) => Buffer.from(row).includes(SECRET)).map(([number]) => number);
  }

  /** The numbers of the pages, longest first. */
  pages() {
    const numbers = [...this.rows.keys()].filter((number) => number > 0 && number < 2 ** 40);
    return numbers.sort((left, right) => this.rows.get(right).length - this.rows.get(left).length);
  }
}
