// Runs the image that the Dockerfile builds. Its base holds nothing but Node.

import { describe, expect, test } from 'vitest';
import { words } from '../support/cli.ts';
import { WEBHOOK_PERMISSIONS } from '../support/cluster.ts';
import { app, cluster, withNode } from '../support/e2e.ts';
import { IMAGE, imageArchives } from '../support/node/images.ts';
import { runPod } from '../support/node/jobs.ts';
import { runInOrder } from '../support/node/printed-jobs.ts';
import { decoded } from '../support/objects.ts';
import { output } from '../support/process.ts';
import { RELEASED_CERTIFICATE_JOBS, RELEASED_JOBS, RELEASED_RESTART, releasedApp } from '../support/released.ts';

/** OpenShift runs a pod like this: with a user ID that the image does not know, in group 0. */
const ARBITRARY_USER = { runAsUser: 98_765, runAsGroup: 0 };

/** Runs the containers in turn, with the RBAC that charts grant. Each must succeed. Returns what each one printed. */
async function runContainers(namespace: string, securityContext: object, ...steps: object[]) {
  const token = await cluster.account(namespace, ['get', 'create'], [WEBHOOK_PERMISSIONS('get', 'update')]);
  const { sub } = JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString());
  const containers = steps.map((step, index) => ({ name: `step${index}`, image: IMAGE, ...step }));
  const results = await runPod(namespace, {
    serviceAccountName: sub.split(':').at(-1),
    securityContext,
    initContainers: containers.slice(0, -1),
    containers: containers.slice(-1),
  });
  for (const { code, stdout, stderr } of results) expect(code, stdout + stderr).toBe(0);
  expect(results).toHaveLength(steps.length);
  return results.map(({ stdout }) => stdout.trim());
}

const evaluate = (expression: string) => ({ command: ['node', '--print', expression] });

withNode('the image', () => {
  // A pod cannot show the image's group, because the kubelet takes only the user ID from an image.
  test('declares its entry point, user and group', async () => {
    const read = async (file: string) => JSON.parse(await output('tar', ['-xOf', imageArchives()[1], file]));
    const [{ Config }] = await read('manifest.json');
    expect((await read(Config)).config).toMatchObject({ Entrypoint: ['/kube-webhook-certgen'], User: '65532:65532' });
  });

  test('runs Node 26 as user 65532, and holds a CycloneDX bill of materials', async () => {
    const printed = await runContainers(
      await cluster.namespace(),
      {},
      evaluate('process.version'),
      evaluate('process.getuid()'),
      evaluate("require('/opt/webhook-certgen/dist/webhook-certgen.cdx.json').bomFormat"),
    );
    expect(printed).toEqual([expect.stringMatching(/^v26\./), '65532', 'CycloneDX']);
  });

  test('runs as any user: by its entry point, as /kube-webhook-certgen, and from PATH with no HOME', async () => {
    const site = await app();
    const create = words(`create --secret-name tls --host ${site.host}`);
    const patch = words(`patch --secret-name tls --webhook-name ${site.namespace}`);
    // The container runtime always sets HOME, so a parent process has to remove it.
    const withoutHome = `delete process.env.HOME;
      require('child_process').execFileSync('webhook-certgen', process.argv.slice(1), { stdio: 'inherit' })`;
    await runContainers(
      site.namespace,
      ARBITRARY_USER,
      { args: create },
      { command: ['/kube-webhook-certgen'], args: create },
      { command: ['node', '--eval', withoutHome], args: patch },
    );
    await site.reload();
    await site.works();
  });

  test("limits Node's young generation, as the benchmark of --interval assumes", async () => {
    const readLauncher = evaluate("fs.readFileSync('/kube-webhook-certgen', 'utf8')");
    const [launcher] = await runContainers(await cluster.namespace(), {}, readLauncher);
    expect(launcher).toMatch(/^#!\S+ --max-semi-space-size=2\n/);
  });

  test('does not let an arbitrary user write to the root or to the program', async () => {
    const writable = `JSON.stringify(['/', '/opt/webhook-certgen/dist'].filter((path) => {
      try { fs.accessSync(path, fs.constants.W_OK); return true } catch {}
    }))`;
    expect(await runContainers(await cluster.namespace(), ARBITRARY_USER, evaluate(writable))).toEqual(['[]']);
  });

  describe('in the Jobs that earlier releases printed', () => {
    test.each(RELEASED_CERTIFICATE_JOBS)('$release: installs a Certificate', async ({ objects }) => {
      const site = await releasedApp();
      await runInOrder(objects);
      await site.reload('tls.crt', 'tls.key').then(site.works);
    });

    test.each(RELEASED_JOBS)('$release: renews under their own RBAC, with $flags', async ({ objects, live }) => {
      const site = await releasedApp();
      await cluster.create(live);
      // Some of the Jobs name this Deployment in --restart or --owner.
      await cluster.create(RELEASED_RESTART.workload);
      await site.reload();
      await runInOrder(objects);
      await site.works();
      expect((await site.values()).cert).not.toBe(decoded(live).cert);
      await site.reload().then(site.works);
    });
  });
});
