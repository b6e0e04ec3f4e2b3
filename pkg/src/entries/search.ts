// Full-text search.
export { type TextPart, highlight } from '../search/highlight.js';
export { type SearchableOptions, searchable } from '../search/searchable.js';
export type * from '../types/search.js';
