import type { Connection } from './connection.ts';

const LONGEST_QUOTE = 600;

/** A server's text, fit for a log. An admission webhook may quote the Secret that it sees, and a proxy the token. */
export function quote(message: string, connection: Connection): string {
  const safe = connection
    .redact(message)
    .replace(/-----BEGIN.*/s, '[redacted]')
    .replace(/[A-Za-z0-9+/]{64,}=*/g, '[redacted]');
  return safe.length > LONGEST_QUOTE ? `${safe.slice(0, LONGEST_QUOTE)}...` : safe.replace(/\.$/, '');
}
