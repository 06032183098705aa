import { Failure } from '../../common/failure.ts';
import type { Log } from '../../common/log.ts';
import { type KubeObject, nameOf, refOf } from '../../kube/objects.ts';
import type { Store } from '../../kube/store.ts';
import { isAdmission } from '../../targets/entries.ts';
import { overlay } from '../overlay.ts';
import { type Document, type Item, printDocument, readDocument } from './documents.ts';
import { asStored, asWritten, checkBase64, inNamespace, leadOf } from './secret-manifest.ts';
import { type Source, splitDocuments } from './yaml/source.ts';
import { joinDocuments, type Part } from './yaml/stream.ts';
import { toYaml } from './yaml/write.ts';

export interface Manifests {
  store: Store;
  /** The whole stream, with what was written to the store. */
  print(): Promise<string[]>;
}

/** One of the places where an object stands. */
interface Copy extends Item {
  document: Document;
}

const placeOf = ({ document: { source } }: Copy): string => `${source.file}:${source.line}`;

export async function readManifests(
  files: { name: string; text: string }[],
  namespace: string,
  log: Log,
): Promise<Manifests> {
  const documents = await readAll(
    files.flatMap(({ name, text }) => splitDocuments(name, text)),
    log,
  );
  const copies = new Map<string, Copy[]>();
  for (const document of documents) {
    for (const item of document.items) {
      const name = nameOf(refOf(item.object.kind === 'Secret' ? inNamespace(item.object, namespace) : item.object));
      if (!copies.has(name)) copies.set(name, []);
      copies.get(name)?.push({ ...item, document });
    }
  }

  // Even if it is not written, a Secret that stands twice must come out the same both times.
  const doubled = new Map<string, KubeObject>();
  const store = overlay({
    async get(ref) {
      const all = copies.get(nameOf(ref)) ?? [];
      if (ref.kind !== 'Secret') return all.at(-1)?.object;
      for (const copy of all) checkBase64(copy.object, placeOf(copy));
      const lead = leadOf(all.map(({ object }) => object));
      const secret = lead && asStored(inNamespace(lead, namespace));
      if (secret && all.length > 1) doubled.set(nameOf(ref), secret);
      return secret;
    },
    list: async (kind, wanted) =>
      [...copies.values()]
        .flatMap((all) => all.at(-1)?.object ?? [])
        .filter((object) => object.kind === kind && wanted(object)),
  });

  async function print(): Promise<string[]> {
    const changes = new Map<Document, Item[]>(documents.map((document) => [document, []]));
    const newline = documents[0]?.source.text.includes('\r\n') ? '\r\n' : '\n';
    const added: Part[] = [];
    for (const [name, object] of new Map([...doubled, ...store.written])) {
      const all = copies.get(name);
      if (object && all) for (const copy of rewritten(all, object)) changes.get(copy.document)?.push(copy);
      else if (object) added.push({ empty: false, text: toYaml(object).replaceAll('\n', newline) });
    }
    const parts: Part[] = [];
    for (const [document, items] of changes)
      parts.push({ empty: document.empty, text: await printDocument(document, items) });
    return joinDocuments(parts.toSpliced(placeForSecret(documents, namespace), 0, ...added), newline);
  }
  return { store, print };
}

async function readAll(sources: Source[], log: Log): Promise<Document[]> {
  const documents: Document[] = [];
  for (const source of sources) {
    log.progress(`Reading document ${documents.length + 1} of ${sources.length}`);
    documents.push(await readDocument(source));
  }
  return documents;
}

function rewritten(copies: Copy[], written: KubeObject): Copy[] {
  if (written.kind !== 'Secret' && copies.length > 1) {
    const places = copies.slice(0, 2).map(placeOf).join(' and ');
    throw new Failure(
      'input',
      `${nameOf(refOf(written))} is in the manifests more than once: at ${places}.`,
      'Pass it once.',
    );
  }
  const objects =
    written.kind === 'Secret'
      ? asWritten(
          copies.map(({ object }) => object),
          written,
        )
      : [written];
  return copies.map((copy, index) => ({ ...copy, object: objects[index] ?? written }));
}

/** After its Namespace, but before any webhook, which could refuse the Secret that its own server is waiting for. */
function placeForSecret(documents: Document[], namespace: string): number {
  const afterNamespace = documents.findIndex(({ namespaces }) => namespaces.includes(namespace)) + 1;
  const webhook = documents.findIndex(({ items }) => items.some(({ object }) => isAdmission(object)));
  return webhook < 0 ? documents.length : Math.max(afterNamespace, webhook);
}
