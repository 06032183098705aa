// What the commands print is safe to apply without a further flag.

import { describe, expect, test } from 'vitest';
import { certificate, operator, streamOf } from './support/certmanager.ts';
import { cli, fails, succeeds, words } from './support/cli.ts';
import { runInProcess } from './support/in-process.ts';
import { HOOK, service } from './support/manifests.ts';
import { documentsOf, secret } from './support/objects.ts';
import { foreignValues, makeCa } from './support/openssl.ts';
import { caSecret } from './support/own-ca.ts';
import { podOf } from './support/pod.ts';
import { scratchFile } from './support/process.ts';

const FROM_FLAGS = 'manifests --image i --secret-name tls --validating-name v --host hook.app.svc';
const OPERATOR = streamOf(operator(service, { privateKey: { algorithm: 'ECDSA' } }));
const run = (line: string, input = '') => runInProcess(words(line), { input });
const schedulesIn = (yaml: string) => documentsOf(yaml).flatMap(({ spec }) => spec?.schedule ?? []);

describe.each([
  ['flags', FROM_FLAGS],
  ['a Certificate', 'manifests --image i -f -'],
])('the schedule for %s', (_name, command) => {
  test.each([
    ['', []],
    ['--validity 10y', []],
    ['--validity 3649d', ['@daily']],
    ['--validity 7d', ['@daily']],
    ['--validity 90d --schedule @weekly', ['@weekly']],
    ['--validity 90d --schedule none', []],
    ['--validity 1h --schedule none --renew', []],
    ['--validity 90d --interval 10s', []],
    ['--validity 90d --interval 10s --schedule none', []],
    ['--renew', []],
  ])('with "%s" is %j', async (flags, schedules) => {
    const { stdout, warnings } = await succeeds(run(`${command} ${flags}`, OPERATOR));
    expect([schedulesIn(stdout), warnings]).toEqual([schedules, []]);
  });

  test.each(['--validity 167h', '--validity 90d --renew', '--validity 90d --drop-previous'])(
    'must be chosen with %s',
    (flags) => fails(run(`${command} ${flags}`, OPERATOR), 2, /Nothing would renew .* --schedule=none/),
  );
});

test('the schedule must be chosen with --hook, and "none" lets Helm delete the RBAC', async () => {
  await fails(run(`${FROM_FLAGS} --validity 90d --hook helm`), 2, 'RBAC objects then stay after an uninstall');
  const { stdout } = await succeeds(run(`${FROM_FLAGS} --validity 90d --hook helm --schedule none`));
  expect(documentsOf(stdout)[0].metadata.annotations['helm.sh/hook-delete-policy']).toContain('hook-succeeded');
});

test.each([
  ['--validity 90d', '--validity=90d', ['@daily']],
  ['--validity 90d --schedule none', '--validity=90d', []],
  ['--validity 1d --schedule @hourly', '--validity=24h', ['@hourly']],
  ['', '--validity=100y', []],
])('beside a Deployment, a Certificate without a target gets "%s"', async (flags, validity, schedules) => {
  const input = `${OPERATOR}---\n${streamOf([certificate({ secretName: 'metrics' }, 'metrics')])}`;
  const { stdout } = await succeeds(run(`manifests --image i -f - --interval 10s ${flags}`, input));
  const objects = documentsOf(stdout);
  expect(podOf(objects.find(({ kind }) => kind === 'Job')).containers[0].args).toContain(validity);
  expect(schedulesIn(stdout)).toEqual(schedules);
  const { requests } = podOf(objects.find(({ kind }) => kind === 'Deployment')).containers[0].resources;
  expect(requests).toEqual({ cpu: '10m', memory: '128Mi' });
});

test('the choice of a schedule names the Certificate that has no target', async () => {
  const input = `${OPERATOR}---\n${streamOf([certificate({ secretName: 'metrics' }, 'metrics')])}`;
  await fails(run('manifests --image i -f - --interval 10s --validity 1d', input), 2, 'app/metrics has no target');
});

