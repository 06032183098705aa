// A CRD's `spec.conversion`, as --crds gives it in JSON.
import { isDeepStrictEqual } from 'node:util';
import { at, type JsonObject, withValue, withValues } from '../common/json.ts';
import type { KubeObject } from '../kube/objects.ts';

const CLIENT = ['webhook', 'clientConfig'];
const SERVICE = [...CLIENT, 'service'];

export function withServiceIn(conversion: JsonObject, namespace: string): JsonObject {
  if (!at(conversion, ...SERVICE)) return conversion;
  return withValues(conversion, [
    [[...SERVICE, 'namespace'], namespace],
    // The server would fill the port in, and the next run would see a difference.
    [[...SERVICE, 'port'], at(conversion, ...SERVICE, 'port') ?? 443],
  ]);
}

/** The CRD with that conversion and the bundle it had. The same object if that changes nothing. */
export function withConversion(crd: KubeObject, wanted: JsonObject): KubeObject {
  const present = at(crd, 'spec', 'conversion');
  const conversion = withValue(wanted, [...CLIENT, 'caBundle'], at(present, ...CLIENT, 'caBundle'));
  return isDeepStrictEqual(present, conversion) ? crd : withValue(crd, ['spec', 'conversion'], conversion);
}
