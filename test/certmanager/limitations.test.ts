// The warnings and errors about what the printed Jobs cannot do.

import { describe, expect, test } from 'vitest';
import { argsOf, BASE, HOOK, jobsOf, mounting, render, run, SERVICE } from '../support/certificate-streams.ts';
import { annotated, caChain, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { fails, succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';
import { documentsOf, secret, webhooks } from '../support/objects.ts';

describe('by who mounts a Secret', () => {
  const leaf = (name: string) =>
    certificate({ secretName: name, dnsNames: [`${name}.app.svc`], issuerRef: { name: 'root' } }, name);
  const calling = (name: string) => annotated(webhooks('Validating', name, { ...SERVICE, name }), `app/${name}`);
  const leaves = [issuer(), ...caChain(), leaf('one'), leaf('two'), calling('one'), mounting('first', 'one')];

  test('leaves of one CA that seem to call each other are refused', async () => {
    await fails(render([...leaves, mounting('second', 'two')]), 1, /used for mutual TLS.*\(one, two\)/);
    await succeeds(render([...leaves, mounting('second', 'two'), calling('two')]));
    await succeeds(render(leaves));
  });

  test.each([
    [undefined, 2, true],
    [undefined, 1, false],
    [['server auth'], 2, false],
  ])('with the usages %j and %i workloads, client auth is %s', async (usages, count, expected) => {
    const [job] = await jobsOf([
      issuer(),
      certificate({ usages }),
      HOOK,
      ...['a', 'b'].slice(0, count).map((name) => mounting(name)),
    ]);
    expect(argsOf(job).includes('--client-auth')).toBe(expected);
  });

  test('a subPath is a warning under --schedule, until --restart names that workload', async () => {
    const metrics = certificate({ secretName: 'metrics', dnsNames: ['metrics'] }, 'metrics');
    const input = [...BASE, metrics, mounting('server', 'tls', { subPath: 'tls.crt' }), mounting('other', 'metrics')];
    expect((await render(input)).said).not.toContain('subPath');
    await succeeds(
      render(input, '--schedule @daily'),
      /Deployment app\/server .*subPath.*--restart=deployment\/server/,
    );
    const { stdout, said } = await succeeds(
      render(input, '--schedule @daily --restart deployment/server,deployment/other'),
    );
    const restarts = documentsOf(stdout)
      .filter(({ kind }) => kind === 'CronJob')
      .map((job) => /--restart=(\S+)/.exec(argsOf(job))?.[1]);
    expect([restarts, said.includes('subPath')]).toEqual([['deployment/server', 'deployment/other'], false]);
    await fails(render(input, '--restart deployment/typo'), 2, 'Deployment typo in --restart');
  });

  test('create restarts only if it also makes the certificate live', async () => {
    const line = 'create -n app --secret-name tls --host a --restart deployment/server -f -';
    const input = streamOf([mounting('server')]);
    await fails(runInProcess(words(line), { input }), 2, '--restart needs --promote or --immediate');
    expect((await succeeds(runInProcess(words(`${line} --immediate`), { input }))).stdout).toContain(
      'restart.webhook-certgen/tls',
    );
  });

  test('a workload that only kubectl can read is a warning', () =>
    succeeds(
      render(`${streamOf(BASE)}---\n${streamOf([mounting('server')])}x: [apply, -f, -]\n`),
      'could not be checked for a dependency on cert-manager',
    ));
});

test.each<[object[], RegExp]>([
  [
    [...BASE, webhooks('Mutating', 'm', SERVICE)],
    /^MutatingWebhookConfiguration m calls a host of Certificate app\/serving/,
  ],
  [
    [...BASE, { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'c' }, data: { a: streamOf([HOOK]) } }],
    /^ConfigMap c contains an annotation/,
  ],
  [[issuer(), certificate()], /^No object in the manifests receives the CA of Certificate app\/serving/],
  [[issuer(), certificate({ renewal: { policy: 'Disabled' } }), HOOK], /spec.renewal, which is ignored/],
  [[issuer(), certificate({ signatureAlgorithm: 'SHA512WithRSA' }), HOOK], /spec.signatureAlgorithm, which is ignored/],
])('warning %#', async (input, warning) => {
  expect((await succeeds(render(input))).warnings).toEqual([expect.stringMatching(warning)]);
});

describe('a Certificate with no target', () => {
  const PATCH = 'webhook-certgen patch --namespace=app --secret-name=tls';
  test.each([
    ['manifests --image i', /at run time\. Once the webhook exists/],
    ['manifests --image i --interval 10s', /at run time\. Once the webhook exists/],
    ['manifests --image i --schedule @daily --validity 100y', /at run time\. Once the webhook exists/],
    ['manifests --image i --schedule @daily', /At each renewal, the Job fails until/],
    ['manifests --image i --rerun --validity 90d', /At each renewal, the Job fails until/],
    ['manifests --image i --interval 10s --validity 90d', /At each renewal, the Job fails until/],
    ['ensure', /Use --live for every later deploy/],
  ])('gets advice from "%s" that outlasts a renewal', async (line, advice) => {
    const { said } = await succeeds(run(line, [issuer(), certificate()]), advice);
    expect(said).toContain(PATCH);
  });
});

describe('a key that is not written', () => {
  const item = (key: string) => ({ items: [{ key, path: 'file' }] });
  const withPod = (volume: object, container: object = {}) => {
    const spec = { containers: [container], volumes: [{ name: 'v', ...volume }] };
    return [...BASE, { ...mounting('server'), spec: { template: { spec } } }];
  };
  const subPath = (path: string) => ({ volumeMounts: [{ name: 'v', subPath: path }] });
  const variable = (key: string) => ({ env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'tls', key } } }] });
  const whole = { secret: { secretName: 'tls' } };

  test.each([
    ['keystore.p12', withPod({ secret: { secretName: 'tls', ...item('keystore.p12') } })],
    ['truststore.jks', withPod({ projected: { sources: [{ secret: { name: 'tls', ...item('truststore.jks') } }] } })],
    ['tls-combined.pem', withPod(whole, subPath('tls-combined.pem'))],
    ['key.der', withPod({}, variable('key.der'))],
  ])('is a warning when a pod names %s', async (key, input) => {
    for (const line of ['ensure', 'manifests --image i'])
      await succeeds(
        run(line, input),
        `Deployment app/server reads "${key}" from the Secret of Certificate app/serving`,
      );
  });

  test.each([
    ['the whole Secret', withPod(whole)],
    ['a renamed key', withPod({ secret: { secretName: 'tls', ...item('tls.crt') } }, subPath('file'))],
    [
      "another source's file",
      withPod({ projected: { sources: [{ secret: { name: 'tls' } }, { configMap: { name: 'c' } }] } }, subPath('a')),
    ],
    ['a key that the manifests supply', [...withPod({}, variable('password')), secret('app', { password: 'a' })]],
  ])('is no warning when a pod reads %s', async (_what, input) => {
    expect((await succeeds(render(input))).warnings).toEqual([]);
  });
});

test('--interval says that a Certificate with no target gets a Job, which --schedule can renew', async () => {
  const { said } = await succeeds(run('manifests --image i --interval 10s', [issuer(), certificate()]));
  expect([said.includes('gets a Job instead of a Deployment'), said.includes('--schedule')]).toEqual([true, true]);
});

test.each([
  ['manifests --image i', false],
  ['ensure', true],
])('"%s" gives the Secret the label and the annotation by which Argo CD tracks objects: %s', async (line, isCopied) => {
  const labels = { 'app.kubernetes.io/instance': 'tracked', team: 'kept' };
  const secretTemplate = { labels, annotations: { 'argocd.argoproj.io/tracking-id': 'tracked' } };
  const { stdout } = await succeeds(run(line, [issuer(), certificate({ secretTemplate })]));
  expect([stdout.match(/tracked/g)?.length ?? 0, stdout.includes('kept')]).toEqual([isCopied ? 2 : 0, true]);
});
