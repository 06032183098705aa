// When a request reuses the connection of an earlier pass.

import { once } from 'node:events';
import { createServer } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { Transport } from '../../../src/backends/cluster/transport.ts';
import { certify, makeCa, makeServer } from '../../support/openssl.ts';

const ca = makeCa();

/** Starts a TLS server. The path of a request is the status of its response, or "silence". */
async function startServer() {
  const clients: string[] = [];
  const server = createServer({
    ...makeServer(ca, ['localhost']),
    ca: ca.cert,
    requestCert: true,
    rejectUnauthorized: false,
  });
  server.on('secureConnection', (socket) => clients.push(socket.getPeerCertificate().subject?.CN ?? 'anonymous'));
  server.on('request', ({ url }, response) => {
    if (url !== '/silence') response.writeHead(Number(url.slice(1))).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = new URL(`https://127.0.0.1:${server.address().port}`);

  /** Sends the requests at the same time, and then ends the pass. */
  async function pass(paths: string[], settings = {}) {
    const end = new AbortController();
    const config = { ca: Buffer.from(ca.cert), serverName: 'localhost', ...settings };
    const transport = await Transport.open(url, config, {}, end.signal);
    const send = (path: string) =>
      transport.send({ method: 'GET', path: `/${path}`, headers: {} }, path === 'silence' ? 100 : 60_000);
    const results = await Promise.allSettled(paths.map(send));
    end.abort();
    return results.map(({ value }) => value?.status);
  }
  return { clients, pass };
}

test.each([
  ['200', 0],
  ['499', 0],
  ['500', 2],
  ['silence', 2],
])('after the answer %s, a pass that had two idle connections opens %i', async (answer, opened) => {
  const { clients, pass } = await startServer();
  await pass(['200', '200']);
  await pass([answer]);
  expect(await pass(['200', '200'])).toEqual([200, 200]);
  expect(clients).toHaveLength(2 + opened);
});

test('the pass after a rotation presents the new client certificate', async () => {
  const { clients, pass } = await startServer();
  const [first, second] = ['first', 'second'].map((name) => certify(`/CN=${name}`, [], ca));
  for (const identity of [first, first, second, second]) await pass(['200'], identity);
  expect(clients).toEqual(['first', 'second']);
});

test('a connection is not reused once the kubeconfig no longer trusts its server', async () => {
  const { pass } = await startServer();
  expect(await pass(['200'])).toEqual([200]);
  expect(await pass(['200'], { ca: Buffer.from(makeCa('/CN=Other').cert) })).toEqual([undefined]);
});
