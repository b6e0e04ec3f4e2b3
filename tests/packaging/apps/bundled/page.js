import * as settee from 'settee';
import { consume } from 'settee/consumer';
import { runScenario } from './scenario.js';

window.inPage = (url) => runScenario(settee, { url });
// A consumer of a server's items imports the engine by itself.
window.asConsumer = async (url) => {
  const results = await runScenario(settee, { url });
  const consumer = consume(url, 'test', ({ doc }) => (results[0].body = doc.body), { collection: 'notes' });
  results[0].body = 'not consumed';
  await consumer.settled();
  await consumer.stop();
  return results;
};
window.inWorker = (url) =>
  new Promise((resolve, reject) => {
    const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
    worker.postMessage(url);
  });
