// The draft that an app holds: what it shows, and when it reads and saves.
import type { Collection } from '../api/collection.js';
import { storageRetryDelay } from '../common/delays.js';
import { badRequest, callListener, hasName } from '../common/errors.js';
import { type Fields, checkObject, checkText, toJson } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { Listeners } from '../common/listeners.js';
import { onPageLeave } from '../common/page.js';
import { coalesce } from '../common/queues.js';
import { typeName } from '../common/realms.js';
import { isSameData } from '../common/same-data.js';
import { noSuchItem } from '../items/edits.js';
import { definitionsOf } from '../items/rules.js';
import { holds } from '../items/updater.js';
import { connectionOf } from '../runtime/connection.js';
import type { Draft, DraftOptions, DraftState } from '../types/forms.js';
import type { Item } from '../types/items.js';
import { type Base, FieldEdits } from './field-edits.js';
import { checkPath, toPlace, valueAt, withValueAt } from './places.js';
import { StoredItem } from './stored-item.js';

const OPTIONS = { scope: true, meta: true, autosave: true, initial: true } as const;
const AUTOSAVE_MILLISECONDS = 300;
/** Typing without a pause puts a save off for no more than this many pauses. */
const MAX_PAUSES = 10;
const PASSING_FAULTS = ['quota_exceeded', 'storage_error', 'storage_unavailable'] as const;

export const LOADING_DRAFT: DraftState<never> = {
  value: undefined,
  item: undefined,
  loading: true,
  dirty: false,
  changed: [],
  conflicts: [],
  saving: false,
  removed: false,
  error: undefined,
};

const isReserved = (name: string) => name.startsWith('_');

/** The app's own members. */
function ownMembers(item: Fields): Fields {
  return Object.fromEntries(Object.entries(item).filter(([name]) => !isReserved(name)));
}

function checkMembers(value: unknown, label: string): Fields {
  const members = toJson(checkObject(value, label), label);
  const name = Object.keys(members).find(isReserved);
  if (name === undefined) return members;
  throw badRequest(
    `A form cannot set \`${name}\`. Names that start with \`_\` are reserved.`,
    'doc_validation',
  );
}

export class FormDraft implements Draft {
  /** Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'Draft';
  readonly #stored: StoredItem;
  readonly #rule: unknown;
  readonly #edits: FieldEdits;
  readonly #absence: () => Error;
  /** Undefined unless it saves by itself. */
  #pause: number | undefined;
  readonly #listeners = new Listeners<DraftState>();
  #state: DraftState = LOADING_DRAFT;
  #item: Item | undefined;
  /** The item as it last was, or the initial value. */
  #latest: Base | undefined;
  #isLoaded = false;
  #errors: { save?: Error; read?: Error } = {};
  #unfollow: (() => void) | undefined;
  #saving: Promise<void> | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #deadline: number | undefined;
  #failures = 0;

  constructor(collection: Collection, id: string, given: DraftOptions | undefined) {
    const connection = connectionOf((collection as Collection | undefined)?.store);
    if (!connection) throw badRequest('A draft takes a collection, as `db.collection(name)` gives.');
    const { initial, scope } = knownOptions(given, OPTIONS, 'A draft');
    this.#latest = initial === undefined ? initial : { item: checkMembers(initial, 'option `initial`') };
    this.#stored = new StoredItem(collection, checkText(id, 'id'), checkText(scope ?? '', 'scope'));
    this.configure(given);
    this.#rule = definitionsOf.get(connection)?.get(collection.name)?.merge;
    this.#edits = new FieldEdits(this.#rule);
    this.#absence = () => noSuchItem(collection.name, id);
  }

