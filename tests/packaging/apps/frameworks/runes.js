// Prints what is stored of an instance of a class with Svelte's `$state` fields.
import { writeFileSync } from 'node:fs';
import { open } from 'settee';
import { compileModule } from 'svelte/compiler';

const SOURCE = `export class Todo {
  title = $state('Roof');
  tags = $state(['a']);
  count = $derived(this.tags.length);
}`;
writeFileSync('todo.js', compileModule(SOURCE, { generate: 'client' }).js.code);
const todo = new (await import('./todo.js')).Todo();
todo.tags.push('b');

const db = await open('runes', { storage: 'memory' });
const { title, tags, count } = await db.collection('todos').create(todo);
console.log(JSON.stringify({ title, tags, count }));
await db.close();
