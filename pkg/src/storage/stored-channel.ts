// Messages between the processes that have one database open. They pass through a local document of that database,
// so they need nothing of the backend, and encryption hides them like any other data.
import { hasName, ignore } from '../common/errors.js';
import { isObject } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';

const ID = '_local/settee-messages';
/** A process that sleeps through more than this many misses the earliest. */
const MESSAGES_KEPT = 32;

interface Board<Message> {
  _rev?: string;
  posts: { id: string; message: Message }[];
}

async function readBoard<Message>(connection: Connection): Promise<Board<Message>> {
  const text = await connection.call((engine) => engine.get(ID, undefined)).catch(ignore('not_found'));
  const { _rev, posts } = JSON.parse(text ?? '{}') as Partial<Board<Message>>;
  return { _rev, posts: Array.isArray(posts) ? posts.filter((post) => isObject(post?.message)) : [] };
}

async function append<Message>(connection: Connection, post: Board<Message>['posts'][number]): Promise<void> {
  for (;;) {
    const { _rev, posts } = await readBoard<Message>(connection);
    const board = JSON.stringify([{ _id: ID, _rev, posts: [...posts, post].slice(-MESSAGES_KEPT) }]);
    try {
      return void (await connection.call((engine) => engine.write(board, '[]', [], [], true, true)));
    } catch (error) {
      if (!hasName(error, 'conflict')) throw error;
    }
  }
}

/** As with a BroadcastChannel, `listener` hears what others post from now on. */
export function openStoredChannel<Message>(
  connection: Connection,
  listener: (message: Message) => void,
): { post(message: Message): void; close(): void } {
  const sender = crypto.randomUUID();
  let [sent, isClosed] = [0, false];
  let seen: Set<string> | undefined;
  let last = Promise.resolve();
  // A message that a full or read-only database cannot take is lost.
  const inTurn = (step: () => Promise<void>) => void (last = last.then(step).catch(() => {}));
  const listen = async () => {
    const [{ posts }, earlier] = [await readBoard<Message>(connection), seen];
    seen = new Set(posts.map(({ id }) => id));
    for (const { id, message } of posts)
      if (earlier && !earlier.has(id) && !id.startsWith(sender) && !isClosed) listener(message);
  };
  const unobserve = connection.observe({
    changed: (report) => void (report.touchesLocalDocuments(() => true) && inTurn(listen)),
    closing() {},
  });
  inTurn(listen);
  return {
    post: (message) => inTurn(() => append(connection, { id: `${sender}:${sent++}`, message })),
    close: () => ((isClosed = true), unobserve()),
  };
}
