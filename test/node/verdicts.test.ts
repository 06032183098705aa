// Outages that `status` finds without being asked to probe, and the commands that it prints for them.

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { cli, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { cluster, VALIDATING, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { runPod } from '../support/node/jobs.ts';
import { control } from '../support/node/servers.ts';
import { type NodeSite, nodeSite } from '../support/node/site.ts';
import { tlsValues, webhooks } from '../support/objects.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { output, scratch, until } from '../support/process.ts';
import { pathWith } from '../support/tools.ts';

const paste = (command: string) =>
  output('sh', ['-c', command], { env: { PATH: pathWith('kubectl'), KUBECONFIG: cluster.admin, HOME: scratch() } });

async function check({ namespace }: NodeSite, flags = '', KUBECONFIG = cluster.admin) {
  const line = `status -n ${namespace} --validating-name ${namespace} -o json ${flags}`;
  const { code, stdout } = await cli(words(line), { env: { KUBECONFIG } });
  const { findings } = JSON.parse(stdout);
  return {
    code,
    codes: findings.map((finding) => `${finding.severity} ${finding.code}`),
    said: findings.map(({ message }) => message).join('\n'),
    commands: findings.flatMap(({ commands }) => commands) as string[],
  };
}

/** Returns a working webhook whose pod never reloads, and has started in a later second than its Secret was written. */
async function installed(flags = '') {
  const site = await nodeSite();
  await site.configure();
  await succeeds(site.run(`ensure ${flags}`));
  await sleep(1100);
  const [pod] = await site.startServers();
  await site.works();
  return { site, pod };
}

withNode('status', () => {
  describe.concurrent('on the node', () => {
    test('probes a pod only if it started before its Secret changed, and fails only if calls do', async () => {
      const { site, pod } = await installed();
      const connections = async () => (await control(site.namespace, pod)).connections;
      const before = await connections();
      expect([await check(site), await connections()]).toMatchObject([{ code: 0, codes: [] }, before]);

      await succeeds(site.run('ensure --renew'));
      for (const flags of ['', '--secret-name tls'])
        expect(await check(site, flags)).toMatchObject({ code: 0, codes: ['warning server-not-reloaded'] });
      expect(await connections()).toBeGreaterThan(before);

      await succeeds(site.run('patch --drop-previous --force'));
      await until('calls to fail', site.admit);
      expect(await check(site, '--probe none')).toMatchObject({ code: 0, codes: [] });
      const lists = { apiGroups: ['*'], resources: ['services', 'endpointslices', 'pods', 'secrets'], verbs: ['list'] };
      const token = await cluster.account(site.namespace, [], [WEBHOOK_PERMISSIONS('get'), lists]);
      const withoutPortForward = await check(site, '--timeout 20s', cluster.kubeconfig({}, { token }));
      expect(withoutPortForward).toMatchObject({ code: 0, codes: ['warning not-checked'] });

      expect((await check(site, '--secret-name tls')).code).toBe(3);
      const { code, commands } = await check(site);
      expect([code, commands]).toEqual([3, [expect.stringContaining('kubectl rollout restart')]]);
      await paste(commands[0]);
      await site.works();
    });

    test.each([
      ['Fail', 3],
      ['Ignore', 0],
    ])('from a pod, a wrong targetPort under failurePolicy %s gives the exit code %i', async (failurePolicy, code) => {
      const site = await nodeSite(undefined, { ports: [{ port: 8443, targetPort: 9 }] });
      await site.configure('', { failurePolicy });
      await succeeds(site.run('ensure'));
      await site.startServers();
      const lists = { apiGroups: ['*'], resources: ['services', 'endpointslices'], verbs: ['list'] };
      await cluster.account(site.namespace, [], [WEBHOOK_PERMISSIONS('get'), lists]);
      const { items } = await cluster.must('GET', `/api/v1/namespaces/${site.namespace}/serviceaccounts`);
      const args = words(`status --validating-name ${site.namespace} --probe auto`);
      const pod = { serviceAccountName: items[0].metadata.name, containers: [{ name: 'status', image: IMAGE, args }] };
      const [result] = await runPod(site.namespace, pod);
      expect([result.code, result.stdout]).toEqual([code, expect.stringMatching(/Every\s+ready\s+endpoint/)]);
      expect((await site.admit()) !== '').toBe(code === 3);
    });

    test('prints the command that adopts a hand-made Secret for the wrong host', async () => {
      const site = await nodeSite();
      await site.addSecret('tls', tlsValues(makeServer(makeCa(), ['wrong.example.com'])));
      await site.configure();
      await site.startServers();
      for (const flags of ['', '--probe auto']) {
        const { code, said, commands } = await check(site, flags);
        expect([code, commands]).toEqual([3, [expect.stringMatching(/^webhook-certgen ensure .*--adopt/)]]);
        expect(said).not.toMatch(/targetPort|Add the CA/);
      }
      await paste((await check(site)).commands[0]);
      await site.works();
    });

    test('keeps the lifetime of a deleted Secret, and then reports the CA that is left over', async () => {
      const { site } = await installed('--validity 90d');
      await cluster.remove('Secret', 'tls', site.namespace);
      for (const flags of ['--secret-name tls', ''])
        expect((await check(site, flags)).commands[0]).toMatch(/^webhook-certgen ensure .*--validity=90d/);
      await paste((await check(site)).commands[0]);
      await paste(`kubectl rollout status deployment/server -n ${site.namespace}`);
      const { codes, commands } = await check(site);
      expect(codes).toEqual(['warning extra-ca']);
      await paste(commands[0]);
      expect([await check(site), await site.admit()]).toMatchObject([{ codes: [] }, '']);
    });

    test.each([
      ['its Secret has expired too', ''],
      ['its Secret has been renewed', '--renew'],
    ])(
      'gives advice that works for webhooks on Pods and Deployments that block their own server, if %s',
      async (_name, renew) => {
        const { site } = await installed('--validity 75s');
        if (renew) await succeeds(site.run(`ensure ${renew} --validity 1h`));
        const {
          webhooks: [hook],
        } = await cluster.get(VALIDATING, site.namespace);
        const onPods = {
          ...webhooks('Validating', '', site.service).webhooks[0],
          name: 'pods.example.com',
          clientConfig: hook.clientConfig,
          objectSelector: {},
          namespaceSelector: { matchLabels: { guarded: site.namespace } },
          rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        };
        const workloadRule = {
          apiGroups: ['apps'],
          apiVersions: ['v1'],
          operations: ['*'],
          resources: ['deployments', 'replicasets'],
        };
        const onWorkloads = { ...onPods, name: 'workloads.example.com', rules: [workloadRule] };
        await cluster.merge('Namespace', site.namespace, { metadata: { labels: { guarded: site.namespace } } });
        await cluster.merge(VALIDATING, site.namespace, { webhooks: [hook, onPods, onWorkloads] });
        await until('the certificate to expire', async () => (await site.admit()).includes('expired'), 120_000);

        const { code, commands } = await check(site);
        expect([code, commands.length]).toEqual([3, 4]);
        for (const command of commands) await paste(command);
        await site.works();
        const { webhooks: stored } = await cluster.get(VALIDATING, site.namespace);
        const conditions = stored.map(
          ({ failurePolicy, matchConditions = [] }) => `${failurePolicy} ${matchConditions.length}`,
        );
        expect(conditions.sort()).toEqual(['Fail 0', 'Fail 1', 'Fail 2']);
      },
    );
  });
});
