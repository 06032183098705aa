// Chooses between a kubeconfig and the in-cluster configuration.

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Failure, readBytes } from '../../common/failure.ts';
import { formatHostPort } from '../../pki/hosts.ts';
import type { ClusterAccess, Environment } from './access.ts';

interface AccessOptions {
  kubeconfig?: string | undefined;
  context?: string | undefined;
  server?: string | undefined;
}

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Returns the cluster and user that kubectl would choose, or undefined if no cluster is configured. */
export async function findClusterAccess(options: AccessOptions, env: Environment): Promise<ClusterAccess | undefined> {
  const files = options.kubeconfig
    ? [options.kubeconfig]
    : defaultKubeconfigPaths(env).filter((file) => existsSync(file));
  const configured = files.length > 0 || options.context ? await readKubeconfig(files, options.context) : undefined;
  const podAccess = inClusterAccess(env);
  // In a pod, kubectl falls back on the pod's namespace even when a kubeconfig names the cluster.
  const access = configured ? { ...configured, namespace: configured.namespace ?? podAccess?.namespace } : podAccess;
  if (!options.server) return access;

  // As in kubectl, --server clears tls-server-name, so the server is verified under the name in the new address.
  const cluster = { ...access?.cluster, server: options.server, 'tls-server-name': undefined };
  return { user: {}, namespace: undefined, identity: 'an anonymous user', ...access, cluster };
}

/** A Job has no kubeconfig, and starts sooner without the YAML parser. */
async function readKubeconfig(files: string[], context: string | undefined): Promise<ClusterAccess | undefined> {
  const { loadKubeconfig } = await import('./kubeconfig.ts');
  return loadKubeconfig(files, context);
}

function defaultKubeconfigPaths(env: Environment): string[] {
  if (env.KUBECONFIG) return env.KUBECONFIG.split(delimiter).filter(Boolean);
  // homedir() throws for a UID that has no entry in /etc/passwd.
  const home = process.platform === 'win32' ? homedir() : env.HOME;
  return home ? [join(home, '.kube', 'config')] : [];
}

function inClusterAccess(env: Environment): ClusterAccess | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = `${SERVICE_ACCOUNT_DIR}/token`;
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const namespaceFile = `${SERVICE_ACCOUNT_DIR}/namespace`;
  return {
    cluster: {
      server: `https://${formatHostPort({ host: host.replace(/^\[|\]$/g, ''), port: Number(port) })}`,
      'certificate-authority': `${SERVICE_ACCOUNT_DIR}/ca.crt`,
    },
    user: { tokenFile },
    inCluster: true,
    namespace:
      env.POD_NAMESPACE || (existsSync(namespaceFile) ? readBytes(namespaceFile).toString().trim() : undefined),
    identity: "the pod's ServiceAccount",
  };
}

export function noClusterFailure(env: Environment): Failure {
  const remedy = env.KUBERNETES_SERVICE_HOST
    ? `This seems to be a pod, but ${SERVICE_ACCOUNT_DIR}/token is missing. Set automountServiceAccountToken to true in the pod spec.`
    : 'Select a cluster with --kubeconfig, --context or KUBECONFIG. To work on manifests without a cluster, use -f.';
  return new Failure(
    'input',
    'No cluster is configured. There is no kubeconfig with a current context, and no ServiceAccount token.',
    remedy,
  );
}
