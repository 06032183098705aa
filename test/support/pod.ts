// No kubelet runs in the tests, so they play the pod.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './process.ts';

export const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** A folder as the kubelet mounts it. */
export function accountFolder(files: { token: string; 'ca.crt': string; namespace: string }): string {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** Arguments for `unshare` that run a command with the folder at a ServiceAccount's path, seen by that command alone. */
export function inPod(folder: string, command: string[]): string[] {
  const script = `mount -t tmpfs none /var/run && mkdir -p ${SERVICE_ACCOUNT} && cp "$0"/* ${SERVICE_ACCOUNT} && exec "$@"`;
  return ['--map-root-user', '--mount', 'sh', '-c', script, folder, ...command];
}

export function whyNoPods(): string | undefined {
  const { status } = spawnSync('unshare', ['--map-root-user', '--mount', 'mount', '-t', 'tmpfs', 'none', '/var/run']);
  return status === 0 ? undefined : "Playing a pod needs Linux's unshare and user namespaces.";
}

/** As the kubelet expands $(NAME) in a container's arguments. */
export function expand(arg: string, env: Record<string, string>): string {
  return arg.replace(/\$\$|\$\(([^)]*)\)/g, (match, name) => (name === undefined ? '$' : (env[name] ?? match)));
}
