import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DAY, MINUTE, YEAR } from '../../src/common/time.ts';
import { parseCertificates } from '../../src/pki/certificate.ts';
import { issueCertificate } from '../../src/pki/issue.ts';
import { bundleTrusts } from '../../src/pki/trust.ts';
import { clockSkewWarning } from '../../src/secret/checks.ts';
import { type IssuingPolicy, planSecret } from '../../src/secret/plan.ts';
import { parseSecret } from '../../src/secret/state.ts';
import { secret } from '../support/objects.ts';
import { certify, makeCa, makeServer } from '../support/openssl.ts';

const START = Date.parse('2030-01-01T00:00:00Z');
const at = (time: number, authoritative = true) => ({ now: () => time, authoritative });
const AS_EVER = { keyEncoding: 'pkcs8', clientAuth: false };
const stateOf = (values: object) => parseSecret(secret('app', values as never), { ca: [], cert: [], key: [] });
const state = stateOf(
  await issueCertificate({ hosts: ['a', '*.b'], keyType: 'ecdsa-p384', lifetime: 90 * DAY }, START + 5 * MINUTE),
);
const outcome = (plan: ReturnType<typeof planSecret>) =>
  [plan.step, 'reason' in plan && plan.reason.code].filter(Boolean).join(' ');

test.each<[Partial<IssuingPolicy>, number, string]>([
  [{}, -1, 'replace not-yet-valid'],
  [{}, 0, 'keep'],
  [{ justIssued: true }, 60 * DAY, 'keep'],
  [{}, 60 * DAY - 1, 'keep'],
  [{}, 60 * DAY, 'stage renewal-due'],
  [{}, 90 * DAY, 'stage renewal-due'],
  [{}, 90 * DAY + 1, 'replace expired'],
  [{ renewBefore: DAY }, 89 * DAY - 1, 'keep'],
  [{ renewBefore: DAY }, 89 * DAY, 'stage renewal-due'],
  [{ validity: 90 * DAY }, 0, 'keep'],
  [{ validity: YEAR }, 0, 'keep'],
  [{ validity: 90 * DAY - 5 * MINUTE - 1 }, 0, 'stage lifetime-too-long'],
  [{ hosts: ['x.b'] }, 0, 'keep'],
  [{ hosts: ['a', 'b'] }, 0, 'stage host-not-covered'],
  [{ keyType: 'ecdsa-p384' }, 0, 'keep'],
  [{ keyType: 'ecdsa-p256' }, 0, 'stage key-type-differs'],
  [{ clientAuth: false }, 0, 'keep'],
  [{ clientAuth: true }, 0, 'stage usage-differs'],
  [{ renew: true }, 0, 'stage renew-requested'],
  [{ immediate: true }, 0, 'keep'],
  [{ immediate: true }, 60 * DAY, 'replace renewal-due'],
])('a 90-day certificate, with %j and %i ms old: %s', (policy, age, expected) => {
  expect(outcome(planSecret(state, { hosts: ['a'], ...policy }, at(START + age)))).toBe(expected);
});

test.each<[Partial<IssuingPolicy>, object]>([
  [{}, { hosts: ['c', 'a', '*.b'], keyType: 'ecdsa-p384', lifetime: 90 * DAY }],
  [
    { replaceHosts: true, keyType: 'rsa-2048', validity: YEAR },
    { hosts: ['c'], keyType: 'rsa-2048', lifetime: YEAR },
  ],
])('a renewal with %j orders %j', (policy, request) => {
  expect(planSecret(state, { hosts: ['c'], ...policy }, at(START))).toHaveProperty('request', {
    ...AS_EVER,
    ...request,
  });
});

test('with nothing to inherit, it is P-256 for 100 years', () => {
  expect(planSecret(stateOf({}), { hosts: ['c'] }, at(START))).toHaveProperty('request', {
    ...AS_EVER,
    hosts: ['c'],
    keyType: 'ecdsa-p256',
    lifetime: 100 * YEAR,
  });
});

