// Signing with the user's own CA, on the in-memory store.

import { X509Certificate } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { DAY, MINUTE, SECOND } from '../../../src/common/time.ts';
import { ca, certificateOf, keyOf, type Order } from '../../support/chains.ts';
import { ALL, HOST } from '../../support/model.ts';
import { type Identity, makeCa, makeServer, openssl, pemBlocks } from '../../support/openssl.ts';
import { caSecret, verifyStrictly } from '../../support/own-ca.ts';
import {
  addServer,
  cas,
  ensure,
  install,
  RESTART,
  rollOut,
  timeOut,
  withBundle,
  world,
} from '../../support/rotation.ts';

const OWN = '--ca-secret ca';
const [root, otherRoot, thirdRoot] = ['A', 'B', 'C'].map((name) => makeCa(`/CN=Root ${name}`, undefined, 3650));
const intermediate = makeCa('/CN=Intermediate', root, 1000);
const identityOf = (order: Order): Identity => ({ cert: certificateOf(order), key: keyOf(order) });
const expiryOf = (pem: string) => Date.parse(new X509Certificate(pem).validTo);
const putCa = (signer: Identity, trusted?: Identity[]) => world.put(caSecret('app', signer, trusted));
const reload = () => {
  world.served = world.values.cert;
};

/** Starts with two empty targets and no Secret, at the real time, because openssl uses that. */
beforeEach(async () => {
  await install();
  world.objects.delete('tls');
  for (const name of ['a', 'b']) world.put(withBundle(name, ''));
  Object.assign(world, { hasServers: true, now: Date.now() + MINUTE });
  putCa(root);
});

describe('the certificate verifies', () => {
  const rsa = identityOf(ca('RSA', { key: 'rsa2048' }));
  const asUtf16 = (pem: string) => Buffer.from(`\ufeff${pem}`, 'utf16le') as never;
  const asSavedOnWindows = (pem: string) => `\ufeff${pem.replaceAll('\n', '\r\n')}`;
  test.each<[string, Identity, Identity[], Identity, number]>([
    ['a root with a SEC 1 key', root, [], root, 1],
    ['an RSA root with a PKCS#8 key', rsa, [], rsa, 1],
    ['an RSA root with a PKCS#1 key', { ...rsa, key: openssl(['rsa', '-traditional'], rsa.key) }, [], rsa, 1],
    ...(['p384', 'p521'] as const).map(
      (key) => [key, identityOf(ca(key, { key })), [], identityOf(ca(key, { key })), 1] as never,
    ),
    ['an intermediate, with the root in ca.crt', intermediate, [root], root, 2],
    ['an intermediate, followed by the root', { ...intermediate, cert: intermediate.cert + root.cert }, [], root, 2],
    ['an intermediate that follows the root', { ...intermediate, cert: root.cert + intermediate.cert }, [], root, 2],
    ['files in UTF-16', { cert: asUtf16(root.cert), key: asUtf16(root.key) }, [], root, 1],
    [
      'files that were joined without a line break',
      { ...intermediate, cert: intermediate.cert.trim() + root.cert },
      [],
      root,
      2,
    ],
    ['files from Windows', { cert: asSavedOnWindows(root.cert), key: asSavedOnWindows(root.key) }, [], root, 1],
  ])('under %s', async (_name, signer, trusted, expectedRoot, chainLength) => {
    putCa(signer, trusted);
    await ensure(OWN);
    const { cert, ca: bundle } = world.values;
    expect([bundle, world.bundle('a'), pemBlocks(cert).length]).toEqual([
      expectedRoot.cert,
      expectedRoot.cert,
      chainLength,
    ]);
    expect(verifyStrictly(bundle, cert)).toContain('OK');
    expect((await ensure(OWN)).writes).toEqual([]);
  });

  test('under an intermediate without its root, which the targets then trust directly', async () => {
    putCa(intermediate);
    await ensure(OWN);
    expect([world.bundle('a'), verifyStrictly(root.cert, world.values.cert)]).toEqual([
      intermediate.cert,
      expect.stringContaining('OK'),
    ]);
  });
});

