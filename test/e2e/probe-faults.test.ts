// Probes of servers that misbehave, against a real API server. The cases with real pods are in test/node.

import { createServer } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cli, fails, startCli, succeeds, words } from '../support/cli.ts';
import { pathOf, WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { freePort } from '../support/control-plane.ts';
import { type App, app, cluster, MUTATING, relay, VALIDATING, withCluster } from '../support/e2e.ts';
import { type Behaviour, faultyServer, storeSlice } from '../support/endpoints.ts';
import { apiService, base64, crd, encoded, secret } from '../support/objects.ts';
import { certify, makeCa, pemBlocks } from '../support/openssl.ts';
import { accountFolder, inPod, whyNoPods } from '../support/pod.ts';
import { launch, until } from '../support/process.ts';
import { listen } from '../support/proxies.ts';
import { BIN, skipBecause } from '../support/tools.ts';

const STAYS = /have not loaded the live certificate.*stays trusted/;
const admin = () => ({ env: { KUBECONFIG: cluster.admin } });
const caCount = async (site: App) => pemBlocks((await site.values()).ca).length;

/** Returns a site with one webhook configuration, whose server has the live certificate. */
async function installed(): Promise<App> {
  const site = await app();
  await site.install();
  await cluster.remove(MUTATING, site.namespace);
  return site;
}

/** Returns a site whose server still has the certificate from before a renewal. */
async function renewed(): Promise<App> {
  const site = await installed();
  await succeeds(site.ensure('--patch-mutating=false --renew --settle 0'));
  return site;
}

async function callPort({ namespace }: App, port: number): Promise<void> {
  const { webhooks } = await cluster.get(VALIDATING, namespace);
  webhooks[0].clientConfig.service.port = port;
  await cluster.merge(VALIDATING, namespace, { webhooks });
}

async function behindFaults(site: App, behave: (connection: number) => Behaviour) {
  const { port, seen } = await faultyServer(behave);
  await callPort(site, port);
  return seen;
}

/** Replaces the site's ExternalName with a Service that has no selector, so that the test can write its endpoints. */
async function withOwnEndpoints({ namespace, service }: App, spec: object = { ports: [{ port: service.port }] }) {
  await cluster.remove('Service', 'hook', namespace);
  await cluster.create({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'hook', namespace }, spec });
}

const drop = (site: App, flags: string) => site.patch(`--patch-mutating=false ${flags}`);

async function status({ namespace }: App, flags = '--probe auto') {
  const { code, stdout } = await cli(words(`status --validating-name ${namespace} -o json ${flags}`), admin());
  const { findings, targets } = JSON.parse(stdout);
  return { code, findings, basis: targets[0].entries[0].basis, codes: findings.map((f) => `${f.severity} ${f.code}`) };
}

