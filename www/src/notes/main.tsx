import '../shared/base.css';
import './shell.css';
import './note.css';
import { open } from 'settee';
import { useDatabase } from 'settee/react';
import { mount } from '../shared/mount';
import { App } from './app';
import { DEFINITIONS } from './schema';
import { NAME } from './server';

function Root() {
  const { value: db, error } = useDatabase(() => open(NAME, DEFINITIONS), []);
  if (error)
    return (
      <p className="notice danger toast" role="alert">
        {error.message}
      </p>
    );
  return db && <App db={db} />;
}

mount(<Root />);
void navigator.serviceWorker.register('service-worker.js');
