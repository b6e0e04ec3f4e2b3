// `settee/remote`: a server's items and documents, with no local copy.
export type { ServerOptions, ServerUrl } from '../couch/client.js';
export type { RemoteCollection } from '../remote/collection.js';
export { type Remote, type RemoteOptions, remote } from '../remote/remote.js';
