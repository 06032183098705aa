import { TARGET_KINDS } from '../kube/kinds.ts';
import type { Run } from '../rotation/run.ts';
import { makesCalls } from '../targets/entries.ts';
import { hostsCalled, type Selection, type Target, targetOf } from '../targets/selection.ts';

/** For manifests with no target flags: whatever calls the one Service in the namespace. */
export async function selectCallers(run: Run, namespace: string, orNone = false): Promise<Selection> {
  const all: Target[] = [];
  for (const kind of TARGET_KINDS) {
    for await (const object of run.store.list(kind, { where: makesCalls }))
      all.push(targetOf({ kind, name: object.metadata.name }, object));
  }
  const callers = all.filter(({ entries }) => entries.some(({ service }) => service?.namespace === namespace));
  const hosts = hostsCalled(callers);
  if (hosts.length === 1 || (orNone && all.length === 0))
    return { named: callers.map(({ ref }) => ref), crdGroups: [], services: [] };
  if (hosts.length > 1) throw run.failure('usage', { type: 'several-services', hosts });
  throw run.failure('usage', { type: 'no-callers', namespace, hosts: hostsCalled(all) });
}
