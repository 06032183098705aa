// Steps over pieces of YAML by Go's rules, and builds nothing. Each function gives the offset just past its piece.
// They loop, since a pattern that repeats a group runs out of stack on a long text.

const BLANKS = /[ \t\r\n]*/y;
const COMMENT = /#[^\n]*/y;
const PROPERTY = /[&!][^\s,[\]{}]*/y;
const DOUBLE_QUOTE = /\\.|"/gs;
const SINGLE_QUOTE = /''|'/g;
const INDENT = /\n *(?=[^ \r\n])/g;
const END_IN_FLOW = /[,[\]{}]|:(?=[ \t\r\n])|[ \t\n]#/g;

/** For a sticky pattern. The same offset if it does not match there. */
export function skip(pattern: RegExp, text: string, offset: number): number {
  pattern.lastIndex = offset;
  return pattern.test(text) ? pattern.lastIndex : offset;
}

/** Blanks, line breaks and comments. */
export function skipGap(text: string, offset: number): number {
  let end = skip(BLANKS, text, offset);
  while (text[end] === '#') end = skip(BLANKS, text, skip(COMMENT, text, end));
  return end;
}

/** An anchor or a tag. */
export function skipProperty(text: string, offset: number): number {
  return skip(PROPERTY, text, offset);
}

/** Go lets quoted text go on at any indent. Infinity if it is never closed. */
export function skipQuoted(text: string, offset: number): number {
  const quote = text[offset];
  const pattern = quote === '"' ? DOUBLE_QUOTE : SINGLE_QUOTE;
  pattern.lastIndex = offset + 1;
  for (let found = pattern.exec(text); found; found = pattern.exec(text)) {
    if (found[0] === quote) return pattern.lastIndex;
  }
  return Number.POSITIVE_INFINITY;
}

/** A plain or block scalar: the rest of the line, and all lines that are indented more than its key or dash. */
export function skipIndented(text: string, offset: number, column: number): number {
  INDENT.lastIndex = offset;
  for (let found = INDENT.exec(text); found; found = INDENT.exec(text)) {
    if (found[0].length - 1 <= column) return found.index;
  }
  return text.length;
}

/** One scalar, property or punctuation mark between brackets. */
export function skipFlowToken(text: string, offset: number): number {
  const first = text.charAt(offset);
  if ('[]{},:?'.includes(first)) return offset + 1;
  if (first === '"' || first === "'") return skipQuoted(text, offset);
  if (first === '&' || first === '!') return skipProperty(text, offset);
  END_IN_FLOW.lastIndex = offset;
  return END_IN_FLOW.exec(text)?.index ?? text.length;
}
