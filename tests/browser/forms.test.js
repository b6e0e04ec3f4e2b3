// `useDraft` in a real page, with the manual's form.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { useDraft } from 'settee/react';
import { examplesOf } from '../packaging/support/examples.js';
import { Profile } from '../support/browser.js';
import { device, fields } from '../support/helpers.js';
import { openApp, startApp } from '../support/two-browsers.js';
import { becomes } from './support/demo.js';

const APP = `
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { counter, open } from 'settee';
${examplesOf('guides/forms.md', '', 'React')['ReportForm.tsx']}

const collections = { reports: { merge: { visits: counter() } } };
const [db, other] = [await open('test', { collections }), await open('other', { collections, storage: 'memory' })];
const reports = db.collection('reports');
for (const id of ['r1', 'r2']) await reports.seed(id, { title: id, visits: 1, done: false });
const root = createRoot(document.body.appendChild(document.createElement('main')));
Object.assign(window, {
  reports,
  show: (props) => root.render(<StrictMode>{props && <ReportForm reports={reports} {...props} />}</StrictMode>),
  async elsewhere(changes) {
    await db.syncOnce(other);
    await other.collection('reports').update('r1', (report) => Object.assign(report, changes));
    await db.syncOnce(other);
  },
});
`;

test('on a server a draft renders as loading, with its fields disabled', async (t) => {
  const reports = (await device(t)).collection('reports');
  const Form = () => createElement('input', useDraft(reports, 'r1').field('title'));
  assert.equal(renderToString(createElement(Form)), '<input disabled="" value=""/>');
});

test('a form shows remote changes where the user has made none, and saves by hand or by itself', async (t) => {
  const [profile, site] = [await Profile.launch(t), await startApp(t, APP)];
  const page = await openApp(profile, site);
  const [title, visits, done] = ['Title', 'Visits', 'Done'].map((label) => page.getByLabel(label));
  const shown = async () => [await title.inputValue(), await visits.inputValue(), await done.isChecked()];
  const stored = async (id) => fields(await page.evaluate((id) => window.reports.get(id), id));
  const [show, elsewhere] = ['show', 'elsewhere'].map(
    (name) => (argument) => page.evaluate(([name, argument]) => window[name](argument), [name, argument]),
  );

  await show({ id: 'r1' });
  await visits.fill('');
  await visits.pressSequentially('2.0');
  await title.focus();
  await elsewhere({ title: 'The leaks', visits: 11, done: true });
  await becomes(shown, ['The leaks', '2.0', true]);
  await title.evaluate((input) => input.setSelectionRange(4, 4));
  await page.keyboard.type('Roof ');
  assert.equal((await stored('r1')).title, 'The leaks');
  await page.keyboard.press('Enter');
  await becomes(shown, ['The Roof leaks', '12', true]);
  await done.uncheck();
  await page.getByText('Cancel').click();
  await becomes(shown, ['The Roof leaks', '12', true]);

  await show({ id: 'r1', autosave: 1 });
  await title.evaluate((input) => (input.focus(), input.setSelectionRange(4, 4)));
  await page.keyboard.type('old north ', { delay: 10 });
  await becomes(() => stored('r1'), { title: 'The old north Roof leaks', visits: 12, done: true });

  // With no pause long enough, only leaving saves.
  await show({ id: 'r1', autosave: 3_600_000 });
  await done.uncheck();
  await show({ id: 'r2', autosave: 3_600_000 });
  await becomes(shown, ['r2', '1', false]);
  await becomes(async () => (await stored('r1')).done, false);
  await title.fill('Hidden');
  await page.evaluate(() => window.dispatchEvent(new Event('pagehide')));
  await becomes(() => stored('r2'), { title: 'Hidden', visits: 1, done: false });
  assert.deepEqual(profile.errors, []);
});
