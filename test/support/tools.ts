// Finds and installs the programs that the tests need.

import { execFileSync } from 'node:child_process';
import { existsSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { scratch } from './process.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const BIN = join(ROOT, 'bin/webhook-certgen.js');

const pinned = process.env.KUBERNETES_VERSION;
export const DEFAULT_KUBERNETES = '1.34';
const version = pinned ?? DEFAULT_KUBERNETES;
const kubernetes = {
  folder: `kubernetes-${version}`,
  packages: [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'],
};
const CONDA = {
  etcd: kubernetes,
  etcdctl: kubernetes,
  'kube-apiserver': kubernetes,
  kubectl: kubernetes,
  helm: { folder: 'helm', packages: ['kubernetes-helm=4'] },
  kustomize: { folder: 'kustomize', packages: ['kustomize'] },
  actionlint: { folder: 'actionlint', packages: ['actionlint'] },
};
export type Tool =
  | keyof typeof CONDA
  | 'apt-get'
  | 'buildah'
  | 'ip'
  | 'nft'
  | 'micromamba'
  | 'promtool'
  | 'prometheus'
  | 'java'
  | 'unshare'
  | 'script';
export const INSTALLABLE = Object.keys(CONDA) as (keyof typeof CONDA)[];

export function findTool(name: Tool): string | undefined {
  const conda = CONDA[name];
  const own = conda && join(ROOT, '.tools', conda.folder, 'bin');
  const elsewhere = [process.env.KUBEBUILDER_ASSETS, ...(process.env.PATH ?? '').split(delimiter)];
  const folders = pinned && conda === kubernetes ? [own] : [elsewhere[0], own, ...elsewhere.slice(1)];
  return folders.flatMap((folder) => (folder ? join(folder, name) : [])).find((path) => existsSync(path));
}

export function installFromConda(folder: string, packages: string[]): void {
  console.log(`Installing ${packages.join(', ')} into .tools/${folder}`);
  const args = ['create', '-q', '-y', '-p', join(ROOT, '.tools', folder), '-c', 'conda-forge', ...packages];
  execFileSync('micromamba', args, { stdio: 'inherit' });
}

export function install(name: keyof typeof CONDA): void {
  if (findTool(name) || !findTool('micromamba')) return;
  try {
    installFromConda(CONDA[name].folder, CONDA[name].packages);
  } catch {
    console.error(`micromamba could not install ${name}.`);
  }
}

/** Returns true, for `skipIf`, if there is a reason to skip. Under CI it throws instead. */
export function skipBecause(reason: string | undefined | false): boolean {
  if (!reason) return false;
  if (process.env.CI) throw new Error(`${reason} Under CI that is a failure.`);
  process.stderr.write(`\n*** SKIPPING TESTS: ${reason}\n\n`);
  return true;
}

export function lacking(...names: Tool[]): boolean {
  const missing = names.filter((name) => !findTool(name));
  const remedy = missing.every((name) => name in CONDA)
    ? 'Install micromamba, and the tests fetch them; or put them on PATH or in KUBEBUILDER_ASSETS.'
    : "Install them with the system's package manager.";
  return skipBecause(missing.length > 0 && `These programs are missing: ${missing.join(', ')}. ${remedy}`);
}

/** Returns a PATH that has webhook-certgen and these tools on it. */
export function pathWith(...tools: Tool[]): string {
  const links = scratch();
  symlinkSync(BIN, join(links, 'webhook-certgen'));
  return [links, ...tools.map((tool) => dirname(findTool(tool) as string)), process.env.PATH].join(delimiter);
}
