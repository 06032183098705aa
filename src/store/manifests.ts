import { Failure } from '../failure.ts';
import { at, isObject, objectAt, textAt, withValue } from '../json.ts';
import type { Log } from '../run.ts';
import { LAYOUT_ANNOTATION } from '../secret/layout.ts';
import { type Source, splitDocuments } from '../yaml/read.ts';
import { joinDocuments, type Part } from '../yaml/stream.ts';
import { toYaml } from '../yaml/write.ts';
import { type Document, type Item, printDocument, readDocument } from './manifest-documents.ts';
import { overlay } from './overlay.ts';
import { type KubeObject, nameOf, refOf, type Store } from './store.ts';

export interface Manifests {
  store: Store;
  /** The whole stream, with what was written to the store. */
  print(): Promise<string[]>;
}

interface Copy extends Item {
  document: Document;
}

/** A Secret with no namespace of its own is in `namespace`, as for kubectl. */
export async function readManifests(
  files: { name: string; text: string }[],
  namespace: string,
  log: Log,
): Promise<Manifests> {
  const sources = files.flatMap(({ name, text }) => splitDocuments(name, text));
  const documents: Document[] = [];
  const copies = new Map<string, Copy[]>();
  for (const source of sources) {
    log.progress(`Reading document ${documents.length + 1} of ${sources.length}`);
    const document = await readDocument(source);
    documents.push(document);
    for (const item of document.items) {
      const name = nameOf(refOf(placed(item.object, namespace)));
      copies.set(name, [...(copies.get(name) ?? []), { ...item, document }]);
    }
  }

  // Even if it is not written, a Secret that stands twice must come out the same both times.
  const doubled = new Map<string, KubeObject>();
  const store = overlay({
    get: async (ref) => {
      const all = copies.get(nameOf(ref)) ?? [];
      const copy = lead(all);
      const object = copy && asStored(copy, namespace);
      if (object?.kind === 'Secret' && all.length > 1) doubled.set(nameOf(ref), object);
      return object;
    },
    list: async (kind, wanted) =>
      [...copies.values()]
        .flatMap((all) => all.at(-1)?.object ?? [])
        .filter((object) => object.kind === kind && wanted(object)),
  });

  async function print(): Promise<string[]> {
    const changes = new Map<Document, Item[]>(documents.map((document) => [document, []]));
    const added: KubeObject[] = [];
    for (const [name, object] of new Map([...doubled, ...store.written])) {
      const all = copies.get(name) ?? [];
      if (!object) continue;
      if (all.length === 0) added.push(object);
      for (const copy of all)
        changes.get(copy.document)?.push({ path: copy.path, object: asWritten(copy, object, all) });
    }
    const parts: Part[] = [];
    for (const [document, items] of changes) parts.push({ ...document, text: await printDocument(document, items) });
    const newline = sources[0]?.text.includes('\r\n') ? '\r\n' : '\n';
    const additions = added.map((object) => ({ empty: false, text: toYaml(object).replaceAll('\n', newline) }));
    return joinDocuments(parts.toSpliced(placeForSecret(documents, namespace), 0, ...additions), newline);
  }
  return { store, print };
}

function placed(object: KubeObject, namespace: string): KubeObject {
  return object.kind !== 'Secret' || textAt(object, 'metadata', 'namespace')
    ? object
    : withValue(object, ['metadata', 'namespace'], namespace);
}

/** kubectl applies in order, so the last copy counts; but a chart's blank Secret must not hide the live one. */
function lead(copies: Copy[]): Copy | undefined {
  const filled = ({ object }: Copy): boolean =>
    ['data', 'stringData'].some((field) => Object.values(objectAt(object, field)).some(Boolean));
  return copies.findLast(filled) ?? copies.at(-1);
}

/** As the API server would return it. */
function asStored({ object, document: { source } }: Copy, namespace: string): KubeObject {
  if (object.kind !== 'Secret') return object;
  const { stringData, ...secret } = placed(object, namespace);
  const texts = Object.entries(isObject(stringData) ? stringData : {});
  const encoded = texts.map(([key, text]) => [key, Buffer.from(String(text ?? '')).toString('base64')]);
  for (const [key, value] of Object.entries(objectAt(secret, 'data'))) {
    if (value === null || (typeof value === 'string' && /^[A-Za-z0-9+/=\r\n]*$/.test(value))) continue;
    throw new Failure(
      'input',
      `${where(source)}: the key "${key}" in the data of ${nameOf(refOf(secret))} is not base64.`,
      'Plain text goes under stringData.',
    );
  }
  return { ...secret, data: { ...objectAt(secret, 'data'), ...Object.fromEntries(encoded) } };
}

/** What was written, in the form of the copy that it replaces. */
function asWritten(copy: Copy, written: KubeObject, all: Copy[]): KubeObject {
  const { object } = copy;
  if (object.kind !== 'Secret') {
    if (all.length === 1) return written;
    const places = all.map(({ document }) => where(document.source)).join(' and ');
    throw new Failure(
      'input',
      `${nameOf(refOf(object))} is in the manifests more than once: at ${places}.`,
      'Pass it once.',
    );
  }

  const stored = objectAt(asStored(copy, ''), 'data');
  const data = objectAt(written, 'data');
  const leads = copy === lead(all);
  let result = leads
    ? { ...object, metadata: withValue(written.metadata, ['namespace'], object.metadata.namespace) }
    : object;
  const annotation = ['metadata', 'annotations', LAYOUT_ANNOTATION];
  result = withValue(result, annotation, at(written, ...annotation));
  for (const key of new Set([...(leads ? Object.keys(stored) : []), ...Object.keys(data)])) {
    if (at(data, key) === at(stored, key)) continue;
    result = withValue(withValue(result, ['data', key], at(data, key)), ['stringData', key], undefined);
  }
  // Applying the first copy would make the version that a later one carries a conflict.
  return all.length > 1 ? withValue(result, ['metadata', 'resourceVersion'], undefined) : result;
}

function where({ file, line }: Source): string {
  return `${file}:${line}`;
}

/** After its Namespace, but before any webhook, which could refuse the Secret that its own server is waiting for. */
function placeForSecret(documents: Document[], namespace: string): number {
  const afterNamespace = documents.findIndex(({ namespaces }) => namespaces.includes(namespace)) + 1;
  const webhook = documents.findIndex(({ items }) =>
    items.some(({ object }) => object.kind.endsWith('WebhookConfiguration')),
  );
  return webhook < 0 ? documents.length : Math.max(afterNamespace, webhook);
}
