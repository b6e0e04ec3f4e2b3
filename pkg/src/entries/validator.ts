// A design document that makes CouchDB guard change records.
import { checkFlag } from '../common/checks.js';
import { badRequest } from '../common/errors.js';
import { encode } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { RECORD_ID } from '../common/record-id.js';

/** Who may do what, beyond what the database's `_security` says. Admins may do everything but overwrite a record. */
export interface ValidatorOptions {
  /** Scopes that every member may write. The default is the empty scope alone. */
  sharedScopes?: string[];
  /** A user may write the scope of their own name, and those named by their roles after this. The default is `'scope:'`. */
  rolePrefix?: string;
  /** Reserves erasing items for this role. */
  eraseRole?: string;
  /** Reserves deleting records for this role. Others' packs then add to the server, until someone with it compacts. */
  deleteRole?: string;
  /** With `false`, dense packs are refused, so that other validators see every value. Devices then send plain records. */
  dense?: boolean;
  /** With `true`, records that are not encrypted are refused, so that a device without the option cannot add any. */
  endToEnd?: boolean;
}

// CouchDB may run this on an old engine, so it keeps to ES5. It is text, so that no bundler rewrites it.
const VALIDATE = String.raw`function (doc, old, user, security) {
  var rules = RULES;
  var id = ${String(RECORD_ID)}.exec(doc._id);
  if (!id) return;

  function need(holds, reason) { if (!holds) throw { forbidden: reason }; }
  function has(list, entry) { return (list || []).indexOf(entry) >= 0; }
  function every(list, test) { return isArray(list) && list.every(test); }
  function isText(value) { return typeof value === 'string'; }
  function isId(value) { return isText(value) && /^[\w-]{1,64}$/.test(value); }
  function isInteger(value) { return typeof value === 'number' && Math.floor(value) === value && Math.abs(value) < Math.pow(2, 53); }
  function isDecimal(value) { return isText(value) && /^-?\d{1,24}(\.\d{1,40})?$/.test(value); }
  function isBase64(value) { return isText(value) && value.length % 4 === 0 && !/[^A-Za-z0-9+\/=]/.test(value); }
  function isCount(value) { return isInteger(value) && value >= 0; }
  function isDistinct(list) { var seen = Object.create(null); return list.every(function (entry) { return !seen['.' + entry] && (seen['.' + entry] = true); }); }
  function fits(value, depth) {
    if (value === null || typeof value !== 'object') return true;
    return depth > 0 && Object.keys(value).every(function (name) { return fits(value[name], depth - 1); });
  }
  function isRun(op) {
    var anchors = [op.after, op.before].filter(function (anchor) { return anchor !== undefined; });
    return isId(op.run) && anchors.length < 2 && anchors.every(function (anchor) {
      return isArray(anchor) && anchor.length === 2 && isId(anchor[0]) && isCount(anchor[1]);
    });
  }
  function isSegment(segment) { return isText(segment) || (every(segment, isText) && segment.length === 1); }
  function isPath(path) { return every(path, isSegment) && path.length <= 48 && (path.length === 0 || isText(path[0])); }
  function isOp(op) {
    if (!op || !isPath(op.path)) return false;
    if (op.path.length === 0) {
      return op.op === 'del' || (op.op === 'make' && op.kind === 'object') || (op.op === 'event' && 'value' in op && fits(op.value, 48));
    }
    switch (op.op) {
      case 'set': return fits(op.value, 48);
      case 'inc': return isInteger(op.by) && (op.decimal === undefined || isDecimal(op.decimal)) && (op.once === undefined || isText(op.once));
      case 'del': return true;
      case 'make': return has(['object', 'array', 'text'], op.kind);
      case 'ins': return isRun(op) && isText(op.text) && op.text !== '';
      case 'cut': return isId(op.run) && isCount(op.from) && isCount(op.to) && op.from <= op.to;
      case 'place': return isRun(op) && every(op.keys, isText) && op.keys.length > 0 && isDistinct(op.keys);
    }
    return false;
  }
  function isChange(change) {
    return change && isId(change.id) && every(change.parents, isId) && isCount(change.at) && change.at < Math.pow(2, 48) && every(change.ops, isOp);
  }

  var admins = (security && security.admins) || {};
  var isAdmin = has(user.roles, '_admin') || has(admins.names, user.name) || user.roles.some(function (role) { return has(admins.roles, role); });
  var scope = id[1].replace(/%3A/g, ':').replace(/%25/g, '%');
  function needRole(role, action) { need(isAdmin || !role || has(user.roles, role), 'Only the role ' + role + ' may ' + action + '.'); }

  // Not "forbidden": a session that has run out must pause the sync, and refuse nothing.
  if (!user.name && !isAdmin) throw { unauthorized: 'Log in to write items.' };
  need(isAdmin || scope === user.name || has(rules.sharedScopes, scope) || has(user.roles, rules.rolePrefix + scope), 'You may not write in the scope "' + scope + '".');

  if (doc._deleted) {
    needRole(rules.deleteRole, 'delete records');
    return need(isAdmin || !old || !old.erase, 'An erase is for ever.');
  }
  // A replicated write names its own revision, and an ordinary one the revision that it replaces.
  need(!old && (!doc._revisions || doc._revisions.start <= 1), 'A change record cannot be overwritten.');
  if (doc.encrypted === undefined) need(!rules.endToEnd, 'Records must be encrypted end to end here.');
  else need(isBase64(doc.encrypted) && doc.encrypted.length >= 48, 'The encrypted record is malformed.');
  if (id[4].length > 32) return need(doc._attachments && Object.keys(doc._attachments).join() === 'data', 'A blob has one attachment, named data.');
  need((doc.settee === 1 || doc.settee === 2) && !doc._attachments, 'This is not a change record of format 1 or 2.');
  if (doc.settee === 2) {
    need(rules.dense, 'Dense packs are not allowed here.');
    var isBody = isBase64(doc.dense) && doc.dense.length <= 1048576;
    return need(isBody && every(doc.paths, isPath) && isArray(doc.metas) && doc.changes === undefined && doc.erase === undefined, 'The dense pack is malformed.');
  }
  if (doc.erase === true) return needRole(rules.eraseRole, 'erase items');
  need(every(doc.changes, isChange) && doc.changes.length > 0 && isDistinct(doc.changes.map(function (change) { return change.id; })), 'The change record is malformed.');
}`;

