// "manifests -f" replaces cert-manager's Certificates with Jobs.

import { describe, expect, test } from 'vitest';
import { argsOf, BASE, HOOK, jobsOf, printed, render, run, SERVICE } from '../support/certificate-streams.ts';
import { annotated, certificate, issuer } from '../support/certmanager.ts';
import { fails, succeeds } from '../support/cli.ts';
import { documentsOf, secret, webhooks, withAnnotations } from '../support/objects.ts';
import { podOf } from '../support/pod.ts';

const ofKind = (objects, kind: string) => objects.filter((object) => object.kind === kind);
const jobArgs = async (flags: string, input: object[]) =>
  ofKind(await printed(`manifests --image i ${flags}`, input), 'Job').map((job) =>
    podOf(job).containers[0].args.join(' '),
  );

describe('manifests -f', () => {
  const COMMON = '--namespace=app --secret-name=tls';
  test.each([
    [{}, '', '--renew-before=33y --validity=100y'],
    [{}, '--schedule @daily', '--validity=90d'],
    [{ duration: '8760h0m0s', renewBefore: '360h' }, '--schedule @daily', '--renew-before=15d --validity=365d'],
    [{ duration: '100h', renewBeforePercentage: 25 }, '--schedule @daily', '--renew-before=25h --validity=4d4h'],
    [{ duration: '100h', renewBefore: '200h' }, '--schedule @daily --validity 30d', '--validity=30d'],
  ])('with %j and "%s" the Job has %s', async (spec, flags, lifetime) => {
    expect(await jobArgs(flags, [issuer(), certificate(spec), HOOK])).toEqual([
      `ensure ${COMMON} --validating-name=v --host=hook.app.svc ${lifetime} --key-type=rsa-2048 --key-encoding=pkcs1 --secret-type=kubernetes.io/tls --probe=none`,
    ]);
  });

  test("a window that is longer than the Certificate's duration is refused before any Job would fail on it", () =>
    fails(
      run('manifests --image i --schedule @daily --renew-before 90d', [issuer(), certificate()]),
      1,
      'must be shorter',
    ));

  test('a Job that no other run follows waits for the pods of a client certificate itself', async () => {
    const input = [issuer(), certificate({ usages: ['client auth'] }), HOOK];
    expect((await jobArgs('', input))[0]).toMatch(/--client-auth .*--settle=5m10s .*--timeout=8m/);
    expect((await jobArgs('--schedule @daily', input))[0]).not.toContain('--settle');
  });

  test('a Certificate with no target gets a Job that may list the targets, and looks for them before it promotes', async () => {
    const objects = await printed('manifests --image i', [issuer(), certificate()]);
    const { rules } = objects.find(({ kind }) => kind === 'ClusterRole');
    expect(rules.map(({ verbs }) => verbs)).toEqual(Array(4).fill(['list']));
    const { args } = podOf(objects.at(-1)).containers[0];
    expect([args[0], args.includes('--promote'), args.includes('--immediate')]).toEqual(['create', true, false]);
  });

  test('prints the same bytes each time, with no key and no field that the Job writes', async () => {
    const sample = {
      ...HOOK,
      webhooks: [{ ...HOOK.webhooks[0], clientConfig: { service: SERVICE, caBundle: 'Cg==' } }],
    };
    const input = [sample, issuer(), certificate(), secret('app', { 'tls.crt': '', 'tls.key': '' })];
    const { stdout } = await succeeds(run('manifests --image i --schedule @daily', input));
    expect((await succeeds(run('manifests --image i --schedule @daily --context absent', input))).stdout).toBe(stdout);
    expect(stdout).not.toMatch(/caBundle|kind: Secret|ttlSeconds/);
    expect(
      documentsOf(stdout)
        .slice(-3)
        .map(({ kind }) => kind),
    ).toEqual(['Job', 'CronJob', HOOK.kind]);
    await fails(
      run('manifests --image i', [...input.slice(0, 3), secret('app', { 'tls.key': 'x' })]),
      1,
      'Remove the Secret from the manifests',
    );
  });

  test('a new webhook makes a new Job, for a finished one would never give it a bundle', async () => {
    const nameOfJob = async (count: number) => {
      const objects = await printed('manifests --image i', [
        issuer(),
        certificate(),
        annotated(webhooks('Validating', 'v', SERVICE, count)),
      ]);
      return ofKind(objects, 'Job')[0].metadata.name;
    };
    expect(await nameOfJob(2)).not.toBe(await nameOfJob(1));
  });

  const expression = (key: string, operator: string, ...values: string[]) => ({
    matchExpressions: [{ key, operator, values }],
  });
  test.each([
    [{}, 1],
    [{ rules: [{ apiGroups: ['*'], operations: ['*'], resources: ['*'] }] }, 1],
    [{ rules: [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods/exec'] }] }, 0],
    [{ failurePolicy: 'Ignore' }, 0],
    [{ objectSelector: expression('app.kubernetes.io/name', 'NotIn', 'webhook-certgen') }, 0],
    [{ namespaceSelector: expression('kubernetes.io/metadata.name', 'In', 'app') }, 1],
    [{ namespaceSelector: expression('control-plane', 'DoesNotExist') }, 0],
  ])('a webhook on pods with %j gets %i exemptions', async (change, count) => {
    const rules = [{ apiGroups: [''], operations: ['CREATE'], resources: ['pods'] }];
    const hook = { ...HOOK, webhooks: [{ ...HOOK.webhooks[0], objectSelector: undefined, rules, ...change }] };
    const namespace = {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'app', labels: { 'control-plane': 'a' } },
    };
    const { stdout } = await succeeds(run('manifests --image i', [namespace, issuer(), certificate(), hook]));
    expect(stdout.match(/exempt-webhook-certgen-pods/g) ?? []).toHaveLength(count);
  });
});

test('a --timeout that ends before the pods have the new CA is a usage error', async () => {
  const input = [issuer(), certificate({ usages: ['client auth'] }), HOOK];
  await fails(run('manifests --image i --timeout 2m', input), 2, 'wait 5m10s for --settle, but time out after 2m');
  await succeeds(run('manifests --image i --timeout 6m', input));
});

test('a password in --server reaches neither a Job nor a remedy', async () => {
  const server = '--server=https://me:token-of-mine@host';
  const job = await succeeds(run(`manifests --image i ${server}`, [issuer(), certificate(), HOOK]));
  const report = await run(`status ${server}`, [issuer(), certificate(), HOOK]);
  for (const { stdout } of [job, report]) expect(stdout).toMatch(/--server=https:\/\/host\s/);
});

test('a stream with no Certificate passes, unless a target asks for one', async () => {
  const { stdout } = await succeeds(render(BASE));
  expect(await succeeds(render(stdout), 'no Job was added')).toMatchObject({ stdout });
  await fails(
    render([HOOK]),
    2,
    /Configuration v has an annotation for cert-manager's CA injector, but the manifests have no Certificate/,
  );
});

test('inject-ca-from-secret beats inject-ca-from', async () => {
  const other = certificate({ secretName: 'other' }, 'other');
  const jobs = await jobsOf([
    issuer(),
    certificate(),
    other,
    withAnnotations(HOOK, { 'cert-manager.io/inject-ca-from-secret': 'app/other' }),
  ]);
  expect(jobs.map(argsOf).filter((args) => args.includes('--validating-name'))).toEqual([
    expect.stringContaining('--secret-name=other'),
  ]);
});
