// Two workloads that call each other with mutual TLS get their certificates from the Jobs that "manifests -f" prints.

import { expect, test } from 'vitest';
import { caChain, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { cluster, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { jobSucceeds, runPod } from '../support/node/jobs.ts';
import { podsOf, SERVER_PORT, serverWorkload, startServers } from '../support/node/servers.ts';
import { documentsOf } from '../support/objects.ts';
import { makeCa } from '../support/openssl.ts';
import { apply, QUICK, render } from '../support/operator.ts';
import { caSecret } from '../support/own-ca.ts';
import { podOf } from '../support/pod.ts';

const READ_FILES = `const read = (name) => require('fs').readFileSync('/secrets/0/' + name);
  const files = { ca: read('ca.crt'), cert: read('tls.crt'), key: read('tls.key') };`;
const SERVER = `${READ_FILES}
  require('tls').createServer({ ...files, requestCert: true }, (socket) => socket.end('accepted')).listen(${SERVER_PORT});`;
const client = (address: string) => `${READ_FILES}
  require('tls').connect({ ...files, host: '${address}', port: ${SERVER_PORT}, servername: 'daemon' }).pipe(process.stdout);`;

withNode('mutual TLS under a CA in another namespace', () => {
  test('works before and after a renewal, in which only the client gets its new certificate', async () => {
    const [pki, namespace] = [await cluster.namespace(), await cluster.namespace('app')];
    const root = makeCa('/CN=Root', undefined, 3650);
    await cluster.create(caSecret(pki, makeCa('/CN=Intermediate', root, 1000), [root]));
    const parts = ['daemon', 'manager'].flatMap((name) => [
      certificate({ ...QUICK, issuerRef: { name: 'root' }, secretName: name, dnsNames: [name] }, name),
      serverWorkload(namespace, { name: `unused-${name}`, mounts: [name], replicas: 0 }),
    ]);
    const input = streamOf([issuer(), ...caChain(), ...parts]);
    const { stdout } = await render(`manifests --image ${IMAGE} --ca-secret ${pki}/ca`, input);
    await apply(stdout);
    const jobs = documentsOf(stdout).filter(({ kind }) => kind === 'Job');
    for (const { metadata } of jobs) await jobSucceeds(namespace, metadata.name);

    const readinessProbe = { tcpSocket: { port: SERVER_PORT }, periodSeconds: 1 };
    await startServers(namespace, {
      mounts: ['daemon'],
      container: { command: ['node', '--eval', SERVER], readinessProbe },
    });
    const [{ status }] = await podsOf(namespace, 'workload=server');
    const container = { command: ['node', '--eval', client(status.podIP)], readinessProbe: undefined };
    const caller = { ...podOf(serverWorkload(namespace, { mounts: ['manager'], container })), restartPolicy: 'Never' };
    expect((await runPod(namespace, caller))[0].stdout).toBe('accepted');

    for (const job of jobs) {
      podOf(job).containers[0].args.push('--renew');
      expect((await runPod(namespace, podOf(job)))[0].said).toContain('Promoted');
    }
    expect((await runPod(namespace, caller))[0].stdout).toBe('accepted');
  });
});
