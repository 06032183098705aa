import type { Ref } from '../kube/objects.ts';

/** Something in the manifests that only cert-manager could do, or that nothing could. */
export interface Refusal {
  /** The object's name in messages. */
  object: string;
  /** Fits after "because". */
  reason: string;
  remedy: string;
}

export type Objection = Omit<Refusal, 'object'>;

export const KEEP_CERT_MANAGER = 'Take that out, or install these manifests with cert-manager.';
export const CORRECT_IT = 'Correct the manifest.';

/** As the injector's annotations name an object. */
export function pathOf({ namespace, name }: Pick<Ref, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}
