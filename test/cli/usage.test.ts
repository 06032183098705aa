// The command lines that are rejected before a run starts.

import { expect, test } from 'vitest';
import { fails, succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';

const CREATE = 'create --secret-name s --host h';
const PATCH = 'patch --secret-name s --webhook-name w';
const MANIFESTS = 'manifests --secret-name s --webhook-name w --image i';

// With no cluster configured, a run that got as far as looking for one would end with 1.
test.each([
  ['', 'No command'],
  ['creat', '"creat" is not a command'],
  ['help nothing', '"nothing" is not a command'],
  ['create --host h', '--secret-name is required'],
  ['create --secret-name s --host=,', '--host is required'],
  [`${CREATE} --hots x`, 'Did you mean --host?'],
  [`${CREATE} --token=token-of-mine`, '--token is not a flag of "create"'],
  ['status --all --interval 1m', '--interval needs --listen'],
  ['status --all --interval 1m --listen :1 --wait', 'cannot be used with --wait'],
  ['status --all --interval 1m --listen :1 -o json', 'cannot be used with --output'],
  ['status --all --interval 1m --listen :1 -f -', 'cannot be used with -f'],
  ['status --all --wait --probe none', 'cannot be used with --probe=none'],
  [`${CREATE} --drop-previous`, '--drop-previous is not a flag of "create"'],
  ['ensure --secret-name s --webhook-name w --immediate', '--immediate is not a flag of "ensure"'],
  [`${CREATE} --=a`, 'is not a flag of "create"'],
  [`${CREATE} -`, 'Unexpected argument "-"'],
  [`${CREATE} other`, 'Unexpected argument "other"'],
  [`${CREATE} --namespace`, '--namespace needs a value'],
  [`${CREATE} --kubeconfig --dry-run`, '--kubeconfig needs a value'],
  [`${CREATE} --host svc.$(POD_NAMESPACE).svc`, 'unexpanded variable'],
  [`${CREATE} -n $(POD_NAMESPACE)`, 'unexpanded variable'],
  [`${CREATE} --server https://$(HOST_IP):6443`, 'unexpanded variable'],
  [`${CREATE} --server https://fd00::1:6443`, 'brackets'],
  [`${CREATE} --host a:443`, 'no scheme or port'],
  [`${CREATE} --secret-name ../a`, 'not a Kubernetes name'],
  [`${CREATE} --key-name a/b`, 'not a valid Secret key'],
  [`${CREATE} --key-name a --cert-name a`, 'two different values'],
  [`${CREATE} --cert-name next.crt`, 'two different values'],
  [`${CREATE} --validity 9999ms`, 'from 10s to 1000y'],
  [`${CREATE} --validity 90`, 'not a duration'],
  [`${CREATE} --validity 1d --renew-before 24h`, 'must be shorter'],
  [`${CREATE} --timeout 0`, '--timeout'],
  [`${CREATE} --key-type ed25519`, 'one of ecdsa-p256'],
  [`${CREATE} --label a`, 'key=value'],
  [`${CREATE} --label a=b,c=d`, 'repeat the flag'],
  [`${CREATE} --annotation webhook-certgen/layout=x`, 'webhook-certgen writes that annotation'],
  [`${CREATE} --log-level loud`, '--log-level'],
  [`${CREATE} --log-format xml`, '--log-format'],
  ['patch --secret-name s', 'No target'],
  [`${PATCH} --patch-mutating false`, 'Write --patch-mutating=false'],
  [`${PATCH} --patch-mutating=no`, 'not true or false'],
  [`${PATCH} --patch-mutating=0 --patch-validating=0`, 'both false'],
  [`${PATCH} --patch-failure-policy Skip`, 'one of Ignore, Fail'],
  [`${PATCH} --admission-registration-version v1beta1`, 'is not v1'],
  [`${PATCH} --crds {"name":`, 'not JSON'],
  [`${PATCH} --crds {"name":"a.b","conversion":{"strategy":"Webhook"}}`, 'not a complete conversion'],
  ['ensure --secret-name s --webhook-name w --renew --drop-previous', 'you also need --restart'],
  ['status --secret-name s --probe localhost', 'HOST:PORT'],
  ['status', 'Use --all for the whole cluster'],
  ['status -A --secret-name s', '--secret-name cannot be used with --all'],
  ['status -A --service s', '--service cannot be used with --all'],
  ['status -A --probe localhost:1', '--probe=HOST:PORT cannot be used with --all'],
  ['status --secret-name s --probe auto', 'needs targets'],
  ['manifests --secret-name s --webhook-name w', '--image is required'],
  [`${MANIFESTS} --schedule @daily --renew`, 'Every scheduled run would renew'],
  [`${MANIFESTS} --schedule @daily --drop-previous`, 'cannot be used with --drop-previous'],
  [`${MANIFESTS} --schedule daily`, 'not a cron schedule'],
  [`${MANIFESTS} --hook helm`, '--hook needs --host'],
  [`${MANIFESTS} --name ${'a'.repeat(53)}`, 'at most 52'],
  [`${MANIFESTS} -f x`, '--filename cannot'],
  ['manifests --image i -f - --secret-name s', '--filename cannot be used with --secret-name'],
  [`${MANIFESTS} --schedule @daily --settle 2m`, 'wait 2m for --settle, but time out after 60s. Set --timeout=4m'],
  [`${MANIFESTS} --settle 2m --timeout 2m`, 'could never promote a renewed certificate'],
  [`${MANIFESTS} --cert-dir x`, '--cert-dir cannot'],
  [`${MANIFESTS} --server a:1 --api-server a:1`, 'Use only one of them'],
])('"%s" is a usage error', async (line, message) => {
  const { stdout, logs } = await fails(runInProcess(words(line)), 2, message);
  expect([stdout, logs.length]).toEqual(['', 1]);
});

test.each(['--settle 2m --timeout 121s', '--settle 2m --promote=false'])('a Job with %s is printed', (flags) =>
  succeeds(runInProcess(words(`${MANIFESTS} ${flags}`))),
);

test.each([
  ['ensure --service hook --restart deploymnet/server', 'deployment/NAME, statefulset/NAME or daemonset/NAME'],
  ['ensure --service hook --restart server', 'deployment/NAME, statefulset/NAME or daemonset/NAME'],
  ['ensure --service hook.app.svc', 'without its namespace'],
  ['ensure --service hook --renew --drop-previous', 'you also need --restart'],
  ['manifests --image i --service hook', '--service needs target flags'],
  ['manifests --image i --webhook-name a --schedule @daily --restart ds/a --drop-previous', '--drop-previous-after'],
])('"%s" is a usage error', async (line, message) => {
  await fails(runInProcess(words(`${line} -n app --secret-name tls`)), 2, message);
});
