// Commits item edits through their collections' schemas and upgrades.
import { type Fields, encodeOptions } from '../common/json.js';
import { isSameData } from '../common/same-data.js';
import type { Connection } from '../runtime/connection.js';
import type { Item } from '../types/items.js';
import type { SchemaIssue } from '../types/schema.js';
import { type CommitRequest, type EditResult, commit } from '../writes/commit.js';
import type { Edit, ResetEdit, SaveEdit, SpliceEdit, ValueEdit } from '../writes/edit.js';
import { keepUnknown, withMember } from './members.js';
import { type Shape, ValidationError, fieldsOf, versionOf, withFields } from './shape.js';

/** An edit whose result depends on what is stored. */
type PartialEdit = SaveEdit | SpliceEdit | ResetEdit;

/** An edit that may go ahead, once its item has had the `upgrade`. */
interface Approved {
  edit: Edit;
  upgrade?: Edit;
}

/** The edit that stores an item as it was upgraded on reading. */
export function upgradeEdit(shape: Shape, collection: string, item: Item): Edit {
  const value = withFields(item, fieldsOf(item), shape.version);
  return { action: 'upgrade', collection, scope: item._scope, id: item._id, version: item._version, value };
}

/** What was wrong already does not stand in the way, or an item that merged badly could not be edited. */
async function check(
  shape: Shape,
  edit: Edit,
  fields: Fields,
  before?: () => Promise<SchemaIssue[]>,
): Promise<void> {
  const { issues } = await shape.validate(fields);
  const old = issues.length > 0 && before ? await before() : [];
  const added = issues.filter((issue) => !old.some((other) => isSameData(issue, other)));
  if (added.length > 0) throw new ValidationError(edit.collection, added);
}

async function approveWhole(shape: Shape, edit: ValueEdit): Promise<Approved> {
  const fields = fieldsOf(edit.value);
  await check(shape, edit, fields);
  return { edit: { ...edit, value: withFields(edit.value, fields, shape.version) } };
}

/** What a `splice` or a `reset` makes of the member that it names. */
function editMember(edit: SpliceEdit | ResetEdit, old: unknown): unknown {
  if (edit.action === 'reset') return edit.value;
  const { index, deleteCount, text } = edit;
  const before = old ?? '';
  return typeof before === 'string' ? before.slice(0, index) + text + before.slice(index + deleteCount) : old;
}

async function fieldsAfter(shape: Shape, edit: PartialEdit, base: Fields, isNewer: boolean): Promise<Fields> {
  if (edit.action !== 'save') {
    const { path } = edit;
    return Array.isArray(path) && path.length > 0
      ? (withMember(base, path, shape.rules, (old) => editMember(edit, old)) as Fields)
      : base;
  }
  const written = fieldsOf(edit.value);
  return isNewer
    ? (keepUnknown(written, base, (await shape.validate(base)).known, shape.rules) as Fields)
    : written;
}

/** The save with these members in the stored form. What it is compared with must be in that form too. */
function asStored(edit: SaveEdit, fields: Fields, version: number): SaveEdit {
  const inShape = (item: Fields) => withFields(item, fieldsOf(item), version);
  const convert = (text: string | undefined) => text && JSON.stringify(inShape(JSON.parse(text) as Fields));
  const form = edit.form && {
    ...edit.form,
    stated: convert(edit.form.stated),
    copy: convert(edit.form.copy),
  };
  return {
    ...edit,
    value: withFields(edit.value, fields, version),
    base: convert(edit.base),
    form,
  };
}

async function approveChange(shape: Shape, edit: PartialEdit, stored: Item): Promise<Approved> {
  const [item, version] = [shape.upgrade(stored), versionOf(stored)];
  const base = fieldsOf(edit.base ? (JSON.parse(edit.base) as Fields) : item);
  const fields = await fieldsAfter(shape, edit, base, version > shape.version);
  const saving = (fields: Fields, version: number) =>
    edit.action === 'save' ? asStored(edit, fields, version) : edit;
  // A value that is as it was read may still take back an earlier save, and a reset states even an equal one.
  const isFirst =
    edit.base === undefined &&
    (edit.action === 'save' ? edit.form?.stated === undefined : edit.action === 'splice');
  if (isFirst && isSameData(fields, base)) return { edit: saving(fieldsOf(stored), version) };
  if (item._invalid) {
    // It could not be upgraded. Only a schema can tell that this write has put it in the present shape.
    await check(shape, edit, fields);
    return { edit: saving(fields, shape.hasSchema ? shape.version : version) };
  }
  await check(shape, edit, fields, async () => (await shape.validate(base)).issues);
  if (version >= shape.version) return { edit: saving(fields, version) };
  return { edit: saving(fields, shape.version), upgrade: upgradeEdit(shape, edit.collection, item) };
}

async function approve(connection: Connection, shape: Shape | undefined, edit: Edit): Promise<Approved> {
  if (!shape) return { edit };
  if (edit.action === 'create' || edit.action === 'seed') return approveWhole(shape, edit);
  if (edit.action === 'type' && edit.result) {
    // It is judged as a reset to the text that it leaves, and is of the latest version as that is.
    const { path, text } = edit.result();
    return { ...(await approve(connection, shape, { ...edit, action: 'reset', path, value: text })), edit };
  }
  if (edit.action !== 'save' && edit.action !== 'splice' && edit.action !== 'reset') return { edit };
  const { collection, scope, id, version } = edit;
  const stored = await connection.call((engine) =>
    engine.getItem(encodeOptions({ collection, scope, id, version })),
  );
  if (stored) return approveChange(shape, edit, JSON.parse(stored) as Item);
  // With a base, an earlier edit of the same commit creates it. Otherwise the engine refuses to edit what does not exist.
  return edit.base ? approveChange(shape, edit, withFields({}, {}, shape.version)) : { edit };
}

/**
 * An upgrade is a change of its own, which every device makes alike, so that only the real edits can differ. It is
 * committed first, since the edit names it as its parent. Reads cannot tell, so it does no harm if the edit then fails.
 */
export async function commitShaped(
  connection: Connection,
  shapeOf: (collection: string) => Shape | undefined,
  request: CommitRequest & { edits: Edit[] },
): Promise<EditResult<Item>[]> {
  const { edits } = request;
  // Nothing waits here, so that what needs no check keeps its place among the other writes.
  if (!edits.some((edit) => shapeOf(edit.collection)))
    return (await commit<Item>(connection, request)).edited;
  const approved = await Promise.all(
    edits.map((edit) => approve(connection, shapeOf(edit.collection), edit)),
  );
  const upgrades = approved.flatMap(({ upgrade }) => upgrade ?? []);
  const made = (upgrades.length > 0 ? (await commit(connection, { edits: upgrades })).edited : []).values();
  const ready = approved.map(({ edit, upgrade }) => {
    const change = upgrade && made.next().value?.change;
    // A reset is always of the latest version, which has the upgrade now.
    return change && edit.action !== 'reset' && edit.action !== 'type'
      ? { ...edit, version: [change] }
      : edit;
  });
  return (await commit<Item>(connection, { ...request, edits: ready })).edited;
}
