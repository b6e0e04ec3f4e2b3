import * as settee from 'settee';
import { consume } from 'settee/consumer';
import { consumeTitles, runScenario } from './scenario.js';

window.inPage = (url) => runScenario(settee, { url });
window.asConsumer = (url) => consumeTitles(consume, url);
window.inWorker = (url) =>
  new Promise((resolve, reject) => {
    const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
    worker.postMessage(url);
  });
