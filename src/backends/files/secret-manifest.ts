// A Secret as manifests write it, and as the API server would return it.
import { Failure } from '../../common/failure.ts';
import { at, type Change, objectAt, textAt, withValue, withValues } from '../../common/json.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { valuesOf } from '../../kube/secret-data.ts';
import { looksLikeKeyMaterial } from '../../pki/certificate.ts';
import { LAYOUT_ANNOTATION, STAGED } from '../../secret/layout.ts';

const ANNOTATION = ['metadata', 'annotations', LAYOUT_ANNOTATION];

/** A Secret with no namespace of its own is in the one given, as for kubectl. */
export function inNamespace(secret: KubeObject, namespace: string): KubeObject {
  return textAt(secret, 'metadata', 'namespace') ? secret : withValue(secret, ['metadata', 'namespace'], namespace);
}

export function checkBase64(secret: KubeObject, place: string): void {
  for (const [key, value] of Object.entries(objectAt(secret, 'data'))) {
    if (value === null || (typeof value === 'string' && /^[A-Za-z0-9+/=\r\n]*$/.test(value))) continue;
    throw new Failure(
      'input',
      `${place}: the key "${key}" in the Secret's data is not base64.`,
      'Plain text goes under stringData.',
    );
  }
}

export function asStored({ stringData, ...secret }: KubeObject): KubeObject {
  const encoded = Object.entries(objectAt(stringData)).map(([key, text]) => [
    key,
    Buffer.from(String(text ?? '')).toString('base64'),
  ]);
  return { ...secret, data: { ...objectAt(secret, 'data'), ...Object.fromEntries(encoded) } };
}

/** kubectl applies in order, so the last copy counts; but a chart's blank Secret must not hide the live one. */
export function leadOf(copies: KubeObject[]): KubeObject | undefined {
  return copies.findLast((copy) => [...valuesOf(asStored(copy)).values()].some(looksLikeKeyMaterial)) ?? copies.at(-1);
}

/** Each copy with what was written, in its own form. The lead gets the metadata too. */
export function asWritten(copies: KubeObject[], written: KubeObject): KubeObject[] {
  const lead = leadOf(copies);
  const data = objectAt(written, 'data');
  return copies.map((copy) => {
    const stored = asStored(copy).data;
    const changes: Change[] = [[ANNOTATION, at(written, ...ANNOTATION)]];
    if (copy === lead)
      changes.unshift([['metadata'], withValue(written.metadata, ['namespace'], copy.metadata.namespace)]);
    for (const key of [...Object.keys(data), ...Object.values(STAGED)]) {
      if (at(data, key) !== at(stored, key))
        changes.push([['data', key], at(data, key)], [['stringData', key], undefined]);
    }
    // Applying the first copy would turn the version that a later one carries into a conflict.
    if (copies.length > 1) changes.push([['metadata', 'resourceVersion'], undefined]);
    return withValues(copy, changes);
  });
}
