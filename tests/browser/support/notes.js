// Drives the field notes.
import assert from 'node:assert/strict';
import { counter, rows, set, text } from 'settee';
import { Profile } from '../../support/browser.js';
import { device } from '../../support/helpers.js';
import { becomes, startDemo } from './demo.js';

const MERGE = { body: text(), checklist: rows('id', { text: text() }), tags: set(), count: counter() };
export const BLANK = { title: '', body: '', checklist: [], tags: [], count: 0, created: 1 };

export class NotesPage {
  constructor(profile, page) {
    Object.assign(this, { profile, page });
    this.title = this.box('Title');
    this.body = this.box('Text');
    this.count = page.getByRole('group', { name: 'Count' }).getByRole('status');
  }

  static async open(t, url) {
    const profile = await Profile.launch(t);
    t.after(() => assert.deepEqual(profile.errors, []));
    return new NotesPage(profile, await profile.open(url));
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
    return this.page.locator('.task input.plain').evaluateAll((boxes) => boxes.map((box) => box.value));
  }

  titles() {
    return this.page.locator('.entries strong').allTextContents();
  }

  topTags() {
    return this.page.getByRole('group', { name: 'Top tags' }).getByRole('button').allTextContents();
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
  const app = await NotesPage.open(t, `${demo.url}/notes/#note=n`);
  await app.title.waitFor();
  await app.badgeBecomes('Synced');
  return { demo, other, app, page: app.page };
}
