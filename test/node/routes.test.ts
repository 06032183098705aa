// `status --probe auto` on a laptop checks whether the API server itself can reach the pods.

import { describe, expect, test } from 'vitest';
import { cli, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { cluster, withNode } from '../support/e2e.ts';
import { control, SERVER_PORT, type ServerOptions } from '../support/node/servers.ts';
import { nodeSite } from '../support/node/site.ts';

async function installed(serviceSpec: object = {}, server: ServerOptions = {}, webhook: object = {}) {
  const site = await nodeSite(undefined, serviceSpec);
  await site.configure('', { timeoutSeconds: 2, ...webhook });
  await succeeds(site.run('ensure'));
  const [pod] = await site.startServers(server);
  const check = async (KUBECONFIG = cluster.admin) => {
    const line = `status --validating-name ${site.namespace} --probe auto -o json`;
    const { code, stdout } = await cli(words(line), { env: { KUBECONFIG } });
    return {
      code,
      said: JSON.parse(stdout)
        .findings.map(({ severity, message }) => `${severity}: ${message}`)
        .join('\n'),
    };
  };
  return { site, pod, check };
}

async function accountWith({ namespace }, subresource: string): Promise<string> {
  const rule = {
    apiGroups: ['*'],
    resources: ['services', 'endpointslices', subresource],
    verbs: ['list', 'get', 'create'],
  };
  return cluster.kubeconfig({}, { token: await cluster.account(namespace, [], [WEBHOOK_PERMISSIONS('get'), rule]) });
}

withNode("the API server's route", () => {
  describe.concurrent('to a pod', () => {
    test("is open, and the server's handler sees no request", async () => {
      const { site, pod, check } = await installed();
      expect(await check()).toEqual({ code: 0, said: '' });
      // One connection is the probe, and the other comes from the API server.
      expect(await control(site.namespace, pod)).toMatchObject({ connections: 2, requests: 0 });
    });

    test("is open if the server listens only on its pod's address", async () => {
      const { check } = await installed({}, { address: 'pod' });
      expect(await check()).toEqual({
        code: 0,
        said: expect.stringMatching(/^warning: .* the API server can connect/),
      });
    });

    test.each([
      ['drop', 'gets no answer'],
      ['reject with tcp reset', 'is refused'],
    ])('is blocked by a firewall rule "%s"', async (action, cause) => {
      const { site, pod, check } = await installed();
      const { status } = await cluster.get('Pod', pod, site.namespace);
      // This chain comes after kube-proxy has replaced the Service's address with the pod's.
      const rule = `ip daddr ${status.podIP} tcp dport ${SERVER_PORT} ${action}`;
      await cluster.sandbox.run(
        'nft',
        `table ip ${site.namespace} { chain c { type filter hook output priority filter; ${rule}; }; }`,
      );
      expect(await site.admit()).toContain('failed calling webhook');
      expect(await check()).toEqual({
        code: 3,
        said: expect.stringMatching(`^error: .*${cause}.*control plane to port ${SERVER_PORT}`),
      });
    });

    test.each(['Fail', 'Ignore'])('leads to a wrong targetPort, under failurePolicy %s', async (failurePolicy) => {
      const { check } = await installed({ ports: [{ port: SERVER_PORT, targetPort: 9 }] }, {}, { failurePolicy });
      expect(await check()).toEqual({
        code: 3,
        said: expect.stringMatching(/^error: .*port 9 of pod .* targetPort: kubectl edit[^\n]*$/),
      });
    });

    test('leads to a port with plain HTTP, which the user may not port-forward to', async () => {
      const { site, check } = await installed({ ports: [{ port: SERVER_PORT, targetPort: 8080 }] });
      expect(await check(await accountWith(site, 'pods/proxy'))).toEqual({
        code: 3,
        said: expect.stringMatching(/^error: .*Port 8080 of pod .* plain HTTP.* targetPort/),
      });
    });

    test('is only noted without the permission', async () => {
      const { site, check } = await installed();
      expect(await check(await accountWith(site, 'pods/portforward'))).toEqual({
        code: 0,
        said: expect.stringMatching(/^warning: .*pods\/proxy/),
      });
    });
  });
});
