import { createRxDatabase } from 'rxdb';
import { getRxStorageDexie } from 'rxdb/plugins/storage-dexie';

const schema = {
  version: 0,
  primaryKey: 'id',
  type: 'object',
  properties: { id: { type: 'string', maxLength: 40 } },
  required: ['id'],
};
const toRow = ({ _id, ...rest }) => ({ id: _id, ...rest });

export async function create(name) {
  const db = await createRxDatabase({ name, storage: getRxStorageDexie(), multiInstance: false });
  const { docs } = await db.addCollections({ docs: { schema } });
  return {
    bulk: (batch) => docs.bulkInsert(batch.map(toRow)),
    put: (doc) => docs.insert(toRow(doc)),
    get: async (id) => (await docs.findOne(id).exec())?.toJSON(),
    all: async () => (await docs.find().exec()).map((doc) => doc.toJSON()),
    close: () => db.close(),
  };
}
