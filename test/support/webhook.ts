import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, pathOf } from './cluster.ts';
import { base64, type Service, webhooks } from './objects.ts';
import type { Identity } from './openssl.ts';
import { until } from './process.ts';
import { answerApiServer } from './reviews.ts';

export type Webhook = Awaited<ReturnType<typeof startWebhook>>;

/** Starts a webhook server in the test process. */
export async function startWebhook(port = 0, host = '127.0.0.1') {
  const counts = { connections: 0, reviews: 0 };
  let verdict: object = { allowed: true };
  const server = createServer(async (request, response) => {
    await answerApiServer(request, response, () => {
      counts.reviews++;
      return verdict;
    });
  });
  // A probe disconnects before the server has completed the handshake, so TCP connections are counted instead.
  server.on('connection', () => counts.connections++);
  await once(server.listen(port, host), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    counts,
    // At any other security level, OpenSSL would not serve a weak certificate.
    load: ({ cert, key }: Identity) => server.setSecureContext({ cert, key, ciphers: 'DEFAULT@SECLEVEL=0' }),
    /** Sets the response to all later admission reviews. */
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
export function localService(name: string, namespace: string, externalName = 'localhost') {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace },
    spec: { type: 'ExternalName', externalName },
  };
}

/** Makes the API server call the namespace's webhooks. Returns its error message, or an empty string. */
export async function admit(cluster: Cluster, namespace: string, call = namespace): Promise<string> {
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe', labels: { call } } };
  const { status, body } = await cluster.api('POST', `${pathOf('ConfigMap', '', namespace)}?dryRun=All`, object);
  return status === 201 ? '' : String(body.message ?? body);
}

/** Creates a validating webhook configuration, named after the Service's namespace, and waits until it is in effect. */
export async function configureWebhook(cluster: Cluster, service: Service, bundle: string, fields: object = {}) {
  const target = webhooks('Validating', service.namespace, service);
  Object.assign(target.webhooks[0].clientConfig, { caBundle: base64(bundle) });
  Object.assign(target.webhooks[0], fields);
  await cluster.create(target);
  // The API server sees configurations in order. So once a later one rejects a request, this one is in effect too.
  const marker = `${service.namespace}-marker`;
  await cluster.create(webhooks('Validating', marker, { name: 'absent', namespace: marker }));
  await until('the configuration', async () => (await admit(cluster, service.namespace, marker)) !== '');
  await cluster.remove(target.kind, marker);
}

/** Sends one admission request after another until it is stopped, for at most ten minutes. */
export function traffic(call: () => Promise<string>) {
  const tally = { calls: 0, failures: [] as string[] };
  let end = Date.now() + 600_000;
  const loop = (async () => {
    while (Date.now() < end) {
      const failure = await call();
      tally.calls++;
      if (failure) tally.failures.push(failure);
      // Without a pause, the requests would take a whole core away from the test.
      await sleep(25);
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