withCluster('a server that misbehaves', () => {
  describe('before a drop', () => {
    test.each<Behaviour>(['close', 'alert'])(
      'keeps its CA after it has shown an earlier certificate, although every later probe meets "%s"',
      async (fault) => {
        const site = await renewed();
        const seen = await behindFaults(site, (connection) => (connection <= 3 ? site.server.port : fault));
        await fails(drop(site, '--drop-previous --timeout 6s'), 1, STAYS);
        expect(seen.connections).toBeGreaterThan(4);
        expect(await caCount(site)).toBe(2);
      },
    );

    test('keeps its CA if it stops listening after it has shown an earlier certificate', async () => {
      const site = await renewed();
      const { seen, result } = site.start(`patch --validating-name ${site.namespace} --drop-previous --timeout 6s`);
      await until('the first probe', () => STAYS.test(seen.stderr));
      site.server.stop();
      await fails(result, 1, STAYS);
      expect(await caCount(site)).toBe(2);
    });

    test('is probed again by --drop-previous if the first probes fail, and keeps its CA', async () => {
      const site = await renewed();
      const faults: Behaviour[] = ['close', 'plain text'];
      await behindFaults(site, (connection) => faults[connection - 1] ?? site.server.port);
      await fails(drop(site, '--drop-previous --timeout 8s'), 1, STAYS);
      expect(await caCount(site)).toBe(2);
    });

    test('keeps its CA if it requires a client certificate with TLS 1.2', async () => {
      const site = await installed();
      const { cert, key } = await site.values();
      await succeeds(site.ensure('--patch-mutating=false --renew --settle 0'));
      await callPort(site, await listen(createServer({ cert, key, maxVersion: 'TLSv1.2', requestCert: true })));
      expect((await succeeds(drop(site, '--drop-previous-after 0'))).warnings).toEqual([expect.stringMatching(STAYS)]);
      expect(await caCount(site)).toBe(2);
    });

    test.each<Behaviour>(['stall', 'close', 'alert'])(
      'that always meets "%s" keeps its CA without --force',
      async (fault) => {
        const site = await renewed();
        await behindFaults(site, () => fault);
        await fails(
          drop(site, '--drop-previous --timeout 6s'),
          1,
          /Could not check.*old key is still trusted.*--force/,
        );
        const { warnings } = await succeeds(drop(site, '--drop-previous-after 0 --timeout 6s'));
        expect([warnings, await caCount(site)]).toEqual([[expect.stringContaining('until a later run drops it')], 2]);
        await succeeds(drop(site, '--drop-previous-after 0 --force'), 'Dropped 1 previous CA');
      },
    );

    test('is probed only once in a dry run', async () => {
      const site = await renewed();
      const seen = await behindFaults(site, () => 'close');
      await succeeds(drop(site, '--drop-previous --dry-run'), /Could not check.*stays trusted/);
      expect(seen.connections).toBe(1);
    });

    test('does not delay the repair of a wiped caBundle', async () => {
      const site = await renewed();
      const { port } = await faultyServer(() => 'close');
      const { webhooks } = await cluster.get(VALIDATING, site.namespace);
      webhooks[0].clientConfig = { service: { ...site.service, port } };
      await cluster.merge(VALIDATING, site.namespace, { webhooks });
      const { child, seen, result } = site.start(`patch --validating-name ${site.namespace} --drop-previous`);
      await until('the wait', () => seen.stderr.includes('Waiting: Could not check'));
      child.kill();
      await fails(result, 1, 'Patched');
      const { clientConfig } = (await cluster.get(VALIDATING, site.namespace)).webhooks[0];
      expect([clientConfig.caBundle, await caCount(site)]).toEqual([base64((await site.values()).ca), 2]);
    });

    test.skipIf(skipBecause(whyNoPods()))(
      'counts as absent if its address refuses the connection, but only from inside the cluster and if it is not ready',
      async () => {
        const site = await renewed();
        await withOwnEndpoints(site);
        const ports = [{ name: '', port: await freePort() }];
        const setReady = (ready: boolean) =>
          storeSlice(site.namespace, 'hook', {
            ports,
            endpoints: [{ addresses: ['127.0.0.1'], conditions: { ready } }],
          });
        await setReady(false);
        const outside = await succeeds(drop(site, '--drop-previous --dry-run'));
        expect(outside.warnings).toEqual([expect.stringContaining('Could not check which certificate')]);

        const rules = [WEBHOOK_PERMISSIONS('get'), { apiGroups: ['*'], resources: ['*'], verbs: ['list'] }];
        const token = await cluster.account(site.namespace, ['get'], rules);
        const folder = accountFolder({ token, 'ca.crt': cluster.root.cert, namespace: site.namespace });
        const args = words(`patch --secret-name tls --validating-name ${site.namespace} --drop-previous --dry-run`);
        const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(cluster.port) };
        const inside = () => launch('unshare', inPod(folder, [process.execPath, BIN, ...args]), { env }).exit;
        const { stderr } = await inside();
        expect(stderr).toMatch(/The drop does not wait for 127.0.0.1.*refused.*Would drop/s);
        expect(stderr).not.toContain('"warning"');
        await setReady(true);
        await until('the CA to stay', async () => /Could not check.*refused/.test((await inside()).stderr));
      },
    );
  });

  describe('in status', () => {
    test.each<[Behaviour, string, number, number]>([
      ['alert', 'error server-tls-error', 3, 3],
      ['plain text', 'error server-tls-error', 3, 3],
      ['close', 'warning server-unreachable', 0, 1],
    ])('"%s" is %s', async (fault, finding, exit, exitByAddress) => {
      const site = await installed();
      const { port } = await faultyServer(() => fault);
      await callPort(site, port);
      await until('a failed admission', site.admit);
      expect(await status(site)).toMatchObject({ code: exit, codes: [finding] });
      expect((await status(site, `--probe 127.0.0.1:${port}`)).code).toBe(exitByAddress);
    });

    test('only the TCP port of the Service is probed, although a UDP port with that number comes first', async () => {
      const site = await installed();
      const { port } = site.service;
      const udp = { name: 'udp', protocol: 'UDP', port };
      await withOwnEndpoints(site, { ports: [udp, { name: 'tcp', port }] });
      const ports = [
        { ...udp, port: (await faultyServer(() => 'alert')).port },
        { name: 'tcp', port },
      ];
      await storeSlice(site.namespace, 'hook', { ports, endpoints: [{ addresses: ['127.0.0.1'] }] });
      expect(await status(site)).toMatchObject({ code: 0, codes: [], basis: 'server' });

      await withOwnEndpoints(site, { ports: [udp] });
      expect(await status(site)).toMatchObject({ code: 3, codes: ['error port-missing'] });
    });

    test.each([
      [['IPv4', 'IPv6'], []],
      [['IPv6', 'IPv4'], ['warning server-unreachable']],
    ])('a Service with the families %j is probed only in the first', async (ipFamilies, codes) => {
      const site = await installed();
      const ports = [{ name: '', port: site.service.port }];
      await withOwnEndpoints(site, { ports, ipFamilies, ipFamilyPolicy: 'RequireDualStack' });
      await storeSlice(site.namespace, 'v4', { ports, endpoints: [{ addresses: ['127.0.0.1'] }] });
      await storeSlice(site.namespace, 'v6', { ports, addressType: 'IPv6', endpoints: [{ addresses: ['::1'] }] });
      const report = await status(site);
      expect([report.codes, report.basis]).toEqual([codes, codes.length > 0 ? 'secret' : 'server']);
    });

    test('SIGTERM during the probes makes the report incomplete', async () => {
      const site = await installed();
      const seen = await behindFaults(site, () => 'stall');
      const { child, result } = site.start(`status --validating-name ${site.namespace} --probe auto -o prometheus`);
      await until('the probe', () => seen.connections > 0);
      child.kill('SIGTERM');
      expect(await result).toMatchObject({ code: 1, stdout: expect.stringMatching(/^webhook_certgen_complete 0$/m) });
    });

    test('so does --timeout, when there are too many silent endpoints to probe', async () => {
      const site = await installed();
      await withOwnEndpoints(site);
      const { port } = await faultyServer(() => 'stall');
      const endpoints = Array.from({ length: 400 }, (_, index) => ({
        addresses: ['127.0.0.1'],
        targetRef: { kind: 'Pod', name: `server-${index}` },
      }));
      await storeSlice(site.namespace, 'hook', { ports: [{ name: '', port }], endpoints });
      const line = `status --validating-name ${site.namespace} --probe auto -o prometheus --timeout 4s`;
      expect(await site.run(line)).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/^webhook_certgen_complete 0$/m),
      });
    });

    test('an APIService that is not available is an error wherever a missing endpoint is one', async () => {
      const site = await installed();
      const name = 'v1.unavailable.example.com';
      const { port } = await faultyServer(() => 'close');
      await cluster.create(apiService(name, { ...site.service, port }));
      onTestFinished(() => cluster.remove('APIService', name));
      await succeeds(site.run(`patch --apiservice-name ${name}`));
      await until('the condition', async () => JSON.stringify(await cluster.get('APIService', name)).includes('False'));
      expect((await cluster.api('GET', '/apis/unavailable.example.com/v1')).status).toBe(503);

      const line = `status --apiservice-name ${name} -o json`;
      const [survey, forSecret] = [await cli(words(line), admin()), await site.run(line)];
      expect([survey.code, forSecret.code]).toEqual([3, 0]);
      expect([survey, forSecret].map(({ stdout }) => JSON.parse(stdout).findings)).toMatchObject([
        [
          {
            code: 'apiservice-unavailable',
            severity: 'error',
            message: expect.stringContaining('FailedDiscoveryCheck'),
          },
        ],
        [{ code: 'apiservice-unavailable', severity: 'warning' }, { code: 'target-not-selected' }],
      ]);
    });

    test('a certificate with no subject alternative names is replaced by the printed command', async () => {
      const site = await app();
      const ca = makeCa();
      const pair = certify(`/CN=${site.host}`, ['extendedKeyUsage=serverAuth'], ca);
      await cluster.create(secret(site.namespace, { 'ca.crt': ca.cert, 'tls.crt': pair.cert, 'tls.key': pair.key }));
      await succeeds(site.patch());
      site.server.load(pair);
      await until('the refusal', async () => (await site.admit()).includes('Common Name'));

      const [{ message, commands }] = (await status(site)).findings;
      expect(message).toContain('has no subject alternative names');
      expect(commands).toEqual([expect.stringContaining('--adopt')]);
      await succeeds(cli([...words(commands[0]).slice(1), '--settle=0'], admin()));
      await site.reload('tls.crt', 'tls.key').then(site.works);
    });
  });

  describe('with --wait', () => {
    test('an API group with no CRD yet is waited for', async () => {
      const site = await installed();
      const line = 'status --crd-api-groups late.example.com';
      expect((await cli(words(line), admin())).code).toBe(0);
      expect((await cli(words(`${line} --wait --timeout 3s`), admin())).code).toBe(3);

      const { seen, result } = startCli(words(`${line} --wait`), admin());
      await until('the wait', () => seen.stderr.includes('Waiting for the webhooks (target-missing).'));
      await cluster.create(crd('things.late.example.com', site.service));
      await succeeds(site.run('patch --crd-api-groups late.example.com'));
      expect((await succeeds(result)).stdout).toContain('Checked 1 Service. No problems found.');
    });

    test.each([
      [['get', 'list'], (lists: number) => lists === 1],
      [['list'], (lists: number) => lists > 1],
    ])('a Secret that is repaired meanwhile is noticed with the verbs %j', async (verbs, isExpected) => {
      const site = await installed();
      const values = await site.values();
      await cluster.create(secret(site.namespace, { other: 'a' }, { metadata: { name: 'unrelated' } }));
      await cluster.merge('Service', 'hook', { spec: { selector: { app: 'hook' } } }, site.namespace);
      await cluster.create({
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { name: 'default', namespace: site.namespace },
      });
      const spec = { containers: [{ name: 'a', image: 'a' }], volumes: [{ name: 'a', secret: { secretName: 'tls' } }] };
      await cluster.must('POST', pathOf('Pod', '', site.namespace), {
        metadata: { name: 'a', labels: { app: 'hook' } },
        spec,
      });
      await cluster.merge('Secret', 'tls', { data: encoded({ key: makeCa().key }) }, site.namespace);

      const network = { apiGroups: ['*'], resources: ['services', 'endpointslices'], verbs: ['list'] };
      const token = await cluster.account(site.namespace, verbs, [WEBHOOK_PERMISSIONS('get'), network]);
      const via = await relay();
      const env = { KUBECONFIG: cluster.kubeconfig({ server: via.url }, { token }) };
      const { result } = startCli(words(`status --validating-name ${site.namespace} --wait`), { env });
      await until('three checks', () => via.calls().filter((call) => call === 'GET services').length >= 3);
      await cluster.merge('Secret', 'tls', { data: encoded(values) }, site.namespace);
      await succeeds(result, '(key-mismatch)');
      expect(via.calls().filter((call) => call === 'GET secrets').length).toSatisfy(isExpected);
      expect(via.calls()).not.toContain('GET secrets/unrelated');
    });
  });
});
