// The warnings of "status --all" about a Secret that it has found by itself.

import { expect, test } from 'vitest';
import { DAY } from '../../../src/common/time.ts';
import { issueCertificate } from '../../../src/pki/issue.ts';
import { runInProcess } from '../../support/in-process.ts';
import { secret, withAnnotations } from '../../support/objects.ts';
import { makeCa } from '../../support/openssl.ts';
import { ca, fileOf, HOST, hook, service, slice, tls } from '../../support/status-files.ts';

async function findingsOf(...objects: object[]) {
  const { stdout } = await runInProcess([
    'status',
    '--all',
    '-o',
    'json',
    '-f',
    fileOf([service, slice(['a']), ...objects]),
  ]);
  return JSON.parse(stdout).findings.filter(({ code }) => code !== 'not-checked');
}

const issued = (daysAgo: number) =>
  issueCertificate({ hosts: [HOST], keyType: 'ecdsa-p256', lifetime: 90 * DAY }, Date.now() - daysAgo * DAY);

test.each([
  [74.99, []],
  [75.01, ['warning renewal-overdue']],
  [81.01, ['warning expires-soon', 'warning renewal-overdue']],
  [85.01, ['error expires-soon']],
])('a certificate from webhook-certgen that is %d of 90 days old gets %j', async (age, expected) => {
  const values = await issued(age);
  const findings = await findingsOf(secret('app', { ...values }), hook(values.ca));
  expect(findings.map(({ severity, code }) => `${severity} ${code}`)).toEqual(expected);
});

test.each([
  [75.01, true],
  [81.01, false],
])(
  'after %d days, and with a readable Secret: %s, the advice is to look at the workload that renews',
  async (age, hasSecret) => {
    const values = await issued(age);
    const [{ message }] = await findingsOf(hook(values.ca), ...(hasSecret ? [secret('app', { ...values })] : []));
    expect(message).toMatch(/Job, CronJob or Deployment.*kubectl get jobs,cronjobs,deployments .*--namespace=app/s);
  },
);

test.each([
  [{}, ['extra-ca']],
  [{ 'cert-manager.io/inject-ca-from': 'app/serving' }, []],
])('a CA that the Secret does not hold, in a target with the annotations %j, gets %j', async (annotations, codes) => {
  const findings = await findingsOf(tls, withAnnotations(hook(ca.cert + makeCa().cert), annotations));
  expect(findings.map(({ code }) => code)).toEqual(codes);
});