  /** Takes the options that may change while it is open. */
  configure(given: DraftOptions | undefined): void {
    const { autosave = false, meta } = knownOptions(given, OPTIONS, 'A draft');
    if (typeof autosave !== 'boolean' && !(Number.isFinite(autosave) && autosave >= 0 && autosave < 2 ** 31))
      throw badRequest('The option `autosave` must be true, false or a number of milliseconds.');
    const [before, pause] = [this.#pause, autosave === true ? AUTOSAVE_MILLISECONDS : autosave];
    [this.#pause, this.#stored.meta] = [pause === false ? undefined : pause, toJson(meta, 'options.meta')];
    if (before === undefined && this.#state.dirty) this.#autosave();
  }

  readonly getSnapshot = (): DraftState => this.#state;

  readonly subscribe = (listener: (state: DraftState) => void): (() => void) => {
    if (typeof listener !== 'function') throw badRequest('`subscribe` takes a function.');
    if (!this.#unfollow) this.#follow();
    const unsubscribe = this.#listeners.add(listener, this.#state);
    return () => {
      unsubscribe();
      if (!this.#listeners.isEmpty || !this.#unfollow) return;
      this.#unfollow();
      this.#autosave();
    };
  };

  readonly set = (path: unknown, value: unknown): void => {
    this.#change(withValueAt(this.#shown(), checkPath(path), value, this.#rule));
  };

  readonly update = (change: (value: Fields) => unknown): void => {
    if (typeof change !== 'function') throw badRequest('`update` takes a function that changes the value.');
    const [shown, value] = [this.#shown(), structuredClone(this.#shown())];
    const result = change(value);
    if (typeName(Object(result) as object) === 'Promise')
      throw badRequest("A draft's `update` cannot be async.");
    if (
      typeName(result) === 'Object' &&
      result !== value &&
      isSameData(value, shown) &&
      !holds(value, result as object)
    )
      throw badRequest("A draft's `update` edits its argument in place, and cannot return another value.");
    this.#change(value);
  };

  readonly revert = (path?: unknown): void => {
    // As an event handler it is given the event.
    const isAll = path === undefined || 'preventDefault' in Object(path);
    const [steps, latest] = [isAll ? [] : checkPath(path), this.#latest];
    if (!latest || !this.#isLoaded) return;
    this.#edits.drop(toPlace(this.#shown(), steps, this.#rule));
    if (this.#edits.paths.length === 0) this.#errors.save = undefined;
    this.#publish();
  };

  readonly save = coalesce(() => this.#stored.inTurn(() => this.#write()));

  /** What a field shows. */
  readonly valueAt = (path: unknown): unknown => valueAt(this.#state.value, checkPath(path), this.#rule);

  #shown(): Fields {
    if (!this.#isLoaded)
      throw badRequest('The draft has not loaded. Subscribe to it, and wait for its `value`.');
    if (!this.#latest) throw this.#errors.read ?? this.#absence();
    return ownMembers(this.#edits.over(this.#latest.item));
  }

  #change(value: unknown): void {
    this.#edits.record(this.#latest as Base, this.#shown(), checkMembers(value, 'value'));
    this.#publish();
    if (this.#pause === undefined) return;
    this.#deadline ??= performance.now() + MAX_PAUSES * this.#pause;
    this.#autosaveAfter(Math.min(this.#pause, this.#deadline - performance.now()));
  }

  #follow(): void {
    try {
      const unobserve = this.#stored.connection.observe({
        changed: (report) =>
          void ((this.#errors.read || this.#stored.isTouchedBy(report)) && this.#refresh()),
        lost: () => void this.#refresh(),
        unsaved: () => (this.#state.dirty ? this.#stored.address : undefined),
        finish: () => (this.#state.dirty ? this.#stored.inTurn(() => this.#saveAtOnce()) : undefined),
        closing: (fault) => {
          this.#unfollow?.();
          this.#errors.read = fault;
          this.#publish();
          return this.#saveAtOnce();
        },
      });
      const unwatchPage = onPageLeave(() => void this.#saveAtOnce());
      this.#unfollow = () => {
        this.#unfollow = undefined;
        unobserve();
        unwatchPage();
      };
    } catch {
      // The database is closed, as the read reports.
    }
    // The writes that were called before, such as the item's `create`, come first.
    void this.#stored.inTurn(async () => {}).then(this.#refresh);
  }

  readonly #refresh = coalesce(async () => {
    try {
      this.#item = await this.#stored.read();
      this.#errors.read = undefined;
      if (this.#item) this.#latest = { item: this.#item };
    } catch (thrown) {
      if (!hasName(thrown, 'database_closed') || !this.#isLoaded) this.#errors.read = thrown as Error;
    }
    // A form that could not be read must not offer to create the item.
    this.#isLoaded ||= !this.#errors.read;
    this.#publish();
  });

  #autosaveAfter(delay: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#autosave(), delay);
  }

  #autosave(): void {
    if (this.#pause === undefined || !this.#state.dirty) return;
    const shown = this.#errors.save;
    // A form that is closing may take its database along, so it does not wait for its turn.
    (this.#unfollow ? this.save() : this.#write()).catch((error: Error) => {
      if (PASSING_FAULTS.some((name) => hasName(error, name)))
        this.#autosaveAfter(storageRetryDelay(++this.#failures));
      // Nobody is left to show it, so it is reported as uncaught.
      if (this.#listeners.isEmpty && error.message !== shown?.message)
        callListener(() => {
          throw error;
        }, undefined);
    });
  }

  /** A page that is going away may not live to see its turn. A failure is in the state. */
  async #saveAtOnce(): Promise<void> {
    if (this.#pause !== undefined && this.#state.dirty) await this.#write().catch(() => {});
  }

  /** Unless another is under way, the engine has the write by the time that this returns, or the schema has. */
  async #write(): Promise<void> {
    while (this.#saving) await this.#saving.catch(() => {});
    clearTimeout(this.#timer);
    this.#deadline = undefined;
    const isNew = this.#latest && !this.#latest.item._version;
    if (!this.#isLoaded || !(this.#state.dirty || isNew)) return;
    this.#saving = this.#store();
    this.#publish();
    try {
      await this.#saving;
      [this.#errors.save, this.#failures] = [undefined, 0];
    } catch (thrown) {
      throw (this.#errors.save = thrown as Error);
    } finally {
      this.#saving = undefined;
      this.#publish();
    }
  }

  async #store(mayRetry = true): Promise<void> {
    const latest = this.#latest as Base;
    const saves = this.#edits.plan(latest);
    let sent: Base[];
    try {
      sent = await this.#stored.write(saves);
    } catch (thrown) {
      // The version was discarded or trimmed, or someone else has created the item.
      if (!mayRetry || !(hasName(thrown, 'version_unavailable') || hasName(thrown, 'conflict'))) throw thrown;
      await this.#refresh();
      this.#edits.rebase(this.#latest as Base);
      return this.#store(false);
    }
    await this.#refresh();
    // If the item could not be read again, the form must still show what it has saved.
    if (this.#latest === latest) this.#latest = sent.at(-1) ?? latest;
    saves.forEach((save, index) => this.#edits.noteSaved(save, sent[index] as Base));
  }

  #publish(): void {
    const [last, latest] = [this.#state, this.#isLoaded ? this.#latest : undefined];
    if (latest && !this.#saving) this.#edits.prune(latest);
    const changed = this.#edits.paths;
    const next: DraftState = {
      value: latest && ownMembers(this.#edits.over(latest.item)),
      item: this.#item,
      loading: !this.#isLoaded && !this.#errors.read,
      dirty: changed.length > 0,
      changed,
      conflicts: !latest ? [] : this.#saving ? last.conflicts : this.#edits.conflicts(latest),
      saving: this.#saving !== undefined,
      removed: !this.#item && latest?.item._version !== undefined,
      error: this.#errors.save ?? this.#errors.read,
    };
    const isSame = (name: string) =>
      isSameData(next[name as keyof DraftState], last[name as keyof DraftState]);
    const news = Object.entries(next).filter(([name]) => !isSame(name));
    if (news.length === 0) return;
    this.#state = { ...last, ...Object.fromEntries(news) };
    this.#listeners.tell(() => this.#state);
  }
}
