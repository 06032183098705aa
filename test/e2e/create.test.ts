import { X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli, exits, fails, succeeds, words } from '../support/cli.ts';
import { app, cluster, relay, withCluster } from '../support/e2e.ts';
import { decoded, encoded, secret } from '../support/objects.ts';
import { foreignValues, goValues, makeCa, makeServer, pemBlocks, verifies } from '../support/openssl.ts';
import { scratch, scratchFile } from '../support/process.ts';

const STOCK = ['get', 'create'];
const TLS = '--secret-type kubernetes.io/tls';

withCluster('create', () => {
  test('writes exactly CA, certificate and key in two requests, and then only reads', async () => {
    const site = await app();
    const via = await relay();
    const flags = '--host 10.0.0.1,::1,*.Example.com. --label team=a --annotation note=x,y=z --validity 1d';
    const first = await succeeds(site.create(flags, { via }));
    const { metadata, type } = await site.secret();
    const values = await site.values();
    expect(Object.keys(values)).toEqual(['ca', 'cert', 'key']);
    expect(type).toBe('Opaque');
    expect(metadata.labels).toEqual({ team: 'a' });
    expect(metadata.annotations).toEqual({
      note: 'x,y=z',
      'webhook-certgen/layout': '{"version":1,"ca":["ca"],"cert":["cert"],"key":["key"]}',
    });
    expect(metadata.managedFields.map(({ manager }) => manager)).toEqual(['kube-webhook-certgen']);
    for (const host of [site.host, '10.0.0.1', '::1', 'a.example.com'])
      expect(verifies(values.ca, values.cert, host)).toBe(true);
    expect(first.logs[0]).toMatchObject({
      level: 'info',
      action: 'create',
      hosts: [site.host, '10.0.0.1', '::1', '*.example.com'],
    });
    expect(Date.parse(first.logs[0].expires as string)).toBe(Date.parse(new X509Certificate(values.cert).validTo));
    expect(first.stdout).toBe('');

    expect((await succeeds(site.create(flags, { via }))).said).toContain('is up to date');
    expect(via.calls()).toEqual(['GET secrets/tls', 'POST secrets', 'GET secrets/tls']);
  });

  test.each([
    ['--ca-name a --cert-name b --key-name c', ['a', 'b', 'c']],
    [TLS, ['ca.crt', 'tls.crt', 'tls.key']],
    [`${TLS} --ca-name ca`, ['ca', 'tls.crt', 'tls.key']],
    [`${TLS} --cert-name cert`, ['ca.crt', 'cert', 'tls.crt', 'tls.key']],
  ])('with %s the keys are %j, and later commands need not be told', async (flags, keys) => {
    const site = await app();
    await succeeds(site.create(flags));
    const before = await site.secret();
    expect(Object.keys(before.data)).toEqual(keys);
    await succeeds(site.ensure());
    expect(await site.secret()).toEqual(before);
    expect(await site.bundles()).toEqual(Array(2).fill(decoded(before)[keys[0]]));
  });

  test("on losing a race takes the winner's Secret", async () => {
    const site = await app();
    const winner = goValues([site.host]);
    const via = await relay({
      before: async ({ writes }) => void (writes && (await cluster.create(secret(site.namespace, winner)))),
    });
    await succeeds(site.create('', { via, token: await cluster.account(site.namespace, STOCK) }));
    expect(await site.values()).toEqual(winner);
  });

  test('names a namespace that does not exist', async () => {
    await fails(
      cli(words('create -n nowhere --secret-name a --host a'), { env: { KUBECONFIG: cluster.admin } }),
      1,
      'The namespace nowhere does not exist',
    );
  });

  test.each([[['/O=nil1', '/O=nil2']], [['/O=nil', '/O=nil']], [['/', '/']]])(
    "leaves the Go tool's Secret with the subjects %j alone, and renews it when asked",
    async (subjects) => {
      const site = await app();
      const before = await cluster.create(secret(site.namespace, goValues([site.host], subjects)));
      expect((await succeeds(site.create())).warnings).toEqual([]);
      expect(await site.secret()).toEqual(before);
      await succeeds(site.create('--renew'));
      expect(await site.values()).toHaveProperty(['next.crt']);
    },
  );

  test('copies a good pair to other key names, and keeps every copy current', async () => {
    const site = await app();
    const old = goValues([site.host]);
    await cluster.create(secret(site.namespace, old));
    await succeeds(site.create('--cert-name tls.crt --key-name tls.key'));
    expect(await site.values()).toEqual({ ...old, 'tls.crt': old.cert, 'tls.key': old.key });
    await succeeds(site.ensure('--renew --settle 0'));
    const now = await site.values();
    expect(now.cert).not.toBe(old.cert);
    expect([now['tls.crt'], now['tls.key']]).toEqual([now.cert, now.key]);
  });

  describe('repairs, and keeps all else', () => {
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: 'c0ffee00-0000-4000-8000-000000000000' };
    const metadata = { labels: { keep: 'me' }, annotations: { keep: 'me' }, ownerReferences: [owner] };
    const expired = (host: string) => {
      const ca = makeCa('/O=nil1');
      return { ca: ca.cert, ...makeServer(ca, [host], '/O=nil2', 0) };
    };
    test.each([
      ['a renamed Service', () => goValues(['old.name.svc']), 'host-not-covered', 2],
      ['an expired certificate', expired, 'expired', 2],
      ['a key that does not match', (host) => ({ ...goValues([host]), key: makeCa().key }), 'key-mismatch', 2],
      ['a CA that did not sign', (host) => ({ ...goValues([host]), ca: makeCa('/O=nil1').cert }), 'chain-broken', 2],
      ['a garbled certificate', (host) => ({ ...goValues([host]), cert: 'garbage' }), 'cert-unreadable', 2],
      ['a garbled CA', (host) => ({ ...goValues([host]), ca: 'garbage' }), 'ca-unreadable', 1],
      ['a blank placeholder', () => ({ ca: '', cert: '', key: '' }), undefined, 1],
      ['an empty Secret', () => ({}), undefined, 1],
    ])('%s', async (_name, make, reason, cas) => {
      const site = await app();
      const before = secret(site.namespace, make(site.host), { metadata });
      await cluster.create({ ...before, data: { ...before.data, other: '/wCA' } });
      expect((await succeeds(site.ensure('--settle 0'))).logs.find((line) => line.reason)?.reason).toBe(reason);
      const after = await site.secret();
      expect(after.metadata).toMatchObject(metadata);
      expect(Object.keys(after.data)).toEqual(['ca', 'cert', 'key', 'other']);
      expect(after.data.other).toBe('/wCA');
      expect(pemBlocks(decoded(after).ca)).toHaveLength(cas);
      await site.reload();
      await site.works();
    });

    test('a blank TLS Secret, under the keys that its type has', async () => {
      const site = await app();
      await cluster.create(secret(site.namespace, { 'tls.crt': '', 'tls.key': '' }, { type: 'kubernetes.io/tls' }));
      await succeeds(site.create());
      const values = await site.values();
      expect(Object.keys(values)).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
      expect(verifies(values['ca.crt'], values['tls.crt'], site.host)).toBe(true);
    });
  });

  test('names resourceNames as a cause if a rule that allows create has them', async () => {
    const site = await app();
    const rule = { apiGroups: [''], resources: ['secrets'], resourceNames: ['tls'], verbs: STOCK };
    const token = await cluster.account(site.namespace, [], [rule]);
    await fails(site.create('', { token }), 1, /binding still exists.*no resourceNames/);
  });

  test('names a firewall and --server if every connection is reset', async () => {
    const via = await relay({ before: () => 'reset' });
    await fails((await app()).create('--timeout 1s', { via }), 1, /firewall.*DNS name.*--server/);
  });

  describe.each([
    ['with get and create only', STOCK, false, /RBAC does not let .* update secrets "tls".*Add the verb "update"/],
    ['on an immutable Secret', [...STOCK, 'update'], true, /immutable/],
  ])('%s', (_name, verbs, immutable, cause) => {
    test.each([
      ['--host another', {}, 0, /due for renewal, because the certificate does not cover another/],
      ['--validity 90d', {}, 0, /longer than --validity/],
      ['--renew --immediate', {}, 0, /due for renewal/],
      ['--cert-name tls.crt', {}, 1, /is missing "tls.crt"/],
      ['--cert-name tls.crt --host another', {}, 1, /is missing "tls.crt"/],
      ['', { key: 'garbage' }, 1, /is not usable/],
    ])('"%s" with %j ends with %i', async (flags, damage, code, message) => {
      const site = await app();
      const before = await cluster.create(
        secret(site.namespace, { ...goValues([site.host]), ...damage }, { immutable }),
      );
      const via = await relay();
      const { said, logs } = await exits(
        site.create(flags, { via, token: await cluster.account(site.namespace, verbs) }),
        code,
        message,
      );
      expect(said).toMatch(cause);
      expect(said).toContain(`kubectl delete secret tls --namespace ${site.namespace}`);
      expect(logs.at(-1)?.level).toBe(code === 0 ? 'warning' : 'error');
      if (code === 0) expect(via.writes()).toHaveLength(immutable ? 0 : 1);
      expect(await site.secret()).toEqual(before);
    });
  });

  test('labels that RBAC forbids are a warning, and no reason to delete the Secret', async () => {
    const site = await app();
    await cluster.create(secret(site.namespace, goValues([site.host])));
    const { warnings } = await succeeds(
      site.create('--label a=b', { token: await cluster.account(site.namespace, STOCK) }),
    );
    expect(warnings).toEqual([
      expect.stringMatching(
        /labels.*Add the verb "update" for secrets to a Role in the namespace \w+, and bind that role to the user\./,
      ),
    ]);
  });

  test.each([
    ['', 0],
    ['--renew', 1],
  ])('labels on an immutable Secret are written, with "%s"', async (flags, warnings) => {
    const site = await app();
    const { data } = await cluster.create(secret(site.namespace, goValues([site.host]), { immutable: true }));
    expect((await succeeds(site.create(`--label a=b --annotation c=d ${flags}`))).warnings).toHaveLength(warnings);
    expect(await site.secret()).toMatchObject({ data, metadata: { labels: { a: 'b' }, annotations: { c: 'd' } } });
  });

  test.each([
    ['a Secret of something else', () => ({ key: 'some-api-key' }), '', 'key'],
    [
      "the Go tool's Secret",
      (host) => ({ ...goValues([host]), password: 'some-api-key' }),
      '--key-name password',
      'password',
    ],
  ])('a value in %s is overwritten only with --adopt', async (_name, make, flags, key) => {
    const site = await app();
    const before = await cluster.create(secret(site.namespace, make(site.host)));
    const { said } = await fails(site.create(flags), 1, '--adopt');
    expect(said).toMatch(new RegExp(`(overwrites|other data in) "${key}"`));
    expect(await site.secret()).toEqual(before);
    await succeeds(site.create(`${flags} --adopt`));
    expect((await site.values())[key]).toContain('PRIVATE KEY');
  });

  describe('a foreign Secret', () => {
    test.each([
      ['', {}, 0, /is up to date/],
      ['--host another --renew', {}, 0, /due for renewal.*--adopt/],
      ['--cert-name cert --label a=b', {}, 0, /is missing "cert".*is missing labels/],
      ['', { 'tls.key': 'garbage' }, 0, /is not usable.*--adopt/],
      ['', { 'ca.crt': '' }, 1, /has no CA.*--ca-name/],
    ])('is not written by "%s" with %j', async (flags, damage, code, message) => {
      const site = await app();
      await cluster.create(secret(site.namespace, { ...foreignValues([site.host]), ...damage }));
      const via = await relay();
      await exits(site.ensure(flags, { via }), code, message);
      expect(via.writes().filter((write) => write.includes('secrets'))).toEqual([]);
    });

    test('is taken over with --adopt, and from then on is ours', async () => {
      const site = await app();
      const values = foreignValues([site.host]);
      await cluster.create(secret(site.namespace, values));
      await succeeds(site.create('--adopt'));
      expect(await site.values()).toEqual(values);
      await succeeds(site.ensure('--renew --settle 0'));
      const now = await site.values();
      expect(now['tls.crt']).not.toBe(values['tls.crt']);
      expect(now['ca.crt']).toContain(values['ca.crt']);
    });

    test('of a newer format is not written even with --adopt', async () => {
      const site = await app();
      const annotations = { 'webhook-certgen/layout': '{"version":3}' };
      const before = await cluster.create(secret(site.namespace, goValues([site.host]), { metadata: { annotations } }));
      await succeeds(site.ensure('--adopt --renew'), 'A newer release');
      expect(await site.secret()).toEqual(before);
    });
  });

  describe('another --secret-type', () => {
    const setUp = async (verbs: string[], metadata = {}) => {
      const site = await app();
      const old = { ...goValues([site.host]), other: 'kept' };
      const before = await cluster.create(
        secret(site.namespace, old, { metadata: { labels: { keep: 'me' }, ...metadata } }),
      );
      const copied = { ...old, 'ca.crt': old.ca, 'tls.crt': old.cert, 'tls.key': old.key };
      return { site, before, copied, token: await cluster.account(site.namespace, [...STOCK, ...verbs]) };
    };

    test('with update copies the keys and warns, now and later', async () => {
      const { site, before, copied, token } = await setUp(['update', 'delete']);
      const via = await relay();
      for (const _run of [1, 2]) await succeeds(site.create(TLS, { token, via }), 'type of a Secret is immutable');
      expect(via.writes()).toEqual(['PUT secrets/tls']);
      expect(await site.secret()).toMatchObject({
        type: 'Opaque',
        metadata: { uid: before.metadata.uid },
        data: encoded(copied),
      });
    });

    test('with delete only recreates it, after a trial and with preconditions', async () => {
      const { site, before, copied, token } = await setUp(['delete']);
      const via = await relay();
      await succeeds(site.create(`${TLS} --validity 90d`, { token, via }), /Recreated.*\n.*due for renewal/);
      expect(await site.secret()).toMatchObject({ type: 'kubernetes.io/tls', metadata: { labels: { keep: 'me' } } });
      expect(await site.values()).toEqual(copied);
      expect(via.requests[2]).toMatchObject({ method: 'POST', writes: false });
      const { uid, resourceVersion } = before.metadata;
      expect(JSON.parse(via.requests[3].body).preconditions).toEqual({ uid, resourceVersion });
    });

    test('with delete only also recreates a Secret that has all the keys', async () => {
      const site = await app();
      await succeeds(site.create('--ca-name ca.crt --cert-name tls.crt --key-name tls.key'));
      const { data } = await site.secret();
      await succeeds(site.create(TLS, { token: await cluster.account(site.namespace, [...STOCK, 'delete']) }));
      expect(await site.secret()).toMatchObject({ type: 'kubernetes.io/tls', data });
    });

    test.each([
      [
        'finalizers',
        ['get', 'create', 'delete'],
        { finalizers: ['example.com/hold'] },
        /finalizers .*: example.com\/hold/,
      ],
      ['no permission to create', ['get', 'delete'], {}, /create secrets/],
      ['no permission to delete', ['get', 'create'], {}, /delete secrets/],
    ])('deletes nothing with %s', async (_name, verbs, metadata, message) => {
      const { site, before } = await setUp([], metadata);
      await fails(site.create(TLS, { token: await cluster.account(site.namespace, verbs) }), 1, message);
      expect(await site.secret()).toEqual(before);
    });

    test.each([
      ['between the deletion and the creation', undefined],
      ['after a deletion whose reply was lost', 'lose-reply' as const],
    ])('says what is lost when a rival creates the Secret %s', async (_name, fault) => {
      const { site, token } = await setUp(['delete']);
      const faults = [fault];
      const via = await relay({
        before: ({ method }) => (method === 'DELETE' ? faults.pop() : undefined),
        after: ({ method }, status) => method === 'DELETE' && status === 200 && succeeds(site.create(TLS)),
      });
      const { said } = await fails(
        site.create(TLS, { token, via }),
        1,
        /another client recreated it.*lost: .*"key", "other"/,
      );
      expect(said).not.toContain('is up to date');
    });

    test('says that the Secret may be gone if the one that was in its way has been deleted too', async () => {
      const { site, token } = await setUp(['delete']);
      const via = await relay({
        after: async ({ method, writes }, status) => {
          if (method === 'DELETE' && status === 200) await succeeds(site.create(TLS));
          if (method === 'POST' && writes && status === 409) await cluster.remove('Secret', 'tls', site.namespace);
        },
      });
      await fails(site.create(TLS, { token, via }), 1, 'may no longer exist');
    });

    test('starts again if the Secret is changed before its deletion', async () => {
      const { site, copied, token } = await setUp(['delete']);
      const changes = [{ metadata: { labels: { late: 'too' } } }];
      const via = await relay({
        before: async ({ method }) => {
          if (method === 'DELETE' && changes.length > 0)
            await cluster.merge('Secret', 'tls', changes.pop(), site.namespace);
        },
      });
      await succeeds(site.create(TLS, { token, via }), 'Recreated');
      expect(await site.secret()).toMatchObject({ metadata: { labels: { late: 'too' } }, data: encoded(copied) });
    });

    test('knows its own Secret when the reply to the creation is lost', async () => {
      const { site, copied, token } = await setUp(['delete']);
      const faults = ['lose-reply' as const];
      const via = await relay({
        before: ({ method, writes }) => (method === 'POST' && writes ? faults.pop() : undefined),
      });
      expect((await succeeds(site.create(TLS, { token, via }))).said).toContain('Recreated');
      expect(await site.values()).toEqual(copied);
    });

    test('puts the Secret back despite SIGTERM, a lost reply and a 503 in between', async () => {
      const { site, copied, token } = await setUp(['delete']);
      const faults = { DELETE: ['lose-reply'], POST: [{ status: 503 }] };
      const via = await relay({
        before: ({ method, writes }) => (writes ? faults[method]?.shift() : undefined),
        after: ({ method }) => method === 'DELETE' && run.child.kill('SIGTERM'),
      });
      const run = site.start(`create --host ${site.host} ${TLS}`, { token, via });
      expect((await run.result).said).toContain('Recreated');
      expect(await site.values()).toEqual(copied);
    });
  });

  test('--immediate makes a renewal live in one write, and keeps the old CA', async () => {
    const site = await app();
    await succeeds(site.create());
    const old = await site.values();
    await succeeds(site.create('--renew --immediate'));
    const now = await site.values();
    expect(Object.keys(now)).toEqual(['ca', 'cert', 'key']);
    expect(now.cert).not.toBe(old.cert);
    expect([verifies(now.ca, now.cert), verifies(now.ca, old.cert)]).toEqual([true, true]);
  });

  test('--renew-before longer than the inherited lifetime is a usage error', async () => {
    const site = await app();
    await succeeds(site.create('--validity 1h'));
    await fails(site.create('--renew-before 1h'), 2, 'must be shorter');
    await succeeds(site.create('--renew-before 59m59.999s'), 'Staged');
  });

  test('--cert-dir holds the live files, with the key private', async () => {
    const site = await app();
    const folder = join(scratch(), 'new/certs');
    const files = () =>
      Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
    await succeeds(site.create(`--cert-dir ${folder} ${TLS}`));
    expect(files()).toEqual(await site.values());
    expect(statSync(join(folder, 'tls.key')).mode & 0o777).toBe(0o600);
    const { ino } = statSync(join(folder, 'tls.key'));

    await succeeds(site.create(`--cert-dir ${folder} --renew`));
    expect(Object.keys(files())).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
    expect(statSync(join(folder, 'tls.key')).ino).toBe(ino);
    await succeeds(site.ensure(`--cert-dir ${folder} --settle 0`));
    expect(files()).toEqual(await site.values());
  });

  test('--cert-dir that cannot be written fails before the Secret is made', async () => {
    const site = await app();
    await fails(site.create(`--cert-dir ${scratchFile('file', '')}`), 1, 'Cannot write to --cert-dir');
    expect(await cluster.exists('Secret', 'tls', site.namespace)).toBe(false);
  });

  test('--dry-run says each step and sends no write', async () => {
    const site = await app();
    const via = await relay();
    const folder = scratch();
    const fresh = await succeeds(site.ensure(`--dry-run --cert-dir ${folder}`, { via }));
    expect(fresh.logs.map(({ msg }) => msg.split(' ', 2).join(' '))).toEqual([
      'Would create',
      'Would patch',
      'Would patch',
      'Would write',
    ]);
    await site.install();
    const renewal = await succeeds(site.ensure('--dry-run --renew', { via }));
    expect(renewal.logs.map(({ action }) => action)).toEqual(['stage', 'patch', 'patch', 'promote']);
    expect(via.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
    expect(readdirSync(folder)).toEqual([]);
  });
});
