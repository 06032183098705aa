// "status" on manifests. An API server rejects loopback addresses in EndpointSlices, so endpoints are probed from here.

import { describe, expect, test } from 'vitest';
import { HOOK, printed, QUICK, run } from '../support/certificate-streams.ts';
import { annotated, certificate, issuer } from '../support/certmanager.ts';
import { succeeds, words } from '../support/cli.ts';
import { freePort } from '../support/control-plane.ts';
import { webhookServer } from '../support/e2e.ts';
import { runInProcess } from '../support/in-process.ts';
import { secret } from '../support/objects.ts';
import { foreignValues, goValues, type Identity, makeCa, makeServer } from '../support/openssl.ts';
import { ca, fileOf, HOST, hook, pair, tls } from '../support/status-files.ts';
import { localService } from '../support/webhook.ts';

const ONE = '-n app --secret-name tls';

async function status(flags: string, ...objects: object[]) {
  const { code, stdout } = await runInProcess(words(`status ${flags} -o json -f ${fileOf(objects)}`));
  const report = JSON.parse(stdout);
  return { ...report, code, stdout, codes: report.findings.map((finding) => finding.code) };
}

describe('for one Secret', () => {
  const onlyCa = secret('app', { 'ca.crt': ca.cert });
  const noCa = secret('app', { 'tls.crt': pair.cert, 'tls.key': pair.key });
  test.each([
    ['a foreign Secret with only a CA', [onlyCa, hook(ca.cert)], 0, []],
    ['the same, and a target that lacks it', [onlyCa, hook(makeCa().cert)], 3, ['bundle-untrusted']],
    ['a foreign Secret with no CA', [noCa, hook(ca.cert)], 0, []],
    ['the same, and a target that does not trust it', [noCa, hook(makeCa().cert)], 3, ['bundle-untrusted']],
    ['an entry with a CA that the Secret does not hold', [tls, hook(makeCa().cert + ca.cert)], 0, ['extra-ca']],
    ['no target', [tls], 0, ['not-checked']],
  ])('%s', async (_name, objects, code, codes) => {
    const report = await status(ONE, ...objects);
    expect(report).toMatchObject({ code, codes, secret: { state: 'usable' } });
    expect(report.stdout).not.toContain('--adopt');
  });

  test('a public certificate at a URL needs no CA and no bundle', async () => {
    expect(await status(`${ONE} --validating-name v`, noCa, hook('', { url: `https://${HOST}` }))).toMatchObject({
      code: 0,
      codes: [],
    });
  });

  test('with no target, the last lines say so', async () => {
    const { stdout } = await succeeds(runInProcess(words(`status ${ONE} -f ${fileOf([tls])}`)));
    expect(stdout).toMatch(/\nNot checked: caBundles, the running servers\.\nFound no errors and 1 warning\.\n$/);
  });

  test.each([
    ['364d', 0],
    ['365d', 3],
  ])('--expires-within %s of a year ends with %i', async (window, code) => {
    expect((await status(`${ONE} --expires-within ${window}`, tls, hook(ca.cert))).code).toBe(code);
  });

  test('the remedy for a renamed Service fixes it', async () => {
    const values = goValues(['old.app.svc']);
    const { findings } = await status(ONE, secret('app', values), hook(values.ca));
    const staged = await succeeds(
      runInProcess(words(/: webhook-certgen (.*)$/.exec(findings[0].message)?.[1] as string)),
    );
    const { stdout: input } = await succeeds(runInProcess(words(`ensure ${ONE} -f -`), { input: staged.stdout }));
    await succeeds(runInProcess(words(`status ${ONE} -f -`), { input }));
  });

  test('a Secret of a newer format sends its owner to the newer release', async () => {
    const annotations = { 'webhook-certgen/layout': '{"version":3}' };
    const { stdout } = await status(
      ONE,
      secret('app', foreignValues(['other']), { metadata: { annotations } }),
      hook(ca.cert),
    );
    expect([stdout.includes('Use that release'), stdout.includes('--adopt')]).toEqual([true, false]);
  });
});

