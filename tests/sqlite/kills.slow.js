import '../support/sqlite-node.js';
import { test } from 'node:test';
import { killWriters } from '../support/kills.js';

test('200 kills lose no acknowledged write, and leave none half made', (t) => killWriters(t, 200));
