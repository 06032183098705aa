// Finds the objects that concern us in a document, and folds away its bulk so that it is parsed only once.
import { randomUUID } from 'node:crypto';
import { isSeq, type ParsedNode } from 'yaml';
import { at, isObject, listAt, type Path, textAt, withValue, withValues } from '../../common/json.ts';
import { apiVersionOf, isKind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { rewrite } from './yaml/edit.ts';
import { parseDocument } from './yaml/read.ts';
import { failureAt, type Source } from './yaml/source.ts';
import { endOfPair, pairOf, type Splice, spliced } from './yaml/splice.ts';

export interface Item {
  /** Within the document: empty, or into the items of a List. */
  path: Path;
  object: KubeObject;
}

export interface Document {
  source: Source;
  /** Comments and blank lines at most. */
  empty: boolean;
  items: Item[];
  /** The names of the Namespaces that it declares. */
  namespaces: string[];
  /** Long values that we never change, each with the word that stands in for it. */
  folds: Splice[];
}

/** In a CRD. They are most of most manifests. */
const SCHEMAS = ['spec', 'versions'];
const FOLDED = `folded-${randomUUID()}`;

export async function readDocument(source: Source): Promise<Document> {
  const { root, value, hasAliases } = await parseDocument(source);
  const document: Document = { source, empty: value === null, items: [], namespaces: [], folds: [] };
  if (value !== null && !isObject(value)) {
    const remedy = 'Each document must be one object; several go into a "kind: List".';
    throw failureAt(source, root?.range[0] ?? 0, 'this is not a Kubernetes object', remedy);
  }

  // An alias may reach into or out of the part that would be folded.
  const fold = (node: unknown, key: string): void => {
    const pair = hasAliases ? undefined : pairOf(node, key);
    const text = `: ${FOLDED}-${document.folds.length}`;
    if (pair?.value) document.folds.push({ start: pair.key.range[1], end: endOfPair(source.text, pair), text });
  };

  const visit = (object: unknown, node: ParsedNode | null | undefined, path: Path): void => {
    const kind = textAt(object, 'kind') ?? '';
    const name = textAt(object, 'metadata', 'name');
    if (kind.endsWith('List')) {
      const nodes = pairOf(node, 'items')?.value;
      for (const [index, item] of listAt(object, 'items').entries()) {
        visit(item, isSeq(nodes) ? (nodes.items[index] as ParsedNode) : undefined, [...path, 'items', index]);
      }
    } else if (name && isKind(kind) && at(object, 'apiVersion') === apiVersionOf(kind)) {
      const slim = kind === 'CustomResourceDefinition' ? withValue(object, SCHEMAS, undefined) : object;
      if (slim !== object) fold(pairOf(node, 'spec')?.value, 'versions');
      document.items.push({ path, object: slim as KubeObject });
    } else {
      if (kind === 'Namespace' && name) document.namespaces.push(name);
      for (const key of ['spec', 'data']) fold(node, key);
    }
  };
  visit(value, root, []);
  return document;
}

/** The document's text with those items in the place of the ones that it had. */
export async function printDocument({ source, folds }: Document, changes: Item[]): Promise<string> {
  if (changes.length === 0) return source.text;
  const text = await rewrite({ ...source, text: spliced(source.text, folds) }, (value) =>
    withValues(
      value,
      changes.map(({ path, object }) => [path, withValue(object, SCHEMAS, at(value, ...path, ...SCHEMAS))]),
    ),
  );
  return text.replace(new RegExp(`: ${FOLDED}-(\\d+)`, 'g'), (_word, index: string) => {
    const fold = folds[Number(index)];
    return source.text.slice(fold?.start, fold?.end);
  });
}