describe('--probe auto', () => {
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'hook', namespace: 'app' },
    spec: {
      ports: [
        { name: 'metrics', port: 80 },
        { name: 'https', port: 443 },
      ],
    },
  };
  const slice = (port: number, ready = true) => ({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: `hook-${port}`, namespace: 'app', labels: { 'kubernetes.io/service-name': 'hook' } },
    ports: [
      { name: 'metrics', port: 1 },
      { name: 'https', port },
    ],
    endpoints: [{ addresses: ['127.0.0.1'], conditions: { ready } }],
  });
  async function serving(identity: Identity) {
    const server = await webhookServer(0, '127.0.0.1');
    server.load(identity);
    return server.port;
  }
  const stranger = makeServer(makeCa(), [HOST]);

  test.each<[string, () => Promise<object[]>, string[], string[]]>([
    ['two that are correct', async () => [slice(await serving(pair)), slice(await serving(pair))], [], []],
    [
      'one that is wrong',
      async () => [slice(await serving(pair)), slice(await serving(stranger))],
      ['error bundle-untrusted'],
      ['error server-unknown-certificate'],
    ],
    [
      'one that is wrong but not ready',
      async () => [slice(await serving(pair)), slice(await serving(stranger), false)],
      [],
      [],
    ],
    [
      'one that is behind',
      async () => [slice(await serving(makeServer(ca, [HOST])))],
      ['warning server-not-reloaded'],
      ['error server-not-reloaded'],
    ],
    [
      'one out of reach',
      async () => [slice(await freePort())],
      ['warning server-unreachable'],
      ['warning server-unreachable'],
    ],
    [
      'none that is ready',
      async () => [slice(await freePort(), false)],
      ['error no-endpoints'],
      ['error no-endpoints'],
    ],
  ])('with endpoints: %s', async (_name, slices, forAll, forOne) => {
    const objects = [tls, hook(ca.cert), service, ...(await slices())];
    const found = async (flags: string) =>
      (await status(`${flags} --probe auto`, ...objects)).findings.map(({ severity, code }) => `${severity} ${code}`);
    expect([await found('--all'), await found(ONE)]).toEqual([forAll, forOne]);
  });

  describe('a certificate for an unrelated name', () => {
    const ADVICE = 'another program may be answering on that port';
    const unrelated = makeServer(makeCa(), ['metrics.example.com']);
    const adviceOf = ({ findings }) => findings.map(({ message }) => message).filter((text) => text.includes(ADVICE));

    test.each([
      ['the Secret is found', '--all', [tls]],
      ['the Secret is named', ONE, [tls]],
      ['no Secret is known', '--all', []],
    ])("points to the Service's port if %s", async (_name, flags, secrets) => {
      const objects = [...secrets, hook(ca.cert), service, slice(await serving(unrelated))];
      const report = await status(`${flags} --probe auto`, ...objects);
      expect(adviceOf(report)).toEqual([expect.stringContaining("Check the Service's targetPort")]);
    });

    test('points to the address of a URL or of --probe', async () => {
      const address = `127.0.0.1:${await serving(unrelated)}`;
      const reports = [
        await status('--all --probe auto', hook(ca.cert, { url: `https://${address}/` })),
        await status(`${ONE} --probe ${address}`, tls, hook(ca.cert)),
        await status(`${ONE} --probe ${address}`, tls),
      ];
      expect(reports.map(adviceOf)).toEqual(Array(3).fill([expect.stringContaining('Check the address')]));
    });

    test.each([
      ["the Service's earlier name, from a trusted CA", makeServer(ca, ['old.app.svc'])],
      ['the right name, from another CA', stranger],
    ])('is not confused with one for %s', async (_name, identity) => {
      const objects = [tls, hook(ca.cert), service, slice(await serving(identity))];
      for (const flags of ['--all', ONE]) {
        const report = await status(`${flags} --probe auto`, ...objects);
        expect([report.code, adviceOf(report)]).toEqual([3, []]);
      }
    });
  });

  test('a port that the Service lacks is an error', async () => {
    const target = hook(ca.cert, { service: { name: 'hook', namespace: 'app', port: 9443 } });
    expect(await status('-A', tls, target, service, slice(1))).toMatchObject({ code: 3, codes: ['port-missing'] });
  });

  test('a URL with no bundle is in order, but a private CA behind it is a warning', async () => {
    const target = hook('', { url: `https://127.0.0.1:${await serving(makeServer(ca, ['127.0.0.1']))}/` });
    expect(await status('-A', target)).toMatchObject({ code: 0, codes: [] });
    expect(await status('-A --probe auto', target)).toMatchObject({ code: 0, codes: ['server-not-public'] });
  });

  test('a server that leaves out the intermediate of its Secret is found', async () => {
    const middle = makeCa('/CN=Middle', ca);
    const leaf = makeServer(middle, [HOST]);
    const whole = secret('app', { 'ca.crt': ca.cert, 'tls.crt': leaf.cert + middle.cert, 'tls.key': leaf.key });
    const objects = [whole, hook(ca.cert), service, slice(await serving(leaf))];
    expect(await status('-A --probe auto', ...objects)).toMatchObject({ code: 3, codes: ['bundle-untrusted'] });
    expect(await status(`${ONE} --probe auto`, ...objects)).toMatchObject({ code: 3, codes: ['chain-broken'] });
  });

  test('sees all that a server sends, so a cross-signed chain is trusted', async () => {
    const cross = makeCa('/CN=Middle', ca);
    const { cert, key } = makeServer(cross, [HOST]);
    const port = await serving({ cert: cert + makeCa('/CN=Middle').cert + cross.cert, key });
    expect(await status('-A --probe auto', hook(ca.cert), service, slice(port))).toMatchObject({ code: 0, codes: [] });
  });
});