/**
 * The design document `_design/settee`, to be put in a database by its admin. It checks the shape of change records,
 * lets users write only their own scopes, and forbids overwriting. It lets every plain document through.
 */
export function validator(options: ValidatorOptions = {}): {
  _id: string;
  language: string;
  validate_doc_update: string;
} {
  const {
    sharedScopes = [''],
    rolePrefix = 'scope:',
    eraseRole = '',
    deleteRole = '',
    dense = true,
    endToEnd = false,
  } = knownOptions(
    options,
    { sharedScopes: true, rolePrefix: true, eraseRole: true, deleteRole: true, dense: true, endToEnd: true },
    '`validator`',
  );
  if (
    !Array.isArray(sharedScopes) ||
    [...sharedScopes, rolePrefix, eraseRole, deleteRole].some((name) => typeof name !== 'string')
  ) {
    throw badRequest("The validator's scopes and roles must be strings.");
  }
  checkFlag(dense, 'dense');
  checkFlag(endToEnd, 'endToEnd');
  // Escaped to ASCII, since an old engine takes U+2028 in a string for the end of a line.
  const rules = encode(
    { sharedScopes, rolePrefix, eraseRole, deleteRole, dense, endToEnd },
    'options',
  ).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return {
    _id: '_design/settee',
    language: 'javascript',
    validate_doc_update: VALIDATE.replace('RULES', () => rules),
  };
}