test.each([
  ['', ['--renew-before=33y', '--validity=100y']],
  ['--validity 90d', ['--validity=90d']],
  ['--schedule @daily', []],
  ['--schedule none', []],
])('an adopted certificate is not left to expire with "%s"', async (flags, expected) => {
  const { stdout } = await succeeds(run(`${FROM_FLAGS} --adopt ${flags}`));
  const { args } = podOf(documentsOf(stdout).find(({ kind }) => kind === 'Job')).containers[0];
  expect(args.filter((arg) => /^--(validity|renew-before)/.test(arg)).sort()).toEqual(expected);
});

describe('--renew-before', () => {
  const ENSURE = 'ensure -f - -n app --secret-name tls';
  test.each([
    `${ENSURE} --validity 90d --renew-before 1m`,
    `${ENSURE} --validity 1h --renew-before 299s`,
    `${ENSURE} --renew-before 0s`,
    `${FROM_FLAGS} --renew-before 1m`,
    'create -f - --secret-name tls --host a --validity 90d --renew-before 0s',
  ])('is too short in "%s"', (line) => fails(run(line, streamOf([HOOK])), 2, /at least 5m.*Write a month as 30d/));

  test("is too short for a Certificate's own duration", () =>
    fails(run('manifests --image i -f - --interval 10s --renew-before 1m', OPERATOR), 2, 'at least 5m'));

  test.each(['--validity 1h --renew-before 5m', '--validity 59m --renew-before 1m'])(
    'is long enough in "%s"',
    (flags) => succeeds(run(`${ENSURE} ${flags}`, streamOf([HOOK]))),
  );
});

describe('"ensure -f" with a cluster in the kubeconfig', () => {
  // The run must not contact the cluster, so this address has no server.
  const config = {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'u', user: {} }],
  };
  const ensure = (flags: string, input: string, kubeconfig = JSON.stringify(config)) =>
    cli(words(`ensure -f - -n app ${flags}`), { input, env: { KUBECONFIG: scratchFile('config', kubeconfig) } });
  const blank = secret('app', { 'tls.crt': '', 'tls.key': '' });

  test.each([
    ['a Certificate', '', OPERATOR],
    ['no Secret', '--secret-name tls', streamOf([HOOK])],
    ['a blank Secret', '--secret-name tls', streamOf([HOOK, blank])],
    [
      'a Secret with other text',
      '--secret-name tls --adopt',
      streamOf([HOOK, secret('app', { 'tls.crt': 'x', 'tls.key': 'x' })]),
    ],
    ["the user's CA", '--secret-name tls --ca-secret ca', streamOf([HOOK, caSecret('app', makeCa())])],
  ])('needs a choice for %s, but not for its own output', async (_name, flags, input) => {
    const { stdout: nothing } = await fails(ensure(flags, input), 2, /Add --live to keep .* --live=false/);
    expect(nothing).toBe('');
    const { stdout } = await succeeds(ensure(`${flags} --live=false`, input));
    expect((await succeeds(ensure('--secret-name tls', stdout))).stdout).toBe(stdout);
  });

  test('needs a choice if the kubeconfig is unreadable, but not if it is empty', async () => {
    await fails(ensure('', OPERATOR, '{'), 2, '--live=false');
    await succeeds(ensure('', OPERATOR, ''));
  });
});

test('--adopt gives the real reason for replacing a fresh certificate, and names its issuer', async () => {
  const annotations = { 'cert-manager.io/issuer-name': 'corp', 'cert-manager.io/issuer-kind': 'ClusterIssuer' };
  const managed = secret('app', foreignValues(['hook.app.svc']), {
    type: 'kubernetes.io/tls',
    metadata: { annotations },
  });
  const { said } = await succeeds(run('ensure -f - --adopt', `${OPERATOR}---\n${streamOf([managed])}`));
  expect(said).toMatch(
    /lifetime \(365d\) is shorter than the requested 100y\. .* cert-manager's ClusterIssuer corp \("CN=Corporate CA"\)/,
  );
  expect(said).not.toContain('expires soon');
});