test.each([
  [9000, 100 * YEAR],
  [10_000, 10_000],
])('a certificate that lasts %i ms passes on a lifetime of %i ms', async (lifetime, inherited) => {
  const short = stateOf(await issueCertificate({ hosts: ['a'], keyType: 'ecdsa-p256', lifetime }, START));
  expect(planSecret(short, { hosts: ['c'] }, at(START))).toHaveProperty('request.lifetime', inherited);
});

test('settings come from the live certificate, and from a remembered one only if there is none', async () => {
  const other = stateOf(await issueCertificate({ hosts: ['a'], keyType: 'ecdsa-p256', lifetime: DAY }, START));
  const plans = [state, stateOf({})].map((each) => planSecret(each, { hosts: ['c'], template: other.live }, at(START)));
  expect(plans.map(({ request }) => request.lifetime)).toEqual([90 * DAY, DAY]);
});

const { key } = state.live;
test.each([
  [{ ca: ' \n' }, 'the key "ca" is missing or empty'],
  [{ ca: 'x' }, 'the key "ca" contains no readable CA certificate'],
  [{ key: key.slice(0, 99) }, expect.stringContaining('may be truncated')],
])('the reason to replace a damaged Secret (%$) names the key and the damage', (changes, text) => {
  const damaged = stateOf({ ca: state.bundle.pem, cert: state.live.cert, key, ...changes });
  expect(planSecret(damaged, { hosts: ['a'] }, at(START))).toHaveProperty('reason.text', text);
});

test("by this machine's clock, a start in the future is only clock skew", () => {
  expect(outcome(planSecret(state, { hosts: ['a'] }, at(START - DAY, false)))).toBe('keep');
  const skewAt = (now: number) => clockSkewWarning(state.live, { now: () => now, authoritative: false });
  expect(clockSkewWarning(state.live, at(START - DAY))).toBeUndefined();
  expect(skewAt(START)).toBeUndefined();
  expect(skewAt(START - 1)).toContain('is in the future');
});

describe('chains', () => {
  const root = makeCa('/CN=Root');
  const middle = makeCa('/CN=Middle', root, 10);
  const leaf = makeServer(middle, ['a']);
  const alone = makeServer(undefined, ['a']);
  const full = { ...leaf, ca: root.cert, cert: leaf.cert + middle.cert };
  test.each([
    ['through an intermediate', full, 0, 'keep'],
    ['to an intermediate in the bundle', { ...leaf, ca: middle.cert }, 0, 'keep'],
    ['without its intermediate', { ...leaf, ca: root.cert }, 0, 'replace chain-broken'],
    ['to a CA of the same name', { ...leaf, ca: makeCa('/CN=Middle').cert }, 0, 'replace chain-broken'],
    ['through an intermediate that has expired', full, 11 * DAY, 'replace expired'],
    ['of a self-signed leaf', { ...alone, ca: alone.cert }, 0, 'keep'],
    ['to a leaf', { ...makeServer(alone, ['a'], '/CN=other'), ca: alone.cert }, 0, 'replace chain-broken'],
    [
      'of a client certificate',
      { ...certify('/CN=c', ['extendedKeyUsage=clientAuth'], root), ca: root.cert },
      0,
      'replace not-for-servers',
    ],
  ])('%s', (_name, values, age, expected) => {
    expect(outcome(planSecret(stateOf(values), { hosts: ['a'], renewBefore: DAY }, at(Date.now() + age)))).toBe(
      expected,
    );
  });

  // A fixture, because newer releases of openssl make only version 3.
  test('to a version 1 CA, which cannot say that it is one', () => {
    const [server, ca] = parseCertificates(
      readFileSync(join(import.meta.dirname, '../fixtures/version-1-chain.pem'), 'utf8'),
    );
    expect([ca.x509.ca, bundleTrusts([ca], [server], START)]).toEqual([false, true]);
  });
});
