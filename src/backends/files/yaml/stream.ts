import { startsWithSeparator } from './source.ts';

export interface Part {
  /** Its text, in pieces: to join them would copy a document that may be most of the heap. */
  pieces: string[];
  /** Comments and blank lines at most. */
  empty: boolean;
}

/** The documents of any number of YAML and JSON files, as one stream that kubectl reads. */
export function joinDocuments(parts: Part[], newline: string): string[] {
  const present = parts.filter(({ pieces }) => pieces.some((piece) => piece !== ''));
  const several = present.filter(({ empty }) => !empty).length > 1;
  return present.flatMap(({ pieces }, index) => {
    const start = pieces.find((piece) => piece !== '') ?? '';
    // kubectl would read a stream that starts with a brace as JSON alone.
    const json = several && /^\s*\{\s*"/.test(start);
    const separator = (index > 0 || json) && !startsWithSeparator(start) ? [`---${newline}`] : [];
    return [...separator, ...(json ? pieces.map(withYamlEscapes) : pieces)];
  });
}

/** Go's YAML parser refuses two of JSON's escapes: that of a slash, and a surrogate pair. */
function withYamlEscapes(json: string): string {
  return json.replace(/\\\\|\\\/|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}/gi, (found) =>
    found === '\\\\' ? found : JSON.parse(`"${found}"`),
  );
}
