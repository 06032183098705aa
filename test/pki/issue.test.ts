import { createPrivateKey, X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { DAY, YEAR } from '../../src/common/time.ts';
import * as der from '../../src/pki/der-writer.ts';
import { type CertificateRequest, issueCertificate } from '../../src/pki/issue.ts';
import { openssl, verifies } from '../support/openssl.ts';

const ORDER: CertificateRequest = {
  hosts: ['hook.app.svc', '*.example.com', '10.0.0.1', 'fd00::1'],
  keyType: 'ecdsa-p256',
  lifetime: 100 * YEAR,
};
const describeWithOpenssl = (pem: string) => openssl(['x509', '-noout', '-text'], pem);

test('the CA signs only leaves, the leaf only serves, and each generation has its own subject', async () => {
  const [one, two] = [await issueCertificate(ORDER, Date.now()), await issueCertificate(ORDER, Date.now())];
  expect(describeWithOpenssl(one.ca)).toMatch(
    /critical\s+CA:TRUE, pathlen:0.*critical\s+Certificate Sign\n.*Subject Key Identifier/s,
  );
  expect(describeWithOpenssl(one.cert)).toMatch(
    /CA:FALSE.*Web Server Authentication\n.*Subject Key Identifier.*Authority Key Identifier/s,
  );
  const certificates = [one.ca, one.cert, two.ca].map((pem) => new X509Certificate(pem));
  expect(new Set(certificates.map(({ subject }) => subject)).size).toBe(3);
  expect(new Set(certificates.map(({ serialNumber }) => serialNumber)).size).toBe(3);
  expect(verifies(two.ca, one.cert)).toBe(false);
  expect(verifies(two.ca + one.ca, one.cert)).toBe(true);
  expect(certificates[0].checkPrivateKey(createPrivateKey(one.key))).toBe(false);
});

test.each([
  [64, true],
  [65, false],
])('a host of %i characters is the common name: %s', async (length, used) => {
  const host = `${'a'.repeat(length - 4)}.svc`;
  const { ca, cert } = await issueCertificate({ ...ORDER, hosts: [host] }, Date.now());
  expect([new X509Certificate(cert).subject.endsWith(host), verifies(ca, cert, host)]).toEqual([used, true]);
});

test.each([
  ['2049-12-31T00:04:59.900Z', 'UTCTIME :491230235959Z', 'UTCTIME :491231235959Z'],
  ['2049-12-31T00:05:00Z', 'UTCTIME :491231000000Z', 'GENERALIZEDTIME :20500101000000Z'],
])('a day from %s is backdated five minutes and encoded by its year', async (now, from, to) => {
  const { cert } = await issueCertificate({ ...ORDER, lifetime: DAY }, Date.parse(now));
  expect(
    openssl(['asn1parse'], cert)
      .replace(/ +/g, ' ')
      .match(/\w+TIME :\w+/g),
  ).toEqual([from, to]);
});

test.each([
  ['00000001', '020101'],
  ['007f', '02017f'],
  ['000080', '02020080'],
  ['ff80', '020300ff80'],
  [`80${'00'.repeat(15)}`, `02110080${'00'.repeat(15)}`],
])('the serial %s is positive and minimal', async (serial, encoding) => {
  expect(der.encode(der.integer(Buffer.from(serial, 'hex'))).toString('hex')).toBe(encoding);
  const { ca, cert } = await issueCertificate(ORDER, Date.now(), () => Buffer.from(serial, 'hex'));
  expect(BigInt(`0x${new X509Certificate(cert).serialNumber}`)).toBe(BigInt(`0x${serial}`));
  expect(verifies(ca, cert)).toBe(true);
});

test.each([
  [
    'an ECDSA signature with a number one byte short',
    (raw: Buffer) => /03..0030..021f|021f[0-7].{61}$/.test(raw.toString('hex').slice(-160)),
  ],
  ['a public key that starts with a zero', (raw: Buffer) => raw.includes(Buffer.from('0342000400', 'hex'))],
])('%s verifies', async (_name, isRare) => {
  let made = await issueCertificate(ORDER, Date.now());
  while (!isRare(new X509Certificate(made.cert).raw)) made = await issueCertificate(ORDER, Date.now());
  expect(verifies(made.ca, made.cert)).toBe(true);
});

test('a signature that starts with zeros, as an RSA one may, keeps them', () => {
  expect(der.encode(der.bits(Buffer.from('0000ab', 'hex'))).toString('hex')).toBe('0304000000ab');
});
