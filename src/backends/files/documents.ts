// Cuts a document into sections without parsing it, and puts it together again.
import type { Manifest } from '../../kube/objects.ts';
import { CRD, headOfFields, itemTypeOf, summaryOfCrd, type TypeMeta } from './heads.ts';
import { type Item, printSection, type Section } from './sections.ts';
import { type Child, type Excerpt, fieldsOf, isBlank, itemsOf } from './yaml/outline.ts';
import { headerLength, type Source } from './yaml/source.ts';
import { lineStart } from './yaml/splice.ts';
import { inline, toYaml } from './yaml/write.ts';

export interface Document {
  source: Source;
  /** In the order of the text. None if it has no objects. */
  sections: Section[];
  /** Comments and blank lines at most. */
  empty: boolean;
}

type Fields = Map<string, Child>;

export function outlineDocument(source: Source): Document {
  const body = bodyOf(source.text);
  const empty = isBlank(body.text) && !/[\u0085\u2028\u2029]/.test(body.text);
  return { source, empty, sections: empty ? [] : sectionsOf(source, body) };
}

/** Without the header, and without a closing "..." line. */
function bodyOf(text: string): Excerpt {
  const offset = headerLength(text);
  const dots = text.indexOf('\n...');
  const isClosed = dots >= 0 && isBlank(text, dots + '\n...'.length);
  return { text: text.slice(offset, isClosed ? dots + 1 : undefined), offset, column: 0 };
}

function sectionsOf(document: Source, body: Excerpt): Section[] {
  const fields = fieldsOf(body);
  const list = fields?.get('items');
  const items = list && itemsOf(list);
  if (!fields || !items) return [sectionOf(document, body, fields, {})];

  const inherited = itemTypeOf(headOfFields(fields, {}));
  if (inherited.kind === undefined) return [sectionOf(document, body, undefined, {})];
  const sections = items.map((item) => sectionOf(document, item, fieldsOf(item), inherited));
  if (!hasAliases(fields) && inherited.apiVersion !== undefined) return sections;
  // An alias may reach from one item into another.
  return [{ document, excerpt: body, inherited: {}, heads: sections.flatMap(({ heads }) => heads) }];
}

function sectionOf(document: Source, excerpt: Excerpt, fields: Fields | undefined, inherited: TypeMeta): Section {
  if (!fields || fields.has('items')) return { document, excerpt, inherited, heads: [{}] };
  const head = headOfFields(fields, inherited);
  const spec = head.kind === CRD ? fieldsOf(fields.get('spec')) : undefined;
  if (!spec) return { document, excerpt, inherited, heads: [head] };

  const metadata = fields.get('metadata');
  const summary = metadata?.hasAliases ? undefined : summaryOfCrd(head, metadata?.text ?? '', spec);
  // An alias may reach into or out of the schemas.
  const versions = hasAliases(fields) ? undefined : spec.get('versions');
  const schemas = versions && { ...versions, text: withoutLastLineBreak(versions.text) };
  return { document, excerpt, inherited, schemas, heads: [{ ...head, summary }] };
}

function hasAliases(fields: Fields): boolean {
  return [...fields.values()].some((field) => field.hasAliases);
}

function withoutLastLineBreak(text: string): string {
  if (text.endsWith('\r\n')) return text.slice(0, -2);
  return text.endsWith('\n') ? text.slice(0, -1) : text;
}

/** The document's text, in pieces, with the changed items of each section, and the new items that follow it. */
export async function printDocument(
  { source, sections }: Document,
  changes: Map<Section, Item[]>,
  added: Map<Section, Manifest[]>,
): Promise<string[]> {
  const isRemoved = (section: Section): boolean =>
    changes.get(section)?.filter(({ removed }) => removed).length === section.heads.length;
  const firstKept = sections.findIndex((section) => !isRemoved(section));
  if (firstKept < 0 && sections.length > 0) return [];

  const pieces: string[] = [];
  let position = 0;
  for (const [index, section] of sections.entries()) {
    const items = changes.get(section);
    if (!items && !added.has(section)) continue;
    const removed = isRemoved(section);
    const [start, end] = removed ? spanOfItem(source.text, sections, index, index < firstKept) : spanOf(section);
    pieces.push(source.text.slice(position, start));
    if (!removed) pieces.push(...(items ? await printSection(section, items) : [section.excerpt.text]));
    for (const object of added.get(section) ?? []) pieces.push(asItem(object, source.text, start));
    position = end;
  }
  return [...pieces, source.text.slice(position)].filter((piece) => piece !== '');
}

/** In the style of the List's item that starts at `start`. */
function asItem(object: Manifest, text: string, start: number): string {
  if (text[start - 1] !== '-') return `, ${inline(object)}`;
  const indent = ' '.repeat(start - 1 - lineStart(text, start - 1));
  const lines = toYaml(object).trimEnd().split('\n');
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  return lines.map((line, index) => `${indent}${index === 0 ? '- ' : '  '}${line}${newline}`).join('');
}

function spanOf(section: Section | undefined): [start: number, end: number] {
  const { offset = 0, text = '' } = section?.excerpt ?? {};
  return [offset, offset + text.length];
}

/** An item of a List with its dash, or with one comma: the next if no item stays before it, else the one before. */
function spanOfItem(text: string, sections: Section[], index: number, leading: boolean): [start: number, end: number] {
  const [start, end] = spanOf(sections[index]);
  if (text[start - 1] === '-') return [lineStart(text, start - 1), end];
  return leading ? [start, spanOf(sections[index + 1])[0]] : [spanOf(sections[index - 1])[1], end];
}
