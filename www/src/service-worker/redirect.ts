// Leads from `notes` to `notes/` with no network, as the server does when it can be reached.
declare const self: ServiceWorkerGlobalScope;

self.addEventListener('fetch', (event) => {
  const { origin, pathname, search } = new URL(event.request.url);
  if (origin + pathname === self.registration.scope)
    event.respondWith(Response.redirect(`${origin}${pathname}/${search}`));
});

export {};
