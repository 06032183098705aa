import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checked, cli, fails, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { ADMIN_TOKEN, freePort } from '../support/control-plane.ts';
import { app, cluster, relay, withCluster } from '../support/e2e.ts';
import { base64, secret, webhooks } from '../support/objects.ts';
import { makeCa } from '../support/openssl.ts';
import { whyNoPods } from '../support/pod.ts';
import { launch, scratchFile, until } from '../support/process.ts';
import type { Fault } from '../support/relay.ts';
import { BIN, skipBecause } from '../support/tools.ts';

const status = (code: number, message: string): Fault => ({
  status: code,
  body: JSON.stringify({ kind: 'Status', code, message }),
});

/** An environment in which the API server is kube.test, with two loopback addresses. `script` must call `answer`. */
function withResolver(script: string) {
  const preload = `require('node:dns').lookup = (_host, _options, done) => setImmediate(() => {
    const answer = () => done(null, [{ address: '127.0.0.1', family: 4 }, { address: '::1', family: 6 }]);
    ${script}
  });`;
  return {
    KUBECONFIG: cluster.kubeconfig({ server: `https://kube.test:${cluster.port}` }),
    NODE_OPTIONS: `--require ${scratchFile('resolver.cjs', preload)}`,
  };
}

withCluster('faults', () => {
  test.each<Fault>([
    'reset',
    'stall',
    'lose-reply',
    'cut-reply',
    { status: 500 },
    { status: 502, body: '<html>' },
    { status: 503 },
    { status: 429 },
    { status: 401 },
  ])('a run recovers from %j on every one of its requests', async (fault) => {
    const site = await app();
    const hit = new Set<string>();
    const via = await relay({
      before: ({ method, path }) => (hit.size < hit.add(method + path).size ? fault : undefined),
    });
    const { said } = await succeeds(site.run(`ensure --validating-name ${site.namespace} --timeout 2m`, { via }));
    // The run cannot tell that it has created the Secret itself if the reply is lost, and then probes the servers too.
    expect(hit.size).toBe(typeof fault === 'string' && fault.endsWith('-reply') ? 6 : 4);
    expect(said.match(/Waiting/g)).toHaveLength(1);
    expect((await site.bundles())[0]).toBe((await site.values()).ca);
  });

  test('a refused connection is tried until the server is there', async () => {
    const site = await app();
    const port = await freePort();
    const run = site.start('create --host a', { via: { url: `https://127.0.0.1:${port}` } });
    await until('the wait', () => run.seen.stderr.includes('the connection was refused'));
    await relay({ port });
    await succeeds(run.result);
    expect(await site.values()).toHaveProperty('cert');
  });

  test('an address that is slow to connect is not dropped for one that refuses', async () => {
    // While the process is blocked, Node's timer runs and the handshake goes unseen, as over a long distance.
    const env = withResolver('answer(); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);');
    await succeeds(cli(words('create --secret-name distant --host a --timeout 20s'), { env }));
  });

  test('running out of file descriptors is named, and not blamed on the certificate', async () => {
    const env = withResolver("try { for (;;) require('node:fs').openSync('/dev/null'); } catch { answer(); }");
    const command = [process.execPath, BIN, ...words('create --secret-name a --host a')];
    const { exit } = launch('sh', ['-c', 'ulimit -n 64; exec "$@"', 'sh', ...command], { env });
    await fails(exit.then(checked), 1, /^Cannot reach \S+ too many open files \(EMFILE\)/);
  });

  test('Retry-After is honoured', async () => {
    const site = await app();
    const via = await relay({ before: () => ({ status: 429, headers: { 'Retry-After': '600' } }) });
    await fails(site.create('--timeout 3s', { via }), 1, /Timed out after 3s\. .* returned HTTP 429/);
    expect(via.requests).toHaveLength(1);
  });

  test('patch waits for a Secret, a placeholder and a target that come late, and says so once', async () => {
    const site = await app();
    const late = `${site.namespace}-late`;
    const run = site.start(`patch --webhook-name ${site.namespace} --validating-name ${late}`);
    await until('the wait', () => run.seen.stderr.includes('tls does not exist'));
    await cluster.create(secret(site.namespace, {}));
    await until('the wait', () => run.seen.stderr.includes('has no CA'));
    await succeeds(site.create());
    await until('the others to be patched', async () => (await site.bundles()).every(Boolean));
    await cluster.create(webhooks('Validating', late, site.service));
    const { logs } = await succeeds(run.result);
    expect(logs.filter(({ action }) => action).map(({ action }) => action)).toEqual(['patch', 'patch', 'patch']);
    expect(new Set(logs.map(({ msg }) => msg)).size).toBe(logs.length);
  });

  test('ensure waits for its only target, whose host it needs', async () => {
    const site = await app();
    const late = `${site.namespace}-late`;
    const run = site.start(`ensure --validating-name ${late}`);
    await until('the wait', () => run.seen.stderr.includes('does not exist'));
    await cluster.create(webhooks('Validating', late, site.service));
    expect((await succeeds(run.result)).logs.find(({ action }) => action === 'create')?.hosts).toEqual([site.host]);
  });

  test('at the deadline it names all that never came', async () => {
    const site = await app();
    await succeeds(site.create());
    const { logs } = await fails(site.run('patch --webhook-name absent --timeout 3s'), 1, 'Timed out after 3s');
    expect(logs.at(-1)?.msg).toMatch(
      /Validating\w+ absent does not exist.*Mutating\w+ absent does not exist.*--patch-mutating=false/,
    );
  });

  test('a target that keeps failing does not block the others', async () => {
    const site = await app();
    await succeeds(site.create());
    const via = await relay({ before: ({ path }) => (path.includes('mutating') ? { status: 503 } : undefined) });
    await fails(site.patch('--timeout 6s', { via }), 1, /Timed out .* returned HTTP 503/);
    expect(await site.bundles()).toEqual([(await site.values()).ca, '']);
  });

  test('RBAC that is a moment late is waited for', async () => {
    const site = await app();
    const denials = [1, 2].map(() => status(403, 'secrets "tls" is forbidden: User "a" cannot get resource "secrets"'));
    await succeeds(site.create('', { via: await relay({ before: () => denials.pop() }) }));
    expect(denials).toEqual([]);
  });

  test('a lasting 401 or 403 ends the run long before --timeout', async () => {
    const site = await app();
    await fails(
      site.create('--timeout 1h', { token: 'token-of-no-one' }),
      1,
      /does not accept the credentials of the user "test"/,
    );
    const token = await cluster.account(site.namespace, ['get'], [WEBHOOK_PERMISSIONS('get')]);
    await fails(
      site.create('--timeout 1h', { token }),
      1,
      /create secrets "tls".*Add the verb "create" for secrets to a Role/,
    );
  });

  test('a certificate that does not verify is never tried again', async () => {
    const KUBECONFIG = cluster.kubeconfig({ 'certificate-authority-data': base64(makeCa().cert) });
    const { logs } = await fails(
      cli(words('create --secret-name a --host a --timeout 1h'), { env: { KUBECONFIG } }),
      1,
      'cannot be verified',
    );
    expect(logs).toHaveLength(1);
  });

  test.each<Fault>([
    { status: 200, body: '<html>' },
    { status: 404 },
    { status: 302 },
    status(404, 'the server could not find the requested resource'),
  ])('%j is not taken for a missing Secret', async (fault) => {
    const site = await app();
    const via = await relay({ before: () => fault });
    await fails(site.create('', { via }), 1, 'not from a Kubernetes API server');
    expect(via.writes()).toEqual([]);
  });

  test.each(['SIGTERM', 'SIGINT'] as const)('%s ends a run that is stalled', async (signal) => {
    const site = await app();
    const via = await relay({ before: () => 'stall' });
    const run = site.start('create --host a --timeout 1h', { via });
    await until('the request', () => via.requests.length > 0);
    run.child.kill(signal);
    await fails(run.result, 1, `Stopped by ${signal}`);
  });

  test.skipIf(skipBecause(whyNoPods()))('SIGTERM ends it as PID 1 too', async () => {
    const via = await relay({ before: () => 'stall' });
    const command = [process.execPath, BIN, ...words('create --secret-name a --host a --timeout 1h')];
    const env = { KUBECONFIG: cluster.kubeconfig({ server: via.url }) };
    const { child, exit } = launch('unshare', [...words('--map-root-user --pid --fork --kill-child'), ...command], {
      env,
    });
    await until('the request', () => via.requests.length > 0);
    const pid = Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));
    expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/^NSpid:.*\t1$/m);
    process.kill(pid, 'SIGTERM');
    await fails(exit.then(checked), 1, 'Stopped by SIGTERM');
  });

  test.each([400, 401, 403, 422, 500])(
    'a %i that quotes the request puts neither key nor token in the log',
    async (code) => {
      const site = await app();
      let key = '';
      const via = await relay({
        before: ({ writes, body, headers }) => {
          if (!writes) return undefined;
          key = Buffer.from(JSON.parse(body).data.key, 'base64').toString();
          return status(code, `policy says no to ${headers.authorization} ${JSON.parse(body).data.key} ${key}`);
        },
      });
      const { stderr } = await fails(site.create('--log-level trace --timeout 3s', { via }), 1, 'policy says no');
      for (const secretText of [ADMIN_TOKEN, key.split('\n')[2], base64(key).slice(80, 120)])
        expect(stderr).not.toContain(secretText);
    },
  );
});
