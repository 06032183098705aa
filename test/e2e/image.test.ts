import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checked, succeeds, words } from '../support/cli.ts';
import { WEBHOOK_RIGHTS } from '../support/cluster.ts';
import { app, cluster, withCluster } from '../support/e2e.ts';
import { accountFolder, SERVICE_ACCOUNT } from '../support/pod.ts';
import { launch, output, scratch } from '../support/process.ts';
import { lacking, ROOT, skipBecause } from '../support/tools.ts';

const unable = lacking('buildah') || skipBecause(process.getuid?.() !== 0 && 'Building the image needs root.');

withCluster('the image', () => {
  describe.skipIf(unable)('on a base with nothing but Node', () => {
    test('runs create and patch as any UID, with only what a pod is given', { timeout: 600_000 }, async () => {
      const home = scratch();
      const storage = ['--storage-driver', 'vfs', '--root', join(home, 'root'), '--runroot', join(home, 'run')];
      const buildah = async (...args: string[]) =>
        (await output('buildah', [...storage, ...args], { env: { HOME: home } })).trim();

      const files = scratch();
      cpSync(realpathSync(process.execPath), join(files, 'nodejs/bin/node'));
      for (const library of execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).match(/\/\S+/g) ?? []) {
        cpSync(realpathSync(library), join(files, library));
      }
      chmodSync(files, 0o755);
      const base = await buildah('from', 'scratch');
      await buildah('copy', base, files, '/');
      await buildah('commit', '--rm', base, 'localhost/base');
      await buildah(
        ...words('build --isolation chroot --pull-never --build-arg BASE_IMAGE=localhost/base -t localhost/certgen'),
        ROOT,
      );

      const { config } = JSON.parse(await buildah('inspect', '--type', 'image', 'localhost/certgen')).OCIv1;
      expect(config).toMatchObject({ Entrypoint: ['/kube-webhook-certgen'], User: '65532:65532' });
      const container = await buildah('from', '--pull-never', 'localhost/certgen');

      const site = await app();
      const token = await cluster.account(site.namespace, ['get', 'create'], [WEBHOOK_RIGHTS('get', 'update')]);
      const account = accountFolder({ token, 'ca.crt': cluster.root.cert, namespace: site.namespace });
      chmodSync(account, 0o755);
      const pod = words(`run --isolation chroot --user 1000680000:0 --volume ${account}:${SERVICE_ACCOUNT}:ro
        --env HOME= --env KUBERNETES_SERVICE_HOST=127.0.0.1 --env KUBERNETES_SERVICE_PORT=${cluster.port} ${container} --`);
      const run = (...command: string[]) =>
        succeeds(launch('buildah', [...storage, ...pod, ...command], { env: { HOME: home } }).exit.then(checked));

      await run(...config.Entrypoint, ...words(`create --secret-name tls --host ${site.host}`));
      await run(...words(`webhook-certgen patch --secret-name tls --webhook-name ${site.namespace}`));
      await site.reload();
      await site.works();

      const bom = "require('/opt/webhook-certgen/dist/webhook-certgen.cdx.json').bomFormat";
      expect((await run('node', '-p', bom)).stdout).toBe('CycloneDX\n');

      // That UID may write nowhere in the image, which is as good as a read-only root.
      const writable = `['/', '/opt/webhook-certgen/dist'].filter((path) => {
        try { require('fs').accessSync(path, 2); return true } catch {}
      }).length`;
      expect((await run('node', '-p', writable)).stdout).toBe('0\n');
    });
  });
});
