import type { KubeObject } from '../kube/objects.ts';
import { readCertificate } from './certificate.ts';
import { injectionOf } from './injection.ts';

/**
 * The namespace that a chart was rendered for, for the objects that leave it out: Helm does not tell a post-renderer.
 * The injector's annotations have to spell it, and so do the names of Services.
 */
export function impliedNamespace(certificates: KubeObject[], targets: KubeObject[]): string | undefined {
  const unplaced = certificates.filter(({ metadata }) => !metadata.namespace).map(readCertificate);
  const names = new Set(unplaced.flatMap(({ ref, secretName }) => [ref.name, secretName]));
  const annotated = targets.flatMap((target) => {
    const [namespace, name = ''] = injectionOf(target)?.value.split('/') ?? [];
    return names.has(name) ? (namespace ?? []) : [];
  });
  const called = unplaced.flatMap(({ hosts }) =>
    hosts.flatMap((host) => /^[^.]+\.([^.]+)\.svc(?:\.|$)/.exec(host)?.[1] ?? []),
  );
  // A chart may give it to its Certificates and to nothing else.
  const named = new Set(certificates.map(({ metadata }) => metadata.namespace ?? ''));
  return [...annotated, ...called, ...(named.size === 1 ? named : [])].find((name) =>
    /^[a-z0-9][a-z0-9-]{0,62}$/.test(name),
  );
}
