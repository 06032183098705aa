import { isDeepStrictEqual } from 'node:util';
import { at, type Change, type JsonObject, withValue, withValues } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { toBase64 } from '../kube/secret-data.ts';
import { type Entry, entriesOf } from './entries.ts';

export type FailurePolicy = 'Ignore' | 'Fail';

const CLIENT = ['webhook', 'clientConfig'];

/** A CRD with that `spec.conversion` and the bundle it had. The same object if that changes nothing. */
export function withConversion(crd: KubeObject, wanted: JsonObject, namespace: string): KubeObject {
  const present = at(crd, 'spec', 'conversion');
  let conversion = withValue(wanted, [...CLIENT, 'caBundle'], at(present, ...CLIENT, 'caBundle'));
  if (at(conversion, ...CLIENT, 'service')) {
    conversion = withValue(conversion, [...CLIENT, 'service', 'namespace'], namespace);
    // The server would fill the port in, and the next run would see a difference.
    conversion = withValue(
      conversion,
      [...CLIENT, 'service', 'port'],
      at(conversion, ...CLIENT, 'service', 'port') ?? 443,
    );
  }
  return isDeepStrictEqual(present, conversion) ? crd : withValue(crd, ['spec', 'conversion'], conversion);
}

/** The same object if that changes nothing. */
export function withBundle(target: KubeObject, bundle: string, policy: FailurePolicy | undefined): KubeObject {
  const encoded = toBase64(bundle);
  const changes: Change[] = [];
  for (const entry of entriesOf(target)) {
    if (entry.bundle !== bundle) changes.push([[...entry.path, 'caBundle'], encoded]);
    // The API server refuses an APIService that has both.
    if (entry.skipsVerification) changes.push([[...entry.path, 'insecureSkipTLSVerify'], undefined]);
    const path = policyPath(entry);
    if (policy && path) changes.push([path, policy]);
  }
  return withValues(target, changes);
}

function policyPath({ path }: Entry): Entry['path'] | undefined {
  return path[0] === 'webhooks' ? [...path.slice(0, -1), 'failurePolicy'] : undefined;
}

/** The webhooks that fail closed, which is the default. */
export function failClosed(target: KubeObject): Entry[] {
  return entriesOf(target).filter((entry) => {
    const path = policyPath(entry);
    return path && at(target, ...path) !== 'Ignore';
  });
}
