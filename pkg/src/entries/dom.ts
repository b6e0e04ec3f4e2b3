// Binds a text to an input or a textarea.
export { bindText } from '../dom/bind-text.js';
export type { TextField } from '../dom/binding.js';
