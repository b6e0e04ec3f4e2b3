// The main path of the field notes, in the browsers that cannot be driven. A script in the page plays the user.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { becomes, buildCopy, startDemo } from './support/demo.js';
import { ENGINES } from './support/engines.js';
import { BLANK, otherDevice } from './support/notes.js';

async function playUser() {
  const until = async (probe, what = probe) => {
    for (const deadline = Date.now() + 90_000; Date.now() < deadline;) {
      const found = probe();
      if (found) return found;
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    throw new Error(`Never saw ${what} in: ${document.body.innerText}`);
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const named = (selector, name) =>
    until(
      () =>
        all(selector).find(
          (node) => !node.readOnly && (node.getAttribute('aria-label') ?? node.textContent).includes(name),
        ),
      name,
    );
  const press = async (name) => (await named('button, a', name)).click();
  const type = async (name, text) => {
    const box = await named('input, textarea, [contenteditable]', name);
    box.focus();
    document.execCommand('insertText', false, text);
    return box;
  };
  const titles = (expected) =>
    until(() => String(all('nav strong').map((node) => node.textContent)) === expected, expected);
  const synced = () => until(() => document.querySelector('.badge')?.textContent === 'Synced');

  if (sessionStorage.getItem('is-reloaded')) {
    await titles('Pond,Mill');
    await type('Search', 'hero');
    await titles('Pond');
    await press('Pond');
    await press('Open the report');
    const report = await named('[contenteditable]', 'Report');
    return { match: document.querySelector('mark').textContent, report: report.textContent };
  }
  await press('New note');
  await type('Title', 'Pond');
  await type('Text', 'Two herons');
  (await type('Add a task', 'Net')).form.requestSubmit();
  await press('Add one');
  await titles('Pond');
  await press('Settings');
  await press('Use the demo’s public server');
  await press('Upload');
  await titles('Pond,Mill');
  await press('Delete note');
  await titles('Mill');
  await press('Restore');
  await titles('Pond,Mill');
  await press('Write a formatted report');
  const report = await type('Report', 'All well');
  await until(() => all('.tiptap p').length === 1 && report.textContent === 'All well');
  await press('Back to the note');
  await named('a', 'Open the report');
  await synced();
  sessionStorage.setItem('is-reloaded', 'yes');
  location.reload();
  return new Promise(() => {});
}

for (const name of ['Firefox', 'WebKit']) {
  test(`a note is written, synced, restored and found in ${name}`, async (t) => {
    const [folder, reports] = [await buildCopy(), await createDatabase(t)];
    const headers = { authorization: `Basic ${btoa(`${reports.admin.username}:${reports.admin.password}`)}` };
    writeFileSync(
      join(folder, 'user.js'),
      `const result = await (${playUser})().catch(String);
      await fetch('${reports.bareUrl}/report', { method: 'PUT', headers: ${JSON.stringify(headers)}, body: JSON.stringify({ result }) });`,
    );
    const page = join(folder, 'notes/index.html');
    writeFileSync(page, `${readFileSync(page)}<script type="module" src="../user.js"></script>`);
    const demo = await startDemo(t, folder);
    const other = await otherDevice(t, demo.notes.url);
    await other.notes.create({ ...BLANK, title: 'Mill' }, { id: '0' });
    await other.push();

    await ENGINES[name](t, `${demo.url}/notes/`);
    const [{ result }] = await eventually(
      () => reports.documents().then((found) => found.length && found),
      240_000,
    );
    assert.deepEqual(result, { match: 'herons', report: 'All well' });
    await becomes(async () => {
      await other.read('0');
      const { title, body, checklist, count } = (await other.notes.all())[1];
      return [title, body, checklist[0].text, count];
    }, ['Pond', 'Two herons', 'Net', 1]);
  });
}
