// Reads from the manifests when a deploy creates a Certificate and each of its targets.

import type { Workspace } from '../backends/workspace.ts';
import type { ReplacementWithOptions } from '../certmanager/to-options.ts';
import type { Unsupported } from '../certmanager/unsupported.ts';
import { displayName, type KubeObject, refOf } from '../kube/objects.ts';
import { type TargetRef, uniqueRefs } from '../targets/selection.ts';
import type { HookOrder } from './hook-order.ts';
import { type HookReading, readAsArgo, readAsHelm } from './read-hooks.ts';

export interface OrderedTarget {
  ref: TargetRef;
  order: HookOrder;
}

export interface DeployOrder {
  certificate: HookOrder;
  targets: OrderedTarget[];
  /**
   * The entries that the Jobs serve, which are hashed into the Jobs' names. A finished Job does not run again, so a
   * new entry needs a new Job even if the arguments stay the same.
   */
  revision: unknown;
}

/**
 * Returns the deploy order of a Certificate and its targets, and warns about each hook that no Job can follow. With
 * --rerun, which promises a run on every deploy, such a hook is returned as unsupported instead.
 */
export async function readDeployOrder(
  { store, log }: Workspace,
  { certificate, targetEntries, options }: ReplacementWithOptions,
): Promise<{ deployOrder: DeployOrder; unsupportedHooks: Unsupported[] }> {
  const problemOf = (hook: KubeObject, tool: string, reading: HookReading): string | undefined => {
    // The Certificate's delete policy does not matter, because the Certificate is never deployed.
    if (hook === certificate.object) return reading.unsupportedReason;
    if (reading.isDeletedOnSuccess) return `it is a hook that ${tool} deletes once it has succeeded`;
    // A Deployment patches a target whenever it appears, provided that the target stays.
    return options.interval ? undefined : reading.unsupportedReason;
  };

  const unsupportedHooks: Unsupported[] = [];
  const orderOf = (hook: KubeObject): HookOrder => {
    const helm = readAsHelm(hook);
    const argo = readAsArgo(hook, helm.position);
    const helmProblem = problemOf(hook, 'Helm', helm);
    const reason = helmProblem ?? problemOf(hook, 'Argo CD', argo);
    if (reason) {
      const object = displayName(refOf(hook));
      // The Helm plugin uses --rerun, and must be able to install a hook that works under Helm.
      const worksAsHelmHook = helm.position.isHook && !helmProblem;
      const remedy = worksAsHelmHook
        ? 'Helm is not affected. If you deploy with Argo CD, remove its hook annotations.'
        : 'Remove its hook annotations.';
      if (options.rerun && !options.interval && !worksAsHelmHook) unsupportedHooks.push({ object, reason, remedy });
      else log.warn(`${object} may be left without its certificate or CA, because ${reason}. ${remedy}`);
    }
    return { helm: helm.position, argo: argo.position };
  };

  const targets: OrderedTarget[] = [];
  for (const ref of uniqueRefs(targetEntries.map(({ ref }) => ref))) {
    const target = (await store.get(ref)) as KubeObject;
    targets.push({ ref, order: orderOf(target) });
  }
  const revision = targetEntries.map(({ ref, entry }) => [ref, entry.name, entry.host]);
  const deployOrder = { certificate: orderOf(certificate.object), targets, revision };
  return { deployOrder, unsupportedHooks };
}
