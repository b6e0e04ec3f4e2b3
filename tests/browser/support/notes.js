// Drives the field notes.
import assert from 'node:assert/strict';
import { counter, rows, set, text } from 'settee';
import { Profile } from '../../support/browser.js';
import { device } from '../../support/helpers.js';
import { becomes, startDemo } from './demo.js';

const MERGE = { body: text(), checklist: rows('id', { text: text() }), tags: set(), count: counter() };
export const BLANK = { title: '', body: '', checklist: [], tags: [], count: 0, created: 1 };

/** Runs in each page. While the switch is off, requests for anything but the app's own files fail. */
function addNetworkSwitch() {
  // The service worker is beyond the switch, and would upload what is meant to wait.
  if (window.SyncManager) window.SyncManager.prototype.register = async () => {};
  const { fetch } = window;
  let network = new AbortController();
  window.setOnline = (isOnline) => {
    localStorage.setItem('is-offline', isOnline ? '' : 'yes');
    network.abort();
    network = new AbortController();
    if (isOnline) dispatchEvent(new Event('online'));
  };
  window.fetch = async (resource, init) => {
    if (String(resource.url ?? resource).includes('/assets/')) return fetch(resource, init);
    if (localStorage.getItem('is-offline')) throw new TypeError('Failed to fetch');
    return fetch(resource, {
      ...init,
      signal: AbortSignal.any([network.signal, init?.signal].filter(Boolean)),
    });
  };
}

export const selection = (box) =>
  box.evaluate(
    ({ value, selectionStart: start, selectionEnd: end }) =>
      `${value.slice(0, start)}[${value.slice(start, end)}]${value.slice(end)}`,
  );

export const select = (box, start, end = start) =>
  box.evaluate((box, range) => (box.focus(), box.setSelectionRange(...range)), [start, end]);

export class NotesPage {
  constructor(profile, page) {
    Object.assign(this, { profile, page });
    this.title = this.box('Title');
    this.body = this.box('Text');
    this.count = page.getByRole('group', { name: 'Count' }).getByRole('status');
  }

  static async open(t, url, options) {
    const profile = await Profile.launch(t, options);
    t.after(() => assert.deepEqual(profile.errors, []));
    await profile.context.addInitScript(addNetworkSwitch);
    return new NotesPage(profile, await profile.open(url));
  }

  /** Opens the notes on the demo's server, in a browser of their own. */
  static async join(t, demo, fragment = '', options) {
    const app = await NotesPage.open(t, `${demo.url}/notes/${fragment}`, options);
    await app.press('Settings', 'Use the demo’s public server');
    await app.badgeBecomes('Synced');
    return app;
  }

  setOnline(isOnline) {
    return this.page.evaluate((isOnline) => window.setOnline(isOnline), isOnline);
  }

  async press(...names) {
    for (const name of names) await this.button(name).click();
  }

  async connect(address, { username = '', password = '' } = {}) {
    if (!(await this.page.getByRole('dialog').isVisible())) await this.press('Settings');
    await this.box('Database address').fill(address);
    await this.box('User name').fill(username);
    await this.page.getByLabel('Password').fill(password);
    await this.press('Connect');
  }

  async signOut(choice = 'Sign out and keep them') {
    if (!(await this.page.getByRole('dialog').isVisible())) await this.press('Settings');
    await this.press('Sign out', choice);
    await this.badgeBecomes('Not syncing');
  }

  async write(title) {
    const before = this.page.url();
    await this.press('New note');
    await this.page.waitForURL((url) => url.href !== before);
    await becomes(() => this.title.inputValue(), '');
    await this.title.fill(title);
    await becomes(async () => (await this.titles()).includes(title), true);
  }

  link(name) {
    return this.page.getByRole('link', { name });
  }

  box(name) {
    return this.page.getByRole('textbox', { name, exact: true });
  }

  button(name) {
    return this.page.getByRole('button', { name, exact: true });
  }

  async enter(name, text) {
    await this.box(name).fill(text);
    await this.box(name).press('Enter');
  }

  badgeBecomes(text) {
    return becomes(() => this.page.locator('.badge').textContent(), text);
  }

  tasks() {
    return this.page.locator('.task textarea').evaluateAll((boxes) => boxes.map((box) => box.value));
  }

  titles() {
    return this.page.locator('nav .entries strong').allTextContents();
  }

  topTags() {
    return this.page.getByRole('group', { name: 'Filter by tag' }).getByRole('button').allTextContents();
  }
}

/** Another device, in Node. Its `edit` does not pull first, so it is concurrent with whatever the page has done. */
export async function otherDevice(t, url, merge = MERGE) {
  const db = await device(t, { collections: { notes: { merge } } });
  const notes = db.collection('notes');
  const push = () => db.push(url);
  const edit = (id, change) => notes.update(id, change).then(push);
  const read = (id) => db.pull(url).then(() => notes.get(id));
  return { db, notes, push, edit, read };
}

/** Puts one note, `n`, on the server, and opens it. */
export async function openNote(t, fields) {
  const demo = await startDemo(t);
  const other = await otherDevice(t, demo.notes.url);
  await other.notes.create({ ...BLANK, ...fields }, { id: 'n' });
  await other.push();
  const app = await NotesPage.join(t, demo, '#note=n');
  await app.title.waitFor();
  return { demo, other, app, page: app.page };
}
