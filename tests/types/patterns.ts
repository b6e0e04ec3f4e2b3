// The patterns take a typed database, and carry the app's types through.
import { counter, open } from 'settee';
import { consume } from 'settee/consumer';
import { jobs } from 'settee/jobs';
import { publish } from 'settee/publish';
import { remote } from 'settee/remote';
import { shards } from 'settee/shards';
import { reserve } from 'settee/unique';
import { typeOf } from './expect.js';

const url = 'https://example.org/db';
const db = await open('typed', { collections: { orders: { merge: { total: counter() } } } });

const queue = jobs<{ page: string }, number>(db);
queue.work(url, async ({ page }) => page.length);
typeOf((await queue.finished('j')).result).is<number | undefined>(true);
// @ts-expect-error The result must be a number.
queue.work(url, async ({ page }) => page);
// @ts-expect-error The data needs a page.
await queue.add({});

consume<{ total: number }>(db, 'a', ({ doc }) => typeOf(doc?._version).is<string[] | undefined>(true), {
  collection: 'orders',
});
consume<{ total: number }>(url, 'b', ({ doc }) => typeOf(doc?._rev).is<string | undefined>(true));
consume<{ total: number }>(url, 'c', ({ previous }) => typeOf(previous?.total).is<number | undefined>(true), {
  collection: 'orders',
  changes: true,
});
publish(url, url, { info: true, transform: (_, { info }) => ({ at: info?.updatedAt }) });
await publish(url, url, { transform: (doc, { id }) => ({ id, total: doc.total }) }).rebuild();

const orders = shards<{ total: number }>('orders', { over: [db, { database: db, scope: 'p1' }] });
typeOf((await orders.all())[0].total).is<number>(true);
// @ts-expect-error The id decides the shard.
await orders.create({ total: 1 });

typeOf(await reserve(url, 'al', 'u1')).is<boolean>(true);

const server = remote(url, { collections: { orders: { merge: { total: counter() } } } });
typeOf((await server.collection('orders').get('o1'))?.total).is<number | undefined>(true);
typeOf((await server.collection<{ n: string }>('others').all())[0].n).is<string>(true);
// @ts-expect-error A counter is a number.
await server.collection('orders').create({ total: 'one' });
// @ts-expect-error A server's view is in a design document.
await server.query('byDate');
