export interface Part {
  text: string;
  /** Comments and blank lines at most. */
  empty: boolean;
}

/** The documents of any number of YAML and JSON files, as one stream that kubectl reads. */
export function joinDocuments(parts: Part[], newline: string): string[] {
  const present = parts.filter(({ text }) => text !== '');
  const several = present.filter(({ empty }) => !empty).length > 1;
  return present.map(({ text }, index) => {
    // kubectl would read a stream that starts with a brace as JSON alone.
    const json = several && /^\s*\{\s*"/.test(text);
    const separator = (index > 0 || json) && !/^---(\s|$)/.test(text) ? `---${newline}` : '';
    return separator + (json ? withYamlEscapes(text) : text);
  });
}

/** Go's YAML parser refuses two of JSON's escapes: that of a slash, and a surrogate pair. */
function withYamlEscapes(json: string): string {
  return json.replace(/\\\\|\\\/|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}/gi, (found) =>
    found === '\\\\' ? found : JSON.parse(`"${found}"`),
  );
}