describe('nothing is written, but a wiped bundle is repaired, if the CA', () => {
  const constrained = (extensions: Order['extensions']) => identityOf(ca('Constrained', { extensions }));
  test.each<[string, () => unknown, RegExp, string?]>([
    ['is missing', () => world.objects.delete('ca'), /The CA's Secret app\/ca does not exist/],
    ['has the wrong key', () => putCa({ ...root, key: otherRoot.key }), /does not match/],
    ['has no key', () => putCa({ ...root, key: '' }), /no readable private key/],
    [
      'has an encrypted key',
      () => putCa({ ...root, key: openssl(['pkey', '-aes256', '-passout', 'pass:abcd'], root.key) }),
      /is encrypted/,
    ],
    ['has an Ed25519 key', () => putCa(identityOf(ca('Ed', { key: 'ed25519' }))), /only RSA and ECDSA/],
    ['is no CA', () => putCa(makeServer(root, [HOST])), /is not a CA/],
    ['has a damaged ca.crt', () => putCa(root, [{ ...root, cert: 'text' }]), /"ca.crt" .* must be in PEM format/],
    ['has a truncated ca.crt', () => putCa(root, [root, { ...root, cert: otherRoot.cert.slice(0, 200) }]), /truncated/],
    [
      'has expired',
      () => {
        putCa(makeCa('/CN=Old', undefined, 1));
        world.now += 2 * DAY;
      },
      /expired at/,
    ],
    [
      'excludes the host',
      () => putCa(constrained({ nameConstraints: 'permitted;DNS:.other.svc' })),
      /do not allow .*hook.app.svc/,
    ],
    ['may not sign', () => putCa(constrained({ keyUsage: 'digitalSignature' })), /keyCertSign/],
    [
      'is only for servers',
      () => putCa(constrained({ extendedKeyUsage: 'serverAuth' })),
      /clientAuth/,
      '--client-auth',
    ],
  ])('%s', async (_name, change, message, flags = '') => {
    await ensure(OWN);
    const before = world.objects.get('tls');
    change();
    world.put(withBundle('a', ''));
    expect((await world.loop(`${ALL} ${OWN} ${flags}`)()).text).toMatch(message);
    expect([world.objects.get('tls'), world.bundle('a')]).toEqual([before, root.cert]);
    await expect(ensure(`${OWN} ${flags}`, timeOut)).rejects.toThrow(message);
  });
});

test('a renewal under the same CA writes no target, and a client certificate does not wait', async () => {
  putCa(intermediate, [otherRoot, root]);
  await ensure(`${OWN} --validity 90d --client-auth`);
  const { cert } = world.values;
  world.now += 60 * DAY;
  expect((await ensure(OWN)).writes).toEqual(['update tls', 'update tls']);
  expect([world.values.cert === cert, cas()]).toEqual([false, [root.cert, otherRoot.cert]]);
});

test('the bundle follows ca.crt without a renewal, and no drop removes what ca.crt lists', async () => {
  await ensure(OWN);
  const { cert } = world.values;
  putCa(root, [root, otherRoot]);
  await ensure(OWN);
  reload();
  await world.run(`patch ${ALL} --drop-previous`);
  expect(world.bundle('a')).toBe(root.cert + otherRoot.cert);
  putCa(root, [thirdRoot]);
  await ensure(OWN);
  expect([world.bundle('a'), world.values.cert]).toEqual([root.cert + thirdRoot.cert, cert]);
});

test.each([
  ['has a certificate from it', true],
  ['has none', false],
])('a restored Secret keeps a withdrawn root if the server %s: %s', async (_name, isKept) => {
  putCa(root, [otherRoot]);
  await ensure(OWN);
  reload();
  const backup = world.objects.get('tls');
  putCa(otherRoot, [root]);
  await ensure(OWN);
  if (isKept) reload();
  world.put(backup);
  putCa(root);
  await ensure(OWN);
  expect(world.bundle('a')).toBe(root.cert + (isKept ? otherRoot.cert : ''));
});

test('an intermediate CA that is issued again with the same key renews the certificate', async () => {
  const top = ca('Top', { flags: '-days 3650' });
  const [short, long] = ['-days 400', '-days 800'].map((flags) => identityOf(ca('Same', { issuer: top, flags })));
  putCa(short, [identityOf(top)]);
  await ensure(OWN);
  putCa({ ...long, cert: short.cert + long.cert }, [identityOf(top)]);
  await ensure(OWN);
  expect(pemBlocks(world.values.cert)[1]).toBe(long.cert);
});

test('a root is preferred to a cross-signed version that expires later', async () => {
  const top = ca('Top', { flags: '-days 400' });
  const crossSigned = certificateOf(ca('Top', { issuer: ca('Other'), flags: '-days 800' }));
  const signer = identityOf(ca('Signer', { issuer: top, flags: '-days 400' }));
  putCa({ ...signer, cert: signer.cert + crossSigned }, [identityOf(top)]);
  await ensure(OWN);
  expect([world.bundle('a'), pemBlocks(world.values.cert).slice(1)]).toEqual([certificateOf(top), [signer.cert]]);
});

test('a root that is commented out in ca.crt is not trusted', async () => {
  putCa(root, [root, { ...otherRoot, cert: otherRoot.cert.replace(/^(?=.)/gm, '# ') }]);
  await ensure(OWN);
  expect(world.bundle('a')).toBe(root.cert);
});

test('a leftover target with another CA does not block a restart', async () => {
  addServer();
  world.mayList = true;
  world.put(withBundle('b', otherRoot.cert));
  const { writes } = await world.run(`ensure --validating-name a ${OWN} ${RESTART}`);
  expect(writes).toContain('update server');
});

test('a ca.crt without the root of the CA gives a warning', async () => {
  putCa(intermediate, [otherRoot]);
  expect((await ensure(OWN)).warnings.join()).toContain('does not chain to a root in "ca.crt"');
});

test('a root that ca.crt no longer lists leaves a Secret without targets once its certificates have expired', async () => {
  const create = () => world.run(`create --host ${HOST} ${OWN} --validity 90d --immediate`);
  await create();
  const end = expiryOf(world.values.cert);
  putCa(otherRoot);
  world.now += 50 * DAY;
  await create();
  world.now = end;
  await create();
  expect(cas()).toEqual([otherRoot.cert, root.cert]);
  world.now += SECOND;
  await create();
  expect(cas()).toEqual([otherRoot.cert]);
});

test('adding the flag, replacing the CA and going back are each a staged renewal', async () => {
  await ensure('--validity 90d');
  const steps: [string, Identity][] = [
    [OWN, root],
    [OWN, intermediate],
    [OWN, otherRoot],
    ['--ca-secret none', otherRoot],
  ];
  for (const [flags, signer] of steps) {
    reload();
    putCa(signer, signer === intermediate ? [root] : []);
    const { writes } = await ensure(flags);
    expect(writes.filter((write) => write === 'update tls')).toHaveLength(2);
    expect(verifyStrictly(world.bundle('b'), world.served)).toContain('OK');
    expect((await ensure(flags)).writes).toEqual([]);
  }
  expect(world.objects.get('tls').metadata.annotations['webhook-certgen/layout']).toMatch(/^{"version":1,[^{]*}$/);
  reload();
  world.now += 30 * DAY;
  await ensure();
  expect(cas()).toHaveLength(1);
});

describe('a CA that nears its end', () => {
  const ending = makeCa('/CN=Ending', undefined, 400);
  const end = expiryOf(ending.cert);

  test.each([
    ['', 90 * DAY + SECOND, ''],
    ['', 90 * DAY, 'warning'],
    ['', 30 * DAY + SECOND, 'warning'],
    ['', 30 * DAY, 'failure'],
    ['--renew-before 10d', 5 * DAY + SECOND, 'warning'],
    ['--renew-before 10d', 5 * DAY, 'failure'],
  ])('with "%s" and %i ms left gives "%s", and no renewal', async (flags, timeLeft, expected) => {
    putCa(ending);
    await ensure(OWN);
    const { cert } = world.values;
    world.now = end - timeLeft;
    const failure = await ensure(`${OWN} ${flags}`).then(() => '', String);
    const message = 'The CA in Secret app/ca expires at';
    const outcome = failure.includes(message) ? 'failure' : world.said.includes(message) ? 'warning' : failure;
    expect([outcome, world.values.cert, expiryOf(cert)]).toEqual([expected, cert, end]);
  });

  test.each([
    ['7d', 89 * DAY, 'warning'],
    ['90d', 15 * DAY + SECOND, 'warning'],
    ['90d', 15 * DAY, 'failure'],
  ])('under a new certificate for %s, with %i ms left, gives "%s"', async (validity, timeLeft, expected) => {
    putCa(ending);
    world.now = end - timeLeft;
    const failure = await ensure(`${OWN} --validity ${validity}`).then(() => '', String);
    expect(failure || world.said).toContain('The CA in Secret app/ca expires');
    expect(Boolean(failure)).toBe(expected === 'failure');
  });

  test('is no failure on its first day, even if it lasts only 20 days', async () => {
    putCa(makeCa('/CN=Short', undefined, 20));
    expect((await ensure(OWN)).warnings.join()).toContain('The CA in Secret app/ca expires');
    expect((await ensure(`${OWN} --validity 1d`)).warnings).toEqual([]);
  });

  test('does not pass its shortened lifetime on', async () => {
    putCa(ending);
    world.now = end - 40 * DAY;
    await ensure(`${OWN} --validity 90d`);
    putCa(root);
    await ensure(OWN);
    expect(expiryOf(world.values.cert)).toBe(world.now + 90 * DAY - 5 * MINUTE);
  });
});

describe('a run without the flag', () => {
  beforeEach(() => ensure(`${OWN} --validity 90d`));
  const CREATE = `create --host ${HOST}`;

  test.each([CREATE, `${CREATE},other`, `${CREATE} --immediate`, `ensure ${ALL}`])(
    '"%s" names the flag, and reads no CA',
    async (line) => {
      world.now += 61 * DAY;
      const { steps, writes, warnings } = await world.run(line);
      expect([writes, steps.includes('get ca'), warnings.join()]).toEqual([
        [],
        false,
        expect.stringContaining('--ca-secret=app/ca'),
      ]);
    },
  );

  test.each([
    ['--renew', () => {}],
    ['', () => (world.now += 91 * DAY)],
    ['', () => world.damage({ cert: '', key: '', ca: '' })],
  ])('fails instead of replacing the certificate (%#)', async (flags, change) => {
    change();
    const { cert } = world.values;
    await expect(world.run(`${CREATE} ${flags}`)).rejects.toThrow('a renewal needs --ca-secret');
    expect(world.values.cert).toBe(cert);
  });

  test('keeps and promotes a staged certificate', async () => {
    await world.run(`${CREATE} ${OWN} --renew`);
    const staged = world.values['next.crt'];
    await world.run(`${CREATE} --key-type ecdsa-p384`);
    await world.run(`patch ${ALL} --promote`);
    expect(world.values.cert).toBe(staged);
  });

  test('in a loop does not recreate the Secret', async () => {
    const pass = world.loop(ALL);
    await pass();
    world.objects.delete('tls');
    expect(await pass()).toMatchObject({ writes: [], text: expect.stringContaining('--ca-secret') });
  });
});

test('--drop-previous fails until the old root has left, and that root cannot sign again', async () => {
  addServer();
  await ensure(`${OWN} ${RESTART}`);
  const afterLeak = (flags: string) =>
    ensure(`${OWN} ${RESTART} --drop-previous ${flags}`, () => {
      rollOut();
      reload();
    });
  await expect(afterLeak('--renew')).rejects.toThrow(/stays trusted until .* A new intermediate CA is not enough/);
  putCa(intermediate, [root]);
  await expect(afterLeak('')).rejects.toThrow('the root must change');
  putCa(otherRoot, [root]);
  await expect(afterLeak('')).rejects.toThrow('the root must change');
  putCa(otherRoot);
  expect([(await afterLeak('')).warnings, world.bundle('a')]).toEqual([[], otherRoot.cert]);
  putCa(root);
  await expect(ensure(OWN)).rejects.toThrow('has revoked its root');
});

test.each([
  ['the Secret was deleted', root, () => world.objects.delete('tls')],
  [
    'its subject looks like ours',
    makeCa('/O=webhook-certgen/CN=Mine', undefined, 3650),
    () => ensure(`${OWN} --renew`),
  ],
])('--drop-previous fails while the root stays, even if %s', async (_name, signer, replaceKey) => {
  putCa(signer);
  await ensure(OWN);
  await replaceKey();
  await ensure(OWN);
  reload();
  await expect(ensure(`${OWN} --drop-previous`)).rejects.toThrow('the root must change');
});

test('a server that never reloads is reported, although every run renews under the same CA', async () => {
  const flags = `${OWN} --validity 90d --renew-before 80d`;
  await ensure(flags);
  reload();
  world.now += 30 * DAY;
  await ensure(flags);
  world.now += 30 * DAY;
  await expect(ensure(flags)).rejects.toThrow('still present a previous certificate');
});
