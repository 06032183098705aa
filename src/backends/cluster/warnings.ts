// The Warning headers of a reply, read as client-go reads them.
import type { Connection } from './connection.ts';
import { quote } from './quote.ts';
import type { Reply } from './transport.ts';

/** CODE AGENT "TEXT", perhaps with a quoted date. Sticky, so that a malformed one ends its header. */
const WARNING = /\s*(\d{3}) [^ ]+ "((?:[^"\\\p{Cc}]|\\\P{Cc})*)"\s*(?:"[^"]*"\s*)?(?:,|$)/guy;
/** The other codes are those of HTTP caches. */
const KUBERNETES_CODE = '299';

export function warningsOf({ warningHeaders }: Reply, connection: Connection): string[] {
  return warningHeaders.flatMap(parseWarnings).map((text) => `The API server warns: ${quote(text, connection)}.`);
}

function parseWarnings(header: string): string[] {
  // Node gives a header's bytes as characters; the server writes UTF-8.
  const decoded = Buffer.from(header, 'latin1').toString();
  const texts: string[] = [];
  for (const [, code, text] of decoded.matchAll(WARNING)) {
    if (code === KUBERNETES_CODE && text) texts.push(text.replace(/\\(.)/gs, '$1'));
  }
  return texts;
}
