// Durable storage for Node.
export { type SqliteOptions, sqlite } from '../sqlite/sqlite.js';
export type { DatabaseStorage } from '../types/database.js';
