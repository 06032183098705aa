import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { type Cluster, pathOf } from './cluster.ts';
import type { Identity } from './openssl.ts';

export type Webhook = Awaited<ReturnType<typeof startWebhook>>;

/** Answers admission reviews, conversion reviews and an aggregated API's requests, each on a new connection. */
export async function startWebhook(port = 0, host = '127.0.0.1') {
  const counts = { handshakes: 0, reviews: 0 };
  let verdict: object = { allowed: true };
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => '');
    const {
      apiVersion,
      kind,
      request: asked,
    } = body ? JSON.parse(body) : { apiVersion: '', kind: '', request: undefined };
    if (asked) counts.reviews++;
    const convertedObjects = asked?.objects?.map((object) => ({ ...object, apiVersion: asked.desiredAPIVersion }));
    const answer = convertedObjects ? { convertedObjects, result: { status: 'Success' } } : verdict;
    const resources = { apiVersion: 'v1', kind: 'APIResourceList', groupVersion: request.url?.slice(6), resources: [] };
    response.writeHead(request.url === '/apis' ? 404 : 200, {
      'Content-Type': 'application/json',
      Connection: 'close',
    });
    response.end(JSON.stringify(asked ? { apiVersion, kind, response: { uid: asked.uid, ...answer } } : resources));
  });
  server.on('secureConnection', () => counts.handshakes++);
  await once(server.listen(port, host), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    counts,
    // At any other security level, OpenSSL would not serve a weak certificate.
    load: ({ cert, key }: Identity) => server.setSecureContext({ cert, key, ciphers: 'DEFAULT@SECLEVEL=0' }),
    /** The response to admission reviews from now on. */
    answer(response: object) {
      verdict = response;
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** Lets the API server reach a server on this machine by a Service's name. */
export function localService(name: string, namespace: string) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace },
    spec: { type: 'ExternalName', externalName: 'localhost' },
  };
}

/** Has the API server call the namespace's webhooks. Gives its complaint, or an empty string. */
export async function admit(cluster: Cluster, namespace: string): Promise<string> {
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe', labels: { call: namespace } } };
  const { status, body } = await cluster.api('POST', `${pathOf('ConfigMap', '', namespace)}?dryRun=All`, object);
  return status === 201 ? '' : String(body.message ?? body);
}

/** Admissions without pause, until stopped or for ten minutes. */
export function traffic(call: () => Promise<string>) {
  const tally = { calls: 0, failures: [] as string[] };
  let end = Date.now() + 600_000;
  const loop = (async () => {
    while (Date.now() < end) {
      const failure = await call();
      tally.calls++;
      if (failure) tally.failures.push(failure);
    }
  })();
  return {
    tally,
    async stop() {
      end = 0;
      await loop;
      return tally;
    },
  };
}
