import { StrictMode, createElement } from 'react';
import { createRoot } from 'react-dom/client';
import { mount } from 'svelte';
import { createApp } from 'vue';
import { Notes as ReactNotes } from './Notes.jsx';
import SvelteNotes from './Notes.svelte';
import VueNotes from './Notes.vue';

createRoot(document.querySelector('#react')).render(
  createElement(StrictMode, null, createElement(ReactNotes)),
);
mount(SvelteNotes, { target: document.querySelector('#svelte') });
createApp(VueNotes).mount('#vue');
