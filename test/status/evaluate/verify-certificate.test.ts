import { expect, test } from 'vitest';
import { DAY, MINUTE } from '../../../src/common/time.ts';
import { parseCertificates } from '../../../src/pki/certificate.ts';
import { issueCertificate } from '../../../src/pki/issue.ts';
import { defaultExpiryWindows, verifyCertificate } from '../../../src/status/evaluate/verify-certificate.ts';

const START = Date.parse('2030-01-01T00:00:00Z');
const make = (days: number) =>
  issueCertificate({ hosts: ['hook.app.svc'], keyType: 'ecdsa-p256', lifetime: days * DAY }, START + 5 * MINUTE);
const [brief, short, long] = [await make(10), await make(100), await make(1000)];
const SERVICE = { host: 'hook.app.svc', service: { name: 'hook', namespace: 'app' } };
const URL_ONLY = { host: 'hook.app.svc', service: undefined };

function verify(entry: object, bundle: string, cert: string, age: number, lenient = true) {
  const { verdict, findings } = verifyCertificate(
    { name: 'e', ...SERVICE, bundle, skipsVerification: false, ...entry } as never,
    parseCertificates(bundle),
    cert ? { chain: parseCertificates(cert), name: 'it' } : undefined,
    { time: { now: () => START + age, authoritative: true }, expiryWindows: defaultExpiryWindows, lenient },
  );
  return [verdict, ...findings.map(({ severity, code }) => `${severity} ${code}`)].join(', ');
}

test.each([
  ['a certificate', short.ca + long.ca, short.cert, 90 * DAY - 1, 'trusted'],
  ['a certificate', short.ca + long.ca, short.cert, 90 * DAY, 'expires-soon, warning expires-soon'],
  ['a certificate', short.ca, short.cert, 95 * DAY - 1, 'expires-soon, warning expires-soon'],
  ['a certificate', short.ca, short.cert, 95 * DAY, 'expires-soon, error expires-soon'],
  ['a long certificate', long.ca, long.cert, 986 * DAY - 1, 'trusted'],
  ['a long certificate', long.ca, long.cert, 986 * DAY, 'expires-soon, warning expires-soon'],
  ['a short certificate', brief.ca, brief.cert, 9 * DAY - 1, 'trusted'],
  ['a short certificate', brief.ca, brief.cert, 9 * DAY, 'expires-soon, error expires-soon'],
  ['a certificate', short.ca + long.ca, short.cert, 100 * DAY, 'expires-soon, error expires-soon'],
  ['a certificate', short.ca + long.ca, short.cert, 100 * DAY + 1, 'untrusted, error expired'],
  ['a certificate', short.ca, short.cert, -DAY, 'untrusted, error not-yet-valid'],
  ['a certificate beside an earlier CA', short.ca + long.ca, long.cert, 95 * DAY, 'trusted'],
  ['a bundle alone', short.ca, '', 90 * DAY - 1, 'unknown'],
  ['a bundle alone', short.ca, '', 90 * DAY, 'expires-soon, warning expires-soon'],
  ['a bundle alone', short.ca, '', 100 * DAY + 1, 'untrusted, error expired'],
  ['a bundle whose last CA has time', short.ca + long.ca, '', 101 * DAY, 'unknown'],
])('%s: case %#', (_name, bundle, cert, age, expected) => expect(verify({}, bundle, cert, age)).toBe(expected));

test.each([
  [
    'skipped verification',
    { skipsVerification: true, host: 'other' },
    'unverified, warning verification-skipped',
    'unverified, error verification-skipped, error host-not-covered',
  ],
  ['a URL with no bundle', URL_ONLY, 'unknown', 'no-bundle, error bundle-missing'],
  ['a Service with no bundle', SERVICE, 'no-bundle, error bundle-missing', 'no-bundle, error bundle-missing'],
])('%s, when it is found and when it is named', (_name, entry, found, named) => {
  expect([true, false].map((lenient) => verify(entry, '', short.cert, 0, lenient))).toEqual([found, named]);
});
