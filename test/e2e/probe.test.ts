// `status` on Services with pods, with and without asking them. A real admission is the judge.

import { once } from 'node:events';
import { createServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { cli, startCli, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_RIGHTS } from '../support/cluster.ts';
import { cluster, withCluster } from '../support/e2e.ts';
import { crd, encoded } from '../support/objects.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { seeded, until } from '../support/process.ts';
import { SEEDED } from '../support/property.ts';
import { podSite, type Reach, type Site, tlsValues } from '../support/service.ts';

const run = (line: string, KUBECONFIG = cluster.admin) => cli(words(line), { env: { KUBECONFIG } });
const ca = makeCa();
const otherCa = makeCa('/CN=Other CA');

async function check({ namespace }: Site, flags = '') {
  const { code, stdout } = await run(`status --validating-name ${namespace} -o json ${flags}`);
  const { findings, targets } = JSON.parse(stdout);
  const found = findings.filter((finding) => finding.code !== 'not-checked');
  return {
    code,
    basis: targets[0].entries[0].basis,
    codes: [...new Set(found.map(({ severity, code }) => `${severity} ${code}`))].join(),
    said: found.map(({ message }) => message).join('\n'),
  };
}

/** A Secret `tls` for the host, and one pod that serves it. */
async function working(at: Site, ...alsoMounted: string[]) {
  const serves = makeServer(ca, [at.host]);
  await at.addSecret('tls', tlsValues(serves, ca));
  await at.addPod({ serves, mounts: ['tls', ...alsoMounted] });
  return serves;
}

interface Row {
  name: string;
  setUp(at: Site): Promise<unknown>;
  /** Whether calls pass now. */
  passes: boolean;
  unprobed: string;
  probed?: string;
  says?: RegExp;
  spec?: object;
  webhook?: object;
}

const ROWS: Row[] = [
  { name: 'all is well', setUp: working, passes: true, unprobed: '' },
  {
    name: 'no endpoint is ready',
    setUp: (at) => at.addPod({ ready: false }),
    passes: false,
    unprobed: 'error no-endpoints',
    says: /\(hook0.example.com\): Service .* kubectl get pods --selector=app=hook/,
  },
  {
    name: 'the same, fail-open',
    setUp: (at) => at.addPod({ ready: false }),
    webhook: { failurePolicy: 'Ignore' },
    passes: true,
    unprobed: 'warning no-endpoints',
  },
  {
    name: 'the same, with no rules',
    setUp: (at) => at.addPod({ ready: false }),
    webhook: { rules: [] },
    passes: true,
    unprobed: 'warning no-endpoints',
  },
  {
    name: 'the mounted Secret is gone',
    setUp: (at) => at.addPod({ serves: makeServer(ca, [at.host]), mounts: ['tls'] }),
    passes: true,
    unprobed: 'error secret-missing',
    says: /Secret ns\d+\/tls does not exist.*--restart=deployment\/server/,
  },
  {
    name: "the mounted Secret's key does not match",
    setUp: (at) =>
      working(at).then(() => cluster.merge('Secret', 'tls', { data: encoded({ 'tls.key': ca.key }) }, at.namespace)),
    passes: true,
    unprobed: 'error key-mismatch',
    says: /No new pod can load Secret ns\d+\/tls/,
  },
  {
    name: "the Service also selects another program's pod",
    setUp: (at) => working(at).then(() => at.addPod({ serves: makeServer(otherCa, ['ui']), deployment: 'ui' })),
    passes: false,
    unprobed: 'warning stray-pod',
    probed: 'error bundle-untrusted,error host-not-covered',
    says: /pod ns\d+\/ui-1a-1 serves \(for ui\).*narrow the Service's selector: kubectl edit service\/hook/,
  },
  {
    name: 'the pods mount a Secret for another host and CA, and the right one lies unused',
    async setUp(at) {
      const serves = makeServer(otherCa, ['elsewhere']);
      await at.addSecret('wrong', tlsValues(serves));
      await at.addSecret('tls', tlsValues(makeServer(ca, [at.host])));
      await at.addPod({ serves, mounts: ['wrong'] });
    },
    passes: false,
    unprobed: 'warning secret-unclear',
    probed: 'error bundle-untrusted,error host-not-covered',
  },
  {
    name: 'the Service is headless',
    spec: { clusterIP: 'None' },
    setUp: working,
    passes: false,
    unprobed: 'warning service-headless',
  },
  {
    name: 'the server speaks only HTTP/2',
    async setUp(at) {
      const pair = await working(at);
      const [{ server, address }] = at.pods.values();
      server.stop();
      const strict = createServer({ ...pair, ALPNProtocols: ['h2'] }).listen(at.port, address);
      onTestFinished(() => void strict.close());
      await once(strict, 'listening');
    },
    passes: false,
    unprobed: '',
    probed: 'error server-http2-only',
  },
  {
    name: 'the pods mount an intermediate CA and sign their own certificate',
    async setUp(at) {
      const middle = makeCa('/CN=Middle', ca);
      const { cert, key } = makeServer(middle, [at.host]);
      await at.addSecret('signer', tlsValues(middle, ca));
      await at.addPod({ serves: { cert: cert + middle.cert, key }, mounts: ['signer'] });
    },
    passes: true,
    unprobed: '',
  },
  {
    name: 'the pods mount a wildcard for metrics',
    async setUp(at) {
      await at.addSecret('metrics', tlsValues(makeServer(otherCa, [`*.${at.namespace}.svc`])));
      await at.addPod({ serves: makeServer(ca, [at.host]), mounts: ['metrics'] });
    },
    passes: true,
    unprobed: 'warning secret-unclear',
    probed: '',
  },
  {
    name: 'an EC key has an RSA label',
    async setUp(at) {
      const key = (await working(at)).key.replaceAll('EC PRIVATE', 'RSA PRIVATE');
      await cluster.merge('Secret', 'tls', { data: encoded({ 'tls.key': key }) }, at.namespace);
    },
    passes: true,
    unprobed: 'warning key-unreadable',
    says: /EC key .*RSA/,
  },
];

withCluster('status, on a Service with pods', () => {
  test.each(ROWS)('$name', async ({ setUp, spec, webhook, passes, unprobed, probed = unprobed, says = /^/ }) => {
    const at = await podSite('kubelet', undefined, spec);
    await setUp(at);
    await at.configure(ca.cert, webhook);
    expect((await at.admit()) === '').toBe(passes);
    const [blind, asked] = await Promise.all([check(at), check(at, '--probe auto')]);
    expect([blind.codes, asked.codes]).toEqual([unprobed, probed]);
    expect([blind.code, asked.code]).toEqual([unprobed, probed].map((codes) => (codes.includes('error') ? 3 : 0)));
    expect(asked.said).toMatch(says);
  });

  test('a webhook on the API server itself needs no bundle', async () => {
    const at = await podSite();
    await at.configure('', {
      clientConfig: { service: { name: 'kubernetes', namespace: 'default', path: '/healthz' } },
    });
    expect(await at.admit()).not.toMatch(/x509|tls/);
    expect(await check(at, '--wait')).toMatchObject({ code: 0, codes: '' });
  });

  test('a conversion is not called while its CRD has one version', async () => {
    const object = crd('singles.example.com', { name: 'absent', namespace: 'default' });
    object.spec.versions.pop();
    await cluster.create(object);
    const single = { apiVersion: 'example.com/v1', kind: 'Ksingles', metadata: { name: 'a' } };
    await until(
      'a write',
      async () => (await cluster.api('POST', '/apis/example.com/v1/singles', single)).status === 201,
    );
    const { stdout } = await succeeds(run('status --crds singles.example.com'));
    expect(stdout).toMatch(/warning: no Service/);
  });

  test('--service with no Secret checks only its callers, and a mistyped one is an error', async () => {
    const at = await podSite();
    await working(at);
    await at.configure(ca.cert);
    expect((await succeeds(run(`status -n ${at.namespace} --service hook`))).stdout).toMatch(
      /No server was asked.*\n1 Service or URL, 1 entry: 0 with errors/,
    );
    expect(await run(`status -n ${at.namespace} --service hok`)).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/No entry calls/),
    });
  });

  test('with no right to forward, and pods out of reach, it says both and not "Healthy"', async () => {
    const at = await podSite();
    await working(at);
    await at.configure(ca.cert);
    const network = { apiGroups: ['', 'discovery.k8s.io'], resources: ['services', 'endpointslices'], verbs: ['list'] };
    const token = await cluster.account(at.namespace, ['get'], [WEBHOOK_RIGHTS('get'), network]);
    const line = `status -n ${at.namespace} --secret-name tls --validating-name ${at.namespace} --probe auto`;
    const { stdout } = await succeeds(run(line, cluster.kubeconfig({}, { token })));
    expect(stdout.replace(/\s+/g, ' ')).toMatch(
      /pods\/portforward; at 127.0.0.9:\d+: ECONNREFUSED.*not every server answered/,
    );
    expect((await succeeds(run(line))).stdout).toMatch(/Server +server-1a-0: live certificate.*\nHealthy.\n$/s);
  });

  test('--wait ends only when the target is there, has a bundle, and has a server that it trusts', async () => {
    const at = await podSite();
    const flags = `-n ${at.namespace} --validating-name ${at.namespace}`;
    const { seen, result } = startCli(words(`status --wait ${flags}`), { env: { KUBECONFIG: cluster.admin } });
    const waitsFor = (text: string) => until(text, () => seen.stderr.includes(text));
    await waitsFor('does not exist');
    await at.configure('');
    await waitsFor('no ready endpoint');
    const server = await at.addPod({ serves: makeServer(otherCa, [at.host]) });
    await waitsFor('no caBundle');
    await succeeds(run(`ensure --secret-name tls ${flags}`));
    await waitsFor('does not trust');
    server.load((await cluster.values(at.namespace)) as never);
    await succeeds(result);
    expect(await at.admit()).toBe('');

    server.stop();
    const { code, stdout } = await run(`status --wait --timeout 3s -o json ${flags}`);
    expect([code, JSON.parse(stdout).findings.map((finding) => finding.code)]).toEqual([
      3,
      ['server-unreachable', 'not-ready'],
    ]);
  });

  test.each<Reach>(['direct', 'kubelet'])(
    '%s: errors are where calls fail, or would after a restart',
    async (reach) => {
      const verdicts = new Set<boolean>();
      for (let round = 0; round < Number(process.env.PROBE_RUNS ?? 15); round++) {
        const random = seeded(SEEDED.seed * 1000 + round * 2 + Number(reach === 'direct'));
        const pick = <T>(...choices: T[]): T => choices[Math.floor(random() * choices.length)];
        const at = await podSite(reach);
        const good = () => makeServer(ca, [at.host]);
        const any = () =>
          pick(
            good,
            good,
            good,
            good,
            () => makeServer(otherCa, [at.host]),
            () => makeServer(ca, ['old']),
          )();

        const stored = pick(any, any, any, () => undefined)();
        if (stored) await at.addSecret('tls', tlsValues(stored));
        if (pick(true, false)) await at.addSecret('leftover', tlsValues(any()));
        const withMetrics = pick(true, false, false);
        if (withMetrics)
          await at.addSecret('metrics', tlsValues(makeServer(makeCa('/CN=Metrics'), [`*.${at.namespace}.svc`])));
        const mounts = [...(stored || pick(true, false, false) ? ['tls'] : []), ...(withMetrics ? ['metrics'] : [])];
        for (let pods = pick(1, 2, 2, 3); pods > 0; pods--)
          await at.addPod({ serves: pick(stored, stored, undefined) ?? any(), mounts, ready: random() < 0.85 });
        await at.configure(pick(ca.cert, ca.cert, ca.cert, otherCa.cert + ca.cert, otherCa.cert, ''));

        const { code, said } = await check(at, '--probe auto');
        let works = (await at.admit()) === '' && (stored !== undefined || !mounts.includes('tls'));
        if (stored) for (const { server } of at.pods.values()) server.load(stored);
        works &&= (await at.admit()) === '';
        expect(code, `round ${round}: ${said}`).toBe(works ? 0 : 3);
        verdicts.add(works);
      }
      expect(verdicts.size).toBe(2);
    },
  );
});
