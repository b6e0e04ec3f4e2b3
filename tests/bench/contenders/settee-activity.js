import { open } from 'settee';
import { convert } from 'settee/convert';

export async function openActivity() {
  const db = await open('activity', { durability: 'relaxed', meta: { by: 'al' } });
  return { db, items: db.collection('items'), convert: () => convert(db, 'items', { selector: {} }) };
}
