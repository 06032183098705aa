// Builds the container images of the test node. The node has no route to a registry, so it imports them from files.

import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, realpathSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { output, scratch } from '../process.ts';
import { ROOT } from '../tools.ts';
import { IMAGE_NODE, PROGRAMS } from './programs.ts';

/** The image that our Dockerfile builds, under the name that the examples use. */
export const IMAGE = 'registry.example/webhook-certgen:0.2.0';
/** The other names under which the examples and the fixtures of earlier releases ask for that image. */
export const IMAGE_ALIASES = ['mirror.example/tools/webhook-certgen:0.2.0', 'registry.example/webhook-certgen:0.1.0'];
export const PAUSE_IMAGE = 'registry.example/pause:1';

const folder = () => join(process.env.TEST_SCRATCH as string, 'images');
export const imageArchives = () => ['pause', 'webhook-certgen'].map((name) => join(folder(), `${name}.tar`));

/** Returns a root file system that holds one program and the shared libraries that it needs. */
function rootWith(program: string, prefix: string): string {
  const root = scratch();
  chmodSync(root, 0o755);
  cpSync(realpathSync(program), join(root, prefix, 'bin', basename(program)));
  for (const library of execFileSync('ldd', [realpathSync(program)], { encoding: 'utf8' }).match(/\/\S+/g) ?? []) {
    // A program from conda-forge looks for its own libraries in ../lib.
    const path = library.startsWith(realpathSync(PROGRAMS)) ? join(prefix, 'lib', basename(library)) : library;
    cpSync(realpathSync(library), join(root, path));
  }
  return root;
}

export async function buildImages(): Promise<void> {
  const home = scratch();
  const storage = ['--storage-driver=vfs', `--root=${home}/root`, `--runroot=${home}/run`];
  const buildah = async (...args: string[]) =>
    (await output('buildah', [...storage, ...args], { env: { HOME: home } })).trim();
  async function commit(root: string, name: string, ...config: string[]) {
    const container = await buildah('from', 'scratch');
    await buildah('copy', container, root, '/');
    await buildah('config', ...config, container);
    await buildah('commit', '--rm', container, name);
  }

  await commit(rootWith('/bin/sleep', '/'), PAUSE_IMAGE, '--entrypoint=["/bin/sleep","infinity"]');
  await commit(rootWith(IMAGE_NODE, '/nodejs'), 'localhost/base');
  const base = '--build-arg=BASE_IMAGE=localhost/base';
  await buildah('build', '--isolation=chroot', '--pull-never', base, `--tag=${IMAGE}`, ROOT);

  mkdirSync(folder());
  for (const [index, name] of [PAUSE_IMAGE, IMAGE].entries())
    await buildah('push', name, `docker-archive:${imageArchives()[index]}:${name}`);
  rmSync(home, { recursive: true });
}
