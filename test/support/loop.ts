// Starts `ensure --interval` in a process of its own, and follows what it does.

import { onTestFinished } from 'vitest';
import { type startCli, succeeds } from './cli.ts';
import { freePort } from './control-plane.ts';
import { type App, type As, cluster, VALIDATING } from './e2e.ts';
import { applyObjects } from './node/printed-jobs.ts';
import { bundlesOf, documentsOf, webhooks } from './objects.ts';
import { until } from './process.ts';

export function follow({ child, seen, result }: ReturnType<typeof startCli>) {
  onTestFinished(() => void child.kill('SIGKILL'));
  // Each pass names the cluster once, at the debug level.
  const started = () => seen.stderr.split('"msg":"Using ').length - 1;
  return {
    child,
    seen,
    started,
    logged: (text: string, limit?: number) => until(text, () => seen.stderr.includes(text), limit),
    /** Waits until this many passes have run from start to end. */
    async passes(count: number) {
      const goal = started() + count + 1;
      await until('the passes', () => started() >= goal);
    },
    /** Expects a signal to end the process with 0, and returns everything that it logged above the debug level. */
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return (await succeeds(result)).logs.filter(({ level }) => level !== 'debug');
    },
  };
}

/** Returns the flag --listen for a free port on loopback, and functions that read what is served there. */
export async function listener() {
  const port = await freePort();
  const get = (path: string, init?: RequestInit) => fetch(`http://127.0.0.1:${port}${path}`, init);
  const metrics = () =>
    get('/metrics').then(
      (response) => response.text(),
      () => '',
    );
  return {
    port,
    flag: `--listen 127.0.0.1:${port}`,
    get,
    metrics,
    status: (path: string) =>
      get(path).then(
        ({ status }) => status,
        () => 0,
      ),
    /** Returns the value of the first sample whose name and labels match the pattern. */
    metric: async (pattern: string) =>
      Number(new RegExp(`^webhook_certgen_${pattern}\\S* (\\S+)$`, 'm').exec(await metrics())?.[1]),
  };
}

/** Starts a loop that only a watch or a timer wakes during the test, and waits for its first pass. */
export async function sleepingLoop(site: App, flags = '', as?: As) {
  const server = await listener();
  const line = `ensure --webhook-name ${site.namespace} --interval 1h --settle 200ms --log-level debug ${server.flag} ${flags}`;
  const running = follow(site.start(line, as));
  await until('the first pass', async () => (await server.metric('passes_total')) > 0);
  return { ...running, ...server };
}

/** Applies the RBAC that "manifests --interval" prints. Returns those objects, and a token of the account. */
export async function printedAccount(site: App) {
  const { stdout } = await succeeds(site.run(`manifests --image i --webhook-name ${site.namespace} --interval 1h`));
  const rbac = documentsOf(stdout).slice(0, -1);
  await applyObjects(rbac);
  return { rbac, token: await cluster.tokenOf(site.namespace, 'tls-certgen') };
}

export async function wipeBundle(site: App): Promise<void> {
  await cluster.merge(VALIDATING, site.namespace, webhooks('Validating', site.namespace, site.service));
}

export function bundleReturns(site: App, limit?: number): Promise<void> {
  const hasBundle = async () => bundlesOf(await cluster.get(VALIDATING, site.namespace))[0].includes('CERTIFICATE');
  return until('the bundle', hasBundle, limit);
}
