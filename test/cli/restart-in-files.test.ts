// --restart, --drop-previous-after and --service with no cluster: on manifests, and when they are mistyped.
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { cli, fails, succeeds, words } from '../support/cli.ts';
import { decoded, documentsOf, webhooks } from '../support/objects.ts';
import { pemBlocks } from '../support/openssl.ts';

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

const ensure = (flags: string, input: string) => cli(words(`ensure -f - ${SECRET} ${flags}`), { input });
const casIn = (manifests: string): string[] =>
  pemBlocks(decoded(documentsOf(manifests).find(({ kind }) => kind === 'Secret')).ca);

test('with -f, --restart adds only its annotation, and a second run nothing', async () => {
  const { stdout } = await succeeds(ensure('--service hook --restart deployment/server', MANIFESTS));
  const added = / +annotations:\n +restart\.webhook-certgen\/tls: "?[\w:]{95}"?\n/;
  expect(stdout).toMatch(added);
  expect(stdout.replace(added, '')).toContain(DEPLOYMENT);
  expect((await succeeds(ensure('--restart deployment/server', stdout))).stdout).toBe(stdout);
});

test('with -f, no rollout can be seen, so only a run without --restart drops', async () => {
  let manifests = MANIFESTS;
  for (const flags of ['', '--renew', '--restart deployment/server'])
    manifests = (await succeeds(ensure(flags, manifests))).stdout;
  const held = await succeeds(ensure('--restart deployment/server --drop-previous', manifests));
  expect(held.said).toContain('Deployment app/server has not rolled out');
  expect(casIn(held.stdout)).toHaveLength(2);
  expect(casIn((await succeeds(ensure('--drop-previous-after 0', manifests))).stdout)).toHaveLength(1);
});

test('with -f, a workload that is not in the manifests fails the run, which prints nothing', async () => {
  const { stdout } = await fails(ensure('--restart deployment/sever', MANIFESTS), 1, /sever.*Check --restart/);
  expect(stdout).toBe('');
});

test.each([
  ['ensure --service hook --restart deploymnet/server', 'deployment/NAME, statefulset/NAME or daemonset/NAME'],
  ['ensure --service hook --restart server', 'deployment/NAME, statefulset/NAME or daemonset/NAME'],
  ['ensure --service hook.app.svc', 'without its namespace'],
  ['ensure --service hook --renew --drop-previous', 'Add --restart'],
  ['manifests --image i --service hook', '--service needs target flags'],
  ['manifests --image i --webhook-name a --schedule @daily --restart ds/a --drop-previous', '--drop-previous-after'],
])('"%s" is a usage error', async (line, message) => {
  await fails(cli(words(`${line} ${SECRET}`)), 2, message);
});
