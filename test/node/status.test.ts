// `status` on Services with real pods, with and without probes. A real admission shows what the verdict should be.

import { describe, expect, test } from 'vitest';
import { cli, startCli, succeeds, words } from '../support/cli.ts';
import { pathOf, WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { cluster, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { runPod } from '../support/node/jobs.ts';
import { control, podsOf, type ServerOptions, serverWorkload } from '../support/node/servers.ts';
import { nodeSite, type NodeSite as Site } from '../support/node/site.ts';
import { crd, encoded, tlsValues } from '../support/objects.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { output, scratch, seeded, until } from '../support/process.ts';
import { SEEDED } from '../support/property.ts';
import { pathWith } from '../support/tools.ts';

const run = (line: string, KUBECONFIG = cluster.admin) => cli(words(line), { env: { KUBECONFIG } });
const paste = (command: string) =>
  output('sh', ['-c', command], { env: { PATH: pathWith('kubectl'), KUBECONFIG: cluster.admin, HOME: scratch() } });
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
    commands: found.flatMap(({ commands }) => commands),
  };
}

/** Creates a Secret `tls` for the host, and one pod that serves it. */
async function working(at: Site, options?: ServerOptions) {
  const serves = makeServer(ca, [at.host]);
  await at.addSecret('tls', tlsValues(serves, ca));
  await at.startServers(options);
  return serves;
}

/** Creates a server that never becomes ready, and waits until its pod's status includes `shown`. */
async function neverReady(at: Site, options: ServerOptions = {}, shown = '"running"') {
  const pod = { readinessGates: [{ conditionType: 'example.com/never' }], ...options.pod };
  const server = { serves: makeServer(ca, [at.host]), mounts: [], ...options, pod };
  const { metadata } = await cluster.create(serverWorkload(at.namespace, server));
  const statuses = async () => (await podsOf(at.namespace, `workload=${metadata.name}`)).map(({ status }) => status);
  await until(shown, async () => JSON.stringify(await statuses()).includes(shown));
}

async function withDeletedSecret(at: Site) {
  await working(at);
  await cluster.remove('Secret', 'tls', at.namespace);
}

interface Row {
  name: string;
  setUp(at: Site): Promise<unknown>;
  /** Whether calls pass now. */
  passes: boolean;
  unprobed: string;
  probed?: string;
  says?: RegExp;
  /** What the first printed command outputs. */
  shows?: RegExp;
  spec?: object;
  webhook?: object;
}

