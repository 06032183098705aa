import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE, SECOND, YEAR } from '../../src/common/time.ts';
import { parseCertificates } from '../../src/pki/certificate.ts';
import { issueCertificate } from '../../src/pki/issue.ts';
import { ALL, HOST, World } from '../support/model.ts';
import { base64 } from '../support/objects.ts';

const spanOf = (pem: string) => {
  const [{ notBefore, notAfter }] = parseCertificates(pem);
  return notAfter - notBefore;
};

test.each([
  [10 * SECOND, 5 * MINUTE + 10 * SECOND],
  [DAY - 6 * MINUTE, DAY - MINUTE],
  [DAY - SECOND, DAY + 5 * MINUTE - SECOND],
  [DAY, DAY],
  [36 * HOUR + 30 * MINUTE, 36 * HOUR + 30 * MINUTE],
  [90 * DAY, 90 * DAY],
  [100 * YEAR, 100 * YEAR],
])('a lifetime of %i ms spans %i ms, is not renewed for that, and is inherited', async (lifetime, span) => {
  const world = new World();
  const flags = `${ALL} --validity ${lifetime}ms`;
  await world.run(`ensure ${flags}`);
  expect([spanOf(world.values.cert), spanOf(world.values.ca)]).toEqual([span, span]);
  expect((await world.run(`ensure ${flags}`)).writes).toEqual([]);
  for (const _renewal of [1, 2]) await world.run(`ensure ${ALL} --renew`);
  expect(spanOf(world.values.cert)).toBe(span);
});

test('a certificate with the backdating on top of its lifetime is kept, and its successor has the exact lifetime', async () => {
  const world = new World();
  await world.run(`ensure ${ALL} --validity 90d`);
  const request = { hosts: [HOST], keyType: 'ecdsa-p256' as const, lifetime: 90 * DAY + 5 * MINUTE };
  const issued = await issueCertificate(request, world.now);
  world.damage(issued);
  for (const name of ['a', 'b']) world.objects.get(name).webhooks[0].clientConfig.caBundle = base64(issued.ca);
  expect((await world.run(`ensure ${ALL} --validity 90d`)).writes).toEqual([]);
  await world.run(`ensure ${ALL} --renew`);
  expect(spanOf(world.values.cert)).toBe(90 * DAY);
});
