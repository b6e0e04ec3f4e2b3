import { StrictMode, createElement } from 'react';
import { createRoot } from 'react-dom/client';
import { open, text } from 'settee';
import { mount, unmount } from 'svelte';
import { createApp, h } from 'vue';
import SvelteBody from './Body.svelte';
import { Body as ReactBody } from './Body.tsx';
import VueBody from './Body.vue';
import SvelteForm from './ReportForm.svelte';
import { ReportForm as ReactForm } from './ReportForm.tsx';
import VueForm from './ReportForm.vue';

const db = await open('editing', { collections: { reports: { merge: { body: text() } } } });
const props = { reports: db.collection('reports'), id: 'r1' };
await props.reports.seed('r1', { title: '', done: false, body: '' });

const form = createElement(ReactForm, { ...props, autosave: true });
createRoot(document.querySelector('#react')).render(
  createElement(StrictMode, null, form, createElement(ReactBody, props)),
);
const target = document.querySelector('#svelte');
const svelte = [SvelteForm, SvelteBody].map((component) => mount(component, { target, props }));
const vue = createApp(() => [h(VueForm, props), h(VueBody, props)]);
vue.mount('#vue');

window.reports = props.reports;
window.unmount = {
  svelte: () => svelte.forEach((component) => unmount(component)),
  vue: () => vue.unmount(),
};
