// Changes a document by splicing its text, so that all that is not changed stays as it was written.
import { isDeepStrictEqual } from 'node:util';
import { isAlias, isMap, isScalar, isSeq, type Pair, type ParsedNode, type YAMLMap } from 'yaml';
import { isFailure } from '../failure.ts';
import { at, isObject, type JsonObject } from '../json.ts';
import { failureAt, parseDocument, type Source } from './read.ts';
import { isMergeKey } from './values.ts';
import { inline, scalar, toYaml } from './write.ts';

export type ParsedPair = Pair<ParsedNode, ParsedNode | null>;

export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** One pass edits anchors, the next the aliases that are still wrong, and so on through aliases of aliases. */
const MOST_PASSES = 8;

/** The text of the document whose value is `change(value)`. It is read back before it is returned. */
export async function rewrite(source: Source, change: (value: unknown) => unknown): Promise<string> {
  let { text } = source;
  let { root, value } = await parseDocument(source);
  const wanted = change(value);
  try {
    for (let pass = 0; root && pass < MOST_PASSES; pass++) {
      if (isDeepStrictEqual(value, wanted)) return text;
      const direct = new Editor(text, false).edit(root, value, wanted);
      text = spliced(text, direct.length > 0 && pass === 0 ? direct : new Editor(text, true).edit(root, value, wanted));
      ({ root, value } = await parseDocument({ ...source, text }));
    }
  } catch (error) {
    if (!isFailure(error, 'input')) throw error;
  }
  const remedy = 'Write the fields that are to change without anchors, aliases or merges.';
  throw failureAt(source, 0, 'this document cannot be changed without changing something else in it', remedy);
}

export function spliced(text: string, splices: Splice[]): string {
  let result = '';
  let position = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    result += text.slice(position, splice.start) + splice.text;
    position = Math.max(position, splice.end);
  }
  return result + text.slice(position);
}

/** The pair that gives a key its value, which is the last. */
export function pairOf(node: unknown, key: string): ParsedPair | undefined {
  return isMap(node)
    ? (node.items as ParsedPair[]).findLast((pair) => isScalar(pair.key) && pair.key.value === key)
    : undefined;
}

/** Just past a pair's last value: before any comment or line break after it. */
export function endOf(text: string, { key, value }: ParsedPair): number {
  let last: ParsedNode = value ?? key;
  while ((isMap(last) || isSeq(last)) && !last.flow) {
    const item: unknown = last.items.at(-1);
    last = isMap(last) ? ((item as ParsedPair).value ?? (item as ParsedPair).key) : (item as ParsedNode);
  }
  let end = last.range[1];
  const inBlockScalar = isScalar(last) && last.type?.startsWith('BLOCK');
  if (inBlockScalar && text[end - 1] === '\n') end -= text[end - 2] === '\r' ? 2 : 1;
  else while (/\s/.test(text[end - 1] ?? '')) end--;
  return end;
}

class Editor {
  readonly #newline: string;
  readonly #splices: Splice[] = [];

  constructor(
    private readonly text: string,
    private readonly spellOutAliases: boolean,
  ) {
    this.#newline = text.includes('\r\n') ? '\r\n' : '\n';
  }

  edit(root: ParsedNode, value: unknown, wanted: unknown): Splice[] {
    this.#editInside(root, value, wanted);
    return this.#splices;
  }

