// What a probe proves about a server. Both `status` and the check before a drop work with this type.

import { joinList } from '../common/text.ts';
import type { Certificate } from '../pki/certificate.ts';
import type { Endpoint } from './routes.ts';

export interface ProbeResult {
  /**
   * - `certificate`: the server sent one, even if the handshake then failed.
   * - `absent`: there is certainly no server.
   * - `broken`: the server answered with a TLS alert before any certificate, or did not answer in TLS.
   * - `unknown`: the probe failed in any other way, so a working server may still be there.
   */
  outcome: 'certificate' | 'absent' | 'broken' | 'unknown';
  /** The certificates in the order that the server sent them. The list is empty for every other outcome. */
  chain: Certificate[];
  /** Why there is no certificate, as a clause that can stand in parentheses. */
  reason?: string;
  /** Marks the failures that a caller treats in a special way. */
  cause?: 'http2-only' | 'port-closed' | 'no-service';
}

export interface Probe extends ProbeResult {
  /** How messages name the server: by its pod, or else by its address. */
  server: string;
  /** What was probed. It is undefined if no server was found. */
  endpoint?: Endpoint;
}

export function noCertificate(
  outcome: Exclude<ProbeResult['outcome'], 'certificate'>,
  reason: string,
  cause?: ProbeResult['cause'],
): ProbeResult {
  return { outcome, chain: [], reason, cause };
}

/** Names the server as the subject or object of a sentence, such as "pod app/a" or "the server at 10.0.0.1:443". */
export function describeServer({ server, endpoint }: Probe): string {
  return endpoint?.pod ? server : `the server at ${server}`;
}

/** Lists the probed servers for a message, each of them once. */
export function serverNamesOf(probes: Probe[]): string {
  return joinList([...new Set(probes.map(({ server }) => server))]);
}

/** Returns true if `leaf` is the server's own certificate, or if neither the probe nor the caller has a certificate. */
export function servesCertificate({ chain }: ProbeResult, leaf: Certificate | undefined): boolean {
  return chain[0]?.fingerprint === leaf?.fingerprint;
}

/** Returns true if the probe shows neither which certificate a server has, nor that there is no server. */
export function isInconclusive({ outcome }: ProbeResult): boolean {
  return outcome === 'broken' || outcome === 'unknown';
}
