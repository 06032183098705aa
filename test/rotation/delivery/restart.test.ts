// When --restart rolls a workload, in a cluster and in manifests.

import { beforeEach, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { fieldAt } from '../../../src/common/json.ts';
import { DAY } from '../../../src/common/time.ts';
import { fails, succeeds, words } from '../../support/cli.ts';
import { runInProcess } from '../../support/in-process.ts';
import { ALL, HOST, TARGETS } from '../../support/model.ts';
import { decoded, documentsOf, webhooks } from '../../support/objects.ts';
import { pemBlocks } from '../../support/openssl.ts';
import {
  addServer,
  deployment,
  ensure,
  fingerprintOf,
  firstCert,
  install,
  object,
  RESTART,
  timeOut,
  trusting,
  world,
} from '../../support/rotation.ts';

const stamps = (): unknown => fieldAt(object('server'), 'spec', 'template', 'metadata', 'annotations');

beforeEach(install);

describe('--restart', () => {
  beforeEach(addServer);

  test('rolls once for the first run with the flag, and once for each renewal, last', async () => {
    expect((await ensure(RESTART)).writes).toEqual(['update server']);
    expect((await ensure(RESTART)).writes).toEqual([]);
    const { writes } = await ensure(`${RESTART} --renew`);
    expect(writes).toEqual(['update tls', 'update a', 'update b', 'update tls', 'update server']);
    expect(stamps()).toEqual({ 'restart.webhook-certgen/tls': fingerprintOf(world.values.cert) });
  });

  test('warns that a paused workload keeps its pods', async () => {
    world.put({ ...object('server'), spec: { paused: true } });
    expect((await ensure(RESTART)).warnings).toEqual([expect.stringMatching(/not replaced yet.*rollout resume/)]);
  });

  test('does not roll for a certificate that is only staged', async () => {
    await ensure(RESTART);
    await world.run(`create --host ${HOST} --renew`);
    expect((await world.run(`patch ${ALL} ${RESTART}`)).writes).toEqual(['update a', 'update b']);
  });

  test('two Secrets of one workload do not restart it in turn', async () => {
    await ensure(RESTART);
    await ensure(`${RESTART} --secret-name second`);
    expect(Object.keys(stamps() as object)).toHaveLength(2);
    for (const name of ['tls', 'second']) expect((await ensure(`${RESTART} --secret-name ${name}`)).writes).toEqual([]);
  });

  test('does not roll pods onto a certificate for a mistyped host', async () => {
    world.objects.delete('tls');
    await world.run('create --host hok.app.svc');
    const { warnings } = await world.run(`patch ${ALL} ${RESTART}`);
    expect([stamps(), warnings.join()]).toEqual([undefined, expect.stringContaining('does not cover any host')]);
  });

  test('does not roll while a target is missing', async () => {
    await expect(ensure(`${RESTART} --mutating-name late`, timeOut)).rejects.toThrow('late does not exist');
    expect(stamps()).toBeUndefined();
  });

  test('does not roll pods onto a certificate that has expired', async () => {
    world.now += 91 * DAY;
    const { warnings } = await world.run(`patch ${ALL} ${RESTART}`);
    expect(warnings).toContainEqual(expect.stringContaining('Deployment app/server was not restarted'));
    expect(stamps()).toBeUndefined();
  });

  test('a mistyped workload fails the run, but blocks neither the renewal nor the other workloads', async () => {
    const run = ensure('--renew --restart deployment/sever,deployment/server --drop-previous', timeOut);
    await expect(run).rejects.toThrow(/Deployment app\/sever does not exist.*Check --restart/);
    expect(world.values.cert).not.toBe(firstCert);
    expect(stamps()).toEqual({ 'restart.webhook-certgen/tls': fingerprintOf(world.values.cert) });
    expect(trusting(firstCert)).toEqual(TARGETS);
  });
});

test('a run leaves alone a rollout that no drop is waiting for', async () => {
  world.put(deployment(0));
  const { steps } = await world.run(`ensure ${ALL} --renew --restart deployment/server --probe none`);
  expect(steps.slice(-3)).toEqual(['update tls', 'get server', 'update server']);
});

const SECRET = '-n app --secret-name tls';
const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  template:
    metadata:
      labels: {app: server} # stays
    spec:
      containers:
      - name: server
`;
const MANIFESTS = `${DEPLOYMENT}---\n${stringify(webhooks('Validating', 'a', { name: 'hook', namespace: 'app' }))}`;

const ensureInFiles = (flags: string, input: string) =>
  runInProcess(words(`ensure -f - ${SECRET} ${flags}`), { input });
const casIn = (manifests: string): string[] =>
  pemBlocks(decoded(documentsOf(manifests).find(({ kind }) => kind === 'Secret')).ca);

test('with -f, --restart adds only its annotation, and a second run nothing', async () => {
  const { stdout } = await succeeds(ensureInFiles('--service hook --restart deployment/server', MANIFESTS));
  const added = / +annotations:\n +restart\.webhook-certgen\/tls: "?[\w:]{95}"?\n/;
  expect(stdout).toMatch(added);
  expect(stdout.replace(added, '')).toContain(DEPLOYMENT);
  expect((await succeeds(ensureInFiles('--restart deployment/server', stdout))).stdout).toBe(stdout);
});

test('with -f, no rollout can be seen, so only a run without --restart drops', async () => {
  let manifests = MANIFESTS;
  for (const flags of ['', '--renew', '--restart deployment/server'])
    manifests = (await succeeds(ensureInFiles(flags, manifests))).stdout;
  const held = await succeeds(ensureInFiles('--restart deployment/server --drop-previous', manifests));
  expect(held.said).toContain('Deployment app/server has not finished rolling out');
  expect(casIn(held.stdout)).toHaveLength(2);
  expect(casIn((await succeeds(ensureInFiles('--drop-previous-after 0', manifests))).stdout)).toHaveLength(1);
});

test('with -f, a workload that is not in the manifests fails the run, which prints nothing', async () => {
  const { stdout } = await fails(ensureInFiles('--restart deployment/sever', MANIFESTS), 1, /sever.*Check --restart/);
  expect(stdout).toBe('');
});