const ROWS: Row[] = [
  { name: 'all is well', setUp: working, passes: true, unprobed: '' },
  {
    name: 'no endpoint is ready',
    setUp: neverReady,
    passes: false,
    unprobed: 'error no-endpoints',
    says: /\(hook0.example.com\): Service .* not ready: server-\S+ \(ReadinessGatesNotReady\).* kubectl describe pod/,
    shows: /Readiness Gates/,
  },
  {
    name: 'the server crashes',
    setUp: (at) => neverReady(at, { container: { command: ['node', '-e', 'throw "no config"'] } }, 'CrashLoopBackOff'),
    passes: false,
    unprobed: 'error no-endpoints',
    says: /server-\S+ \((CrashLoopBackOff|Error)\).* kubectl logs server-/,
    shows: /no config/,
  },
  {
    name: 'the image is not on the node',
    setUp: (at) => neverReady(at, { container: { image: 'absent:1', imagePullPolicy: 'Never' } }, 'ErrImageNeverPull'),
    passes: false,
    unprobed: 'error no-endpoints',
    says: /server-\S+ \(ErrImageNeverPull\).* kubectl describe pod/,
    shows: /not present with pull policy of Never/,
  },
  {
    name: 'the pod cannot be scheduled',
    setUp: (at) => neverReady(at, { pod: { nodeSelector: { disk: 'none' } } }, 'Unschedulable'),
    passes: false,
    unprobed: 'error no-endpoints',
    says: /server-\S+ \(Unschedulable\)/,
  },
  {
    name: 'the selector matches no pod',
    spec: { selector: { app: 'typo' } },
    setUp: working,
    passes: false,
    unprobed: 'error no-endpoints',
    says: /Its selector \(app=typo\) matches no running pod/,
    shows: /app=hook/,
  },
  {
    name: 'the targetPort is wrong',
    spec: { ports: [{ port: 8443, targetPort: 9443 }] },
    setUp: working,
    passes: false,
    unprobed: '',
    probed: 'error server-unreachable',
    says: /cannot connect to port 9443 of pod \S+, because the connection is refused.*correct the Service's targetPort/,
  },
  {
    name: 'the targetPort names no container port',
    spec: { ports: [{ port: 8443, targetPort: 'https' }] },
    setUp: working,
    passes: false,
    unprobed: 'error no-endpoints',
    says: /container port named "https"/,
  },
  {
    name: 'the targetPort speaks plain HTTP',
    spec: { ports: [{ port: 8443, targetPort: 8080 }] },
    setUp: working,
    passes: false,
    unprobed: '',
    probed: 'error server-tls-error',
  },
  {
    name: 'the server answers every handshake with a TLS alert',
    // The server's key is not an RSA key, so it has no cipher to offer.
    setUp: (at) => working(at, { tls: { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-RSA-AES128-GCM-SHA256' } }),
    passes: false,
    unprobed: '',
    probed: 'error server-tls-error',
    says: /TLS alert/,
  },
  {
    name: 'the server generates its own certificate',
    setUp: (at) => at.startServers({ serves: makeServer(undefined, [at.host]), mounts: [] }),
    passes: false,
    unprobed: '',
    isProbedByDefault: true,
    probed: 'error bundle-untrusted',
    says: /probably generates its own.*kubectl logs server-/,
  },
  {
    name: 'the same, fail-open',
    setUp: neverReady,
    webhook: { failurePolicy: 'Ignore' },
    passes: true,
    unprobed: 'warning no-endpoints',
  },
  {
    name: 'the same, with no rules',
    setUp: neverReady,
    webhook: { rules: [] },
    passes: true,
    unprobed: 'warning no-endpoints',
  },
  {
    name: 'the mounted Secret is gone',
    setUp: withDeletedSecret,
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
    says: /New pods cannot load the certificate in Secret ns\d+\/tls/,
  },
  {
    name: "the Service also selects another program's pod",
    setUp: (at) =>
      working(at).then(() => at.startServers({ name: 'ui', serves: makeServer(otherCa, ['ui']), mounts: [] })),
    passes: false,
    unprobed: 'warning stray-pod',
    isProbedByDefault: true,
    probed: 'error bundle-untrusted,error host-not-covered',
    says: /pod ns\d+\/ui-\S+ serves\..*narrow the Service's selector: kubectl edit service\/hook.*valid only for ui\./s,
  },
  {
    name: 'the pods mount a Secret for another host and CA, and the right one lies unused',
    async setUp(at) {
      const serves = makeServer(otherCa, ['elsewhere']);
      await at.addSecret('wrong', tlsValues(serves));
      await at.addSecret('tls', tlsValues(makeServer(ca, [at.host])));
      await at.startServers({ mounts: ['wrong'] });
    },
    passes: false,
    unprobed: 'warning secret-unclear',
    isProbedByDefault: true,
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
    setUp: (at) => working(at, { tls: { ALPNProtocols: ['h2'] } }),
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
      await at.startServers({ serves: { cert: cert + middle.cert, key }, mounts: ['signer'] });
    },
    passes: true,
    unprobed: '',
  },
  {
    name: 'the pods mount a wildcard for metrics',
    async setUp(at) {
      await at.addSecret('metrics', tlsValues(makeServer(otherCa, [`*.${at.namespace}.svc`])));
      await at.startServers({ serves: makeServer(ca, [at.host]), mounts: ['metrics'] });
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

/** Waits until kube-proxy has caught up with the pods, and admissions give the expected result. */
const admissions = (at: Site, pass: boolean) =>
  until(`admissions to ${pass ? 'pass' : 'fail'}`, async () => ((await at.admitOnEveryPod()) === '') === pass);

withNode('status', () => {
  describe.concurrent('on a Service with pods', () => {
    test.each(ROWS)(
      '$name',
      async ({ setUp, spec, webhook, passes, unprobed, probed = unprobed, isProbedByDefault, says = /^/, shows }) => {
        const at = await nodeSite(undefined, spec);
        await setUp(at);
        await at.configure(ca.cert, webhook);
        await admissions(at, passes);
        const [blind, asked] = await Promise.all([check(at, '--probe none'), check(at, '--probe auto')]);
        if (isProbedByDefault) expect((await check(at)).codes).toBe(probed);
        expect([blind.codes, asked.codes]).toEqual([unprobed, probed]);
        expect([blind.code, asked.code]).toEqual([unprobed, probed].map((codes) => (codes.includes('error') ? 3 : 0)));
        expect(asked.said).toMatch(says);
        if (shows) expect(await paste(asked.commands[0])).toMatch(shows);
      },
    );

    test.each(['', '-n NAMESPACE --secret-name tls'])(
      'with "%s", the printed command recreates a deleted Secret with both sets of key names',
      async (flags) => {
        const at = await nodeSite();
        await withDeletedSecret(at);
        await at.configure(ca.cert);
        await paste((await check(at, flags.replace('NAMESPACE', at.namespace))).commands[0]);
        const { ca: bundle, cert, key, ...copies } = await at.values();
        expect(copies).toEqual({ 'ca.crt': bundle, 'tls.crt': cert, 'tls.key': key });
        await paste(`kubectl rollout restart deployment/server -n ${at.namespace}`);
        await succeeds(at.run('status --wait --timeout 2m'));
        await at.works();
      },
    );

    test('a terminating pod that still serves gets the calls, as long as no pod is ready', async () => {
      const at = await nodeSite();
      await working(at, { pod: { terminationGracePeriodSeconds: 300 } });
      await at.configure(ca.cert);
      await at.works();
      await cluster.remove('Deployment', 'server', at.namespace);
      const slices = `/apis/discovery.k8s.io/v1/namespaces/${at.namespace}/endpointslices`;
      await until('the endpoint', async () => (await cluster.api('GET', slices)).raw.includes('"terminating":true'));
      // The wait also gives kube-proxy the time to apply the change.
      expect(await check(at, '--wait --timeout 20s')).toMatchObject({ code: 3, codes: 'error not-ready' });
      expect(await at.admitOnEveryPod()).toBe('');
      expect(await check(at, '--probe auto')).toMatchObject({ code: 0, codes: '', basis: 'server' });

      const [{ metadata }] = await podsOf(at.namespace);
      await control(at.namespace, metadata.name, { serves: makeServer(otherCa, [at.host]) });
      await admissions(at, false);
      await at.startServers({ name: 'next' });
      await at.works();
      expect(await check(at, '--probe auto')).toMatchObject({ code: 0, codes: '' });
    });

    test('a webhook on the API server itself needs no bundle', async () => {
      const at = await nodeSite();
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
      const at = await nodeSite();
      await working(at);
      await at.configure(ca.cert);
      expect((await succeeds(run(`status -n ${at.namespace} --service hook`))).stdout).toMatch(
        /add --probe=auto\.\nChecked 1 Service\. No problems found\.\n$/,
      );
      expect(await run(`status -n ${at.namespace} --service hok`)).toMatchObject({
        code: 3,
        stdout: expect.stringMatching(/No selected target calls/),
      });
    });

    test('with no permission to forward, and pods out of reach, it says both, and that the server was not checked', async () => {
      const at = await nodeSite();
      await working(at);
      await at.configure(ca.cert);
      const network = {
        apiGroups: ['', 'discovery.k8s.io'],
        resources: ['services', 'endpointslices'],
        verbs: ['list'],
      };
      const token = await cluster.account(at.namespace, ['get'], [WEBHOOK_PERMISSIONS('get'), network]);
      const line = `status -n ${at.namespace} --secret-name tls --validating-name ${at.namespace} --probe auto`;
      const { stdout } = await succeeds(run(line, cluster.kubeconfig({}, { token })));
      expect(stdout.replace(/\s+/g, ' ')).toMatch(
        /pods\/portforward\. The direct connection to 10.88.0.\d+:8443 also failed: the connection failed with ENETUNREACH.*Not checked: the servers that could not be probed/,
      );
      expect((await succeeds(run(line))).stdout).toMatch(
        /Server +server-\S+: serves the live certificate.*of 1 running server\.\nNo problems found\.\n$/s,
      );
    });

    test('--wait ends only when the target is there, has a bundle, and has a server that it trusts', async () => {
      const at = await nodeSite();
      const flags = `-n ${at.namespace} --validating-name ${at.namespace}`;
      const { seen, result } = startCli(words(`status --wait ${flags}`), { env: { KUBECONFIG: cluster.admin } });
      const waitsFor = (text: string) => until(text, () => seen.stderr.includes(text));
      await waitsFor('(target-missing)');
      await at.configure('');
      await waitsFor('(no-endpoints)');
      const [pod] = await at.startServers({ serves: makeServer(otherCa, [at.host]), mounts: [] });
      await waitsFor('(bundle-missing)');
      await succeeds(run(`ensure --secret-name tls ${flags}`));
      await waitsFor('(bundle-untrusted)');
      await control(at.namespace, pod, { serves: (await at.values()) as never });
      await succeeds(result);
      expect(await at.admit()).toBe('');

      await cluster.merge('Service', 'hook', { spec: { ports: [{ port: 8443, targetPort: 1 }] } }, at.namespace);
      await admissions(at, false);
      const { code, stdout } = await run(`status --wait --timeout 12s -o json ${flags}`);
      expect([code, JSON.parse(stdout).findings.map((finding) => finding.code)]).toEqual([
        3,
        ['server-unreachable', 'not-ready'],
      ]);
    });
  });

  test('from a laptop and from a pod, errors are where calls fail, or would fail after a restart', async () => {
    await cluster.kubectl(
      words('create clusterrolebinding status --clusterrole=cluster-admin --serviceaccount=default:default'),
    );
    const rounds = Array.from({ length: Number(process.env.PROBE_RUNS ?? 15) }, (_, round) => round).values();
    const verdicts = new Set<boolean>();
    const lane = async () => {
      for (const round of rounds) verdicts.add(await checkRandomSite(round));
    };
    await Promise.all([lane(), lane(), lane()]);
    expect(verdicts.size).toBe(2);
  });
});

/** Sets up a site at random, compares the exit code of `status` with real admissions, and returns whether those pass. */
async function checkRandomSite(round: number): Promise<boolean> {
  const random = seeded(SEEDED.seed * 1000 + round * 2);
  const pick = <T>(...choices: T[]): T => choices[Math.floor(random() * choices.length)];
  const at = await nodeSite();
  const good = () => makeServer(ca, [at.host]);
  const untrusted = () => makeServer(otherCa, [at.host]);
  const misnamed = () => makeServer(ca, ['old']);
  const any = () => pick(good, good, good, good, untrusted, misnamed)();

  const stored = pick(any, any, any, () => undefined)();
  // A pod cannot start without a Secret that it mounts, so a missing one is deleted afterwards.
  await at.addSecret('tls', stored ? tlsValues(stored) : {});
  if (pick(true, false)) await at.addSecret('leftover', tlsValues(any()));
  const withMetrics = pick(true, false, false);
  if (withMetrics)
    await at.addSecret('metrics', tlsValues(makeServer(makeCa('/CN=Metrics'), [`*.${at.namespace}.svc`])));
  const mounts = [...(stored || pick(true, false, false) ? ['tls'] : []), ...(withMetrics ? ['metrics'] : [])];
  const starting = Array.from({ length: pick(1, 2, 2, 3) }, (_, index) => {
    const options = { name: `server${index}`, serves: pick(stored, stored, undefined) ?? any(), mounts };
    return random() < 0.85 ? at.startServers(options) : neverReady(at, options).then(() => []);
  });
  const readyPods = (await Promise.all(starting)).flat();
  if (!stored) await cluster.remove('Secret', 'tls', at.namespace);
  await at.configure(pick(ca.cert, ca.cert, ca.cert, otherCa.cert + ca.cert, otherCa.cert, ''));

  // The pod takes longer to run than kube-proxy takes to catch up.
  const args = words(`status --validating-name ${at.namespace} --probe auto`);
  const [fromPod] = await runPod('default', { containers: [{ name: 'status', image: IMAGE, args }] });
  const fromLaptop = await check(at, '--probe auto');
  let works = (await at.admitOnEveryPod()) === '' && (stored !== undefined || !mounts.includes('tls'));
  for (const pod of stored ? readyPods : []) await control(at.namespace, pod, { serves: stored });
  works &&= (await at.admitOnEveryPod()) === '';
  const expected = works ? 0 : 3;
  expect([fromLaptop.code, fromPod.code], `round ${round}: ${fromLaptop.said}`).toEqual([expected, expected]);
  await cluster.must('DELETE', pathOf('Deployment', '', at.namespace));
  return works;
}
