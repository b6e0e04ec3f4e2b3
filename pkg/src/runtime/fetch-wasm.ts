// Downloads the binary in the way that a `<link rel="preload">` does, or the browser would download it twice.

/** WebKit uses a preload from the page's own origin only if neither it nor the request asks for CORS. */
export async function fetchWasm(url: string | URL): Promise<Response> {
  const request = new Request(String(url));
  if (new URL(request.url).origin !== globalThis.origin) return fetch(request);
  const response = await fetch(request, { mode: 'no-cors', credentials: 'include' });
  // A redirect to another origin can be read only with CORS.
  return response.type === 'opaque' ? fetch(request) : response;
}