  /** False if the node has to be replaced whole. */
  #editInside(node: ParsedNode | null, value: unknown, wanted: unknown): boolean {
    if (isDeepStrictEqual(value, wanted)) return true;
    if (isAlias(node)) return !this.spellOutAliases;
    if (isMap(node) && node.items.length > 0 && isObject(value) && isObject(wanted))
      return this.#editMap(node, value, wanted);
    if (!isSeq(node) || !Array.isArray(wanted) || node.items.length !== wanted.length) return false;
    for (const [index, item] of (node.items as ParsedNode[]).entries()) {
      if (this.#editInside(item, at(value, index), wanted[index])) continue;
      const start = item.range[0];
      this.#splices.push({
        start,
        end: endOf(this.text, { key: item, value: null } as ParsedPair),
        text: inline(wanted[index]),
      });
    }
    return true;
  }

  #editMap(map: YAMLMap.Parsed, value: JsonObject, wanted: JsonObject): boolean {
    const pairs = map.items as ParsedPair[];
    const lastMerge = pairs.findLastIndex(({ key }) => isMergeKey(key));
    const own = new Map(pairs.slice(lastMerge + 1).map((pair) => [String(pair.key), pair]));
    const removed = new Set(Object.keys(value).filter((key) => !Object.hasOwn(wanted, key)));
    // A key that is merged in cannot be taken out, and in a flow map there are the commas to think of.
    if (removed.size > 0 && (map.flow || lastMerge >= 0)) return false;

    const added: JsonObject = {};
    for (const [key, child] of Object.entries(wanted)) {
      const pair = own.get(key);
      if (pair) {
        if (!this.#editInside(pair.value, at(value, key), child)) this.#replace(map, pair, child);
      } else if (!isDeepStrictEqual(at(value, key), child) && (this.spellOutAliases || !Object.hasOwn(value, key))) {
        Object.defineProperty(added, key, { value: child, enumerable: true });
      }
    }
    for (const [index, pair] of pairs.entries()) {
      if (removed.has(String(pair.key)))
        this.#remove(pair, index === 0 && Object.keys(wanted).length === 0 ? '{}' : '');
    }
    const last = pairs.at(-1);
    if (last && Object.keys(added).length > 0) this.#append(map, last, added);
    return true;
  }

  #replace(map: YAMLMap.Parsed, pair: ParsedPair, value: unknown): void {
    const old = pair.value;
    const anchor = old && !isAlias(old) && old.anchor ? ` &${old.anchor}` : '';
    const range = { start: pair.key.range[1], end: endOf(this.text, pair) };
    if (map.flow) {
      this.#splices.push({ ...range, text: `:${anchor} ${inline(value)}` });
      return;
    }
    // Comments between the key and the value would be lost with them.
    const inside = [old?.commentBefore, isScalar(old) && old.type?.startsWith('BLOCK') && old.comment].filter(Boolean);
    const comments = inside.map((comment) => ` #${String(comment).replace(/\n/g, ' #')}`).join('');
    if (isObject(value) && Object.keys(value).length > 0) {
      this.#splices.push({ ...range, text: `:${anchor}${comments}` });
      this.#insertLines(range.end, this.#indentOf(map) + 2, value);
    } else {
      this.#splices.push({
        ...range,
        text: `:${anchor} ${typeof value === 'string' ? scalar(value) : inline(value)}${comments}`,
      });
    }
  }

  #remove(pair: ParsedPair, filler: string): void {
    const start = pair.key.range[0];
    const end = endOf(this.text, pair);
    const line = { start: this.text.lastIndexOf('\n', start) + 1, end: this.#nextLine(end) };
    const alone = `${this.text.slice(line.start, start)}${filler}${this.text.slice(end, line.end)}`.trim() === '';
    this.#splices.push(alone ? { ...line, text: '' } : { start, end, text: filler });
  }

  #append(map: YAMLMap.Parsed, last: ParsedPair, entries: JsonObject): void {
    const end = endOf(this.text, last);
    if (map.flow) this.#splices.push({ start: end, end, text: `, ${inline(entries).slice(1, -1)}` });
    else this.#insertLines(end, this.#indentOf(map), entries);
  }

  #insertLines(after: number, indent: number, entries: JsonObject): void {
    const lines = toYaml(entries).trimEnd().split('\n');
    const start = this.#nextLine(after);
    this.#splices.push({
      start,
      end: start,
      text: lines.map((line) => ' '.repeat(indent) + line + this.#newline).join(''),
    });
  }

  #nextLine(offset: number): number {
    return this.text.indexOf('\n', offset) + 1;
  }

  #indentOf({ range: [start] }: YAMLMap.Parsed): number {
    return start - (start === 0 ? 0 : this.text.lastIndexOf('\n', start - 1) + 1);
  }
}