test('long or odd names are whole in a piped table, and stay text there and in metrics', async () => {
  const name = `a"\\\n\x1b[2J${'n'.repeat(200)}`;
  const file = fileOf([hook(ca.cert, { service: { name, namespace: 'app' } })]);
  const { stdout } = await succeeds(runInProcess(words(`status -A -f ${file}`)));
  expect(stdout.split('\n')[1]).toContain('n'.repeat(200));
  expect(stdout).not.toContain('\x1b');
  expect((await runInProcess(words(`status -A -o prometheus -f ${file}`))).stdout).toContain(
    'host="a\\"\\\\\\\\u000a\\\\u001b[2j',
  );
});

test('a name with a colon stays one word of its command', async () => {
  const name = 'x: kubectl get pods';
  const other = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'other', namespace: 'app' } };
  const file = fileOf([hook(ca.cert, { service: { name, namespace: 'app' } }, name), other]);
  const { stdout } = await runInProcess(words(`status -A -f ${file}`));
  expect(stdout.match(/^ {4}\S.*/gm)).toEqual([`    kubectl delete 'validatingwebhookconfiguration/${name}'`]);
});

test('objects that name no namespace are in the one that the entries call', async () => {
  const service = { ...localService('hook', 'app'), metadata: { name: 'hook' } };
  const { code, targets } = await status('-A', service, { ...tls, metadata: { name: 'tls' } }, hook(ca.cert));
  expect([code, targets[0].entries[0].secret]).toEqual([0, 'app/tls']);
});

test('status -f checks the Secret of every Certificate', async () => {
  const input = [issuer(), certificate(QUICK), certificate({ ...QUICK, secretName: 'second' }, 'second'), HOOK];
  const [first, second, hook] = await printed('ensure', input);
  const status = async (...objects: object[]) => {
    const { code, stdout } = await run('status -o json', [...input.slice(0, 3), annotated(hook), ...objects]);
    return [code, ...JSON.parse(stdout).secrets.map(({ state }) => state)];
  };
  expect([await status(first, second), await status(first)]).toEqual([
    [0, 'usable', 'usable'],
    [3, 'usable', 'missing'],
  ]);
  expect((await run('status', input)).stdout).toMatch(
    /webhook-certgen ensure .*--filename=-\n.*\nChecked 2 Secrets: 2 with errors\.\n$/s,
  );
});
