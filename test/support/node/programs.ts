// Installs the programs of the test node.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_KUBERNETES, findTool, installFromConda, ROOT } from '../tools.ts';

export const PROGRAMS = join(ROOT, '.tools/node');
/** The major version of Node in the Dockerfile's default base image. */
const IMAGE_NODE_VERSION = 26;
/** The folder's name has the version, so that an installation of another version is not reused. */
const IMAGE_NODE_FOLDER = `nodejs-${IMAGE_NODE_VERSION}`;
export const IMAGE_NODE = join(PROGRAMS, IMAGE_NODE_FOLDER, 'bin/node');

/** The Debian package of each program that runs outside the node too. */
const SYSTEM_PACKAGES = { buildah: 'buildah', ip: 'iproute2', nft: 'nftables' } as const;
/** These packages are unpacked instead of installed, because installing containerd would start it on this machine. */
const RUNTIME_PACKAGES = ['containerd', 'runc', 'containernetworking-plugins'];

/** Returns the reason why this machine cannot run the node, if there is one. */
export function whyNoNode(): string | undefined {
  if (process.platform !== 'linux' || process.getuid?.() !== 0)
    return 'The tests on a real node need root on Linux, to give the node a range of unprivileged user IDs.';
  if (!findTool('micromamba') || !findTool('apt-get'))
    return 'The tests on a real node need micromamba and apt-get, to install its programs.';
  return undefined;
}

export function installPrograms(): void {
  const kubernetes = ['server', 'node', 'client'].map((part) => `kubernetes-${part}=${DEFAULT_KUBERNETES}`);
  if (!existsSync(join(PROGRAMS, 'kubernetes/bin/kubelet')))
    installFromConda('node/kubernetes', [...kubernetes, 'etcd', 'coredns']);
  if (!existsSync(IMAGE_NODE)) installFromConda(`node/${IMAGE_NODE_FOLDER}`, [`nodejs=${IMAGE_NODE_VERSION}`]);

  const missing = Object.entries(SYSTEM_PACKAGES).flatMap(([program, name]) =>
    findTool(program as never) ? [] : name,
  );
  const hasRuntime = existsSync(join(PROGRAMS, 'runtime/usr/sbin/runc'));
  if (missing.length > 0 || !hasRuntime) aptGet(['update']);
  if (missing.length > 0) aptGet(['install', '--yes', ...missing]);
  if (!hasRuntime) unpackRuntime();
}

function unpackRuntime(): void {
  const downloads = join(PROGRAMS, 'debs');
  mkdirSync(downloads, { recursive: true });
  aptGet(['download', ...RUNTIME_PACKAGES], downloads);
  // runc comes last in this order, so its presence shows that everything was unpacked.
  for (const file of readdirSync(downloads).sort())
    execFileSync('dpkg-deb', ['--extract', join(downloads, file), join(PROGRAMS, 'runtime')]);
}

function aptGet(args: string[], cwd?: string): void {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  execFileSync('apt-get', ['-qq', ...args], { cwd, env, stdio: ['ignore', 'ignore', 'inherit'] });
}
