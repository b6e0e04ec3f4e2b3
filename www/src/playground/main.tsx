import '../shared/base.css';
import './playground.css';
import { mount } from '../shared/mount';
import { LoadPanel } from './load-panel';
import { Stage } from './stage';

mount(
  <div className="page">
    <header className="row spread masthead">
      <span className="brand">
        <img src="icon.svg" alt="" width={32} height={32} />
        Settee
      </span>
      <a className="button small" href="notes/">
        Open the field notes app
      </a>
    </header>
    <main>
      <div className="intro">
        <h1>Edit on two devices. Keep both edits.</h1>
        <p>
          Settee is an offline-first database for web apps. It syncs with CouchDB, and merges what was edited
          apart.
        </p>
      </div>
      <Stage />
      <LoadPanel />
    </main>
  </div>,
);
