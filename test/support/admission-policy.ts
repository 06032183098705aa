// Sets up a Job's ServiceAccount under manifests/security/admission-policy.yaml.

import { join } from 'node:path';
import { cli, succeeds, words } from './cli.ts';
import { pathOf } from './cluster.ts';
import { cluster, MUTATING } from './e2e.ts';
import { IMAGE } from './node/images.ts';
import { applyObjects } from './node/printed-jobs.ts';
import { serverWorkload } from './node/servers.ts';
import { apiService, base64, crd, documentsOf, webhooks } from './objects.ts';
import { makeCa } from './openssl.ts';
import { until } from './process.ts';
import { ROOT } from './tools.ts';

export const SECURITY = join(ROOT, 'manifests/security');
export const POLICY = join(SECURITY, 'admission-policy.yaml');

/**
 * Creates a target of each kind and a Deployment for the namespace `app`, applies the RBAC that "manifests" prints for
 * them, and waits until the policy is in effect. The Job and the CronJob are returned, but not applied.
 */
export async function confinedAccount() {
  const service = { name: 'hook', namespace: await cluster.namespace('app') };
  const objects = [
    ...(['Validating', 'Mutating'] as const).map((flavour) => webhooks(flavour, 'app', service, 2)),
    apiService('v1.example.com', service),
    crd('things.crd.example.com', service),
    serverWorkload('app', { replicas: 0 }),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: service,
      spec: { selector: { app: 'hook' }, ports: [{ port: 443 }] },
    },
  ];
  // The bundle holds another CA, so that the first run also writes the annotation webhook-certgen/shared.
  Object.assign(objects[0].webhooks[0].clientConfig, { caBundle: base64(makeCa().cert) });
  const names: Record<string, string> = {};
  for (const object of objects) names[(await cluster.create(object)).kind] = object.metadata.name;

  const { stdout } = await succeeds(
    cli(
      words(`manifests --image ${IMAGE} -n app --secret-name tls --webhook-name app --apiservice-name ${names.APIService}
        --crds ${names.CustomResourceDefinition} --schedule @daily --restart deployment/server
        --drop-previous-after 0 --settle 0`),
    ),
  );
  const printed = documentsOf(stdout);
  await applyObjects(printed.filter(({ kind }) => !kind.endsWith('Job')));
  await cluster.kubectl(['apply', '-f', POLICY]);

  const token = await cluster.tokenOf('app', 'tls-certgen');
  const emptied = { ...(await cluster.get(MUTATING, 'app')), webhooks: [] };
  const update = () => cluster.api('PUT', `${pathOf(MUTATING, 'app')}?dryRun=All`, emptied, token);
  await until('the policy to take effect', async () => (await update()).status === 422);
  const [job, cronJob] = printed.filter(({ kind }) => kind.endsWith('Job'));
  return { names, token, job, cronJob };
}
