// The program that the webhook pods of the tests run. `servers.ts` bundles it, and passes it to `node --eval`.

import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { answerApiServer } from '../reviews.ts';

const { serves, reloads, tls, address } = JSON.parse(process.env.SETTINGS as string);

/** Reads the certificate from the first mounted Secret, under either of the usual sets of key names. */
function mountedCertificate() {
  const read = (cert: string, key: string) => ({
    cert: readFileSync(`/secrets/0/${cert}`, 'utf8'),
    key: readFileSync(`/secrets/0/${key}`, 'utf8'),
  });
  try {
    return read('tls.crt', 'tls.key');
  } catch {
    return read('cert', 'key');
  }
}

const state = { cert: '', reviews: 0, requests: 0, connections: 0, ready: true };
const server = createServer(tls ?? {}, (request, response) =>
  answerApiServer(request, response, () => {
    state.reviews++;
    return { allowed: true };
  }),
);
server.on('request', () => state.requests++);
server.on('connection', () => state.connections++);
server.on('secureConnection', (socket) => {
  // The server lets the client close first, and sends no TLS alert afterwards. Otherwise the connection ends in a reset,
  // which the node's connection tracking sometimes misses. A later call from the same source port is then routed to
  // this pod even after the pod is gone, and fails with "no route to host".
  socket.destroySoon = () => {};
  socket.prependListener('end', () => socket.destroy());
});

function load({ cert, key }: { cert: string; key: string }): void {
  if (cert !== state.cert) server.setSecureContext({ ...tls, cert, key });
  state.cert = cert;
}
load(serves ?? mountedCertificate());
if (reloads) setInterval(() => load(mountedCertificate()), 500);
server.listen(8443, address === 'pod' ? process.env.POD_IP : undefined);

// The tests reach this port through the API server's proxy, to read the state and to change it.
createHttpServer(async (request, response) => {
  if (request.method === 'POST') {
    const { serves, ready = state.ready, stallMs = 0 } = (await json(request)) as Record<string, never>;
    if (serves) load(serves);
    state.ready = ready;
    // Blocking the only thread makes the server look as if its node were overloaded.
    response.on('close', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, stallMs));
  }
  response.setHeader('Content-Type', 'application/json');
  response.writeHead(request.url === '/ready' && !state.ready ? 503 : 200).end(JSON.stringify(state));
}).listen(8080);
