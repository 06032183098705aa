// Reads the certificates that a server has sent in a TLS handshake. Each of Node's two methods has a drawback:
//
// - getPeerX509Certificate() returns all of them. But on Node 20 and 24, each call leaks a few kilobytes for every
//   certificate after the first, which would exhaust the memory of a process that probes every minute.
// - getPeerCertificate() does not leak, but returns only one path from the leaf. It can omit an intermediate that is
//   cross-signed or out of order, which the API server would use.
//
// The server's address and that path therefore form a cache key, and the complete chain is read only when the cache does
// not have it.

import type { DetailedPeerCertificate, TLSSocket } from 'node:tls';
import { HOUR } from '../common/time.ts';
import { type Certificate, parseDer } from '../pki/certificate.ts';
import { formatHostPort, type HostPort } from '../pki/hosts.ts';

/** How often the cache is cleared, to drop obsolete chains and to detect changes to certificates outside the path. */
const CACHE_LIFETIME = HOUR;

export class PeerChainReader {
  readonly #cache = new Map<string, Certificate[]>();
  #clearedAt = 0;

  /** Returns the chain in the order that the server sent it. `now` is a time that never goes backwards. */
  read(socket: TLSSocket, address: HostPort, now: number): Certificate[] {
    if (now - this.#clearedAt >= CACHE_LIFETIME) {
      this.#cache.clear();
      this.#clearedAt = now;
    }
    const path = fingerprintsOfPath(socket);
    if (path.length === 0) return [];
    const key = [formatHostPort(address), ...path].join(' ');
    const chain = this.#cache.get(key) ?? completeChain(socket);
    this.#cache.set(key, chain);
    return chain;
  }
}

function fingerprintsOfPath(socket: TLSSocket): string[] {
  const fingerprints: string[] = [];
  // This is an empty object until a certificate has arrived.
  let link: Partial<DetailedPeerCertificate> | undefined = socket.getPeerCertificate(true);
  // The loop stops at a repeated fingerprint, because a self-signed certificate is its own issuer.
  while (link?.fingerprint256 && !fingerprints.includes(link.fingerprint256)) {
    fingerprints.push(link.fingerprint256);
    link = link.issuerCertificate;
  }
  return fingerprints;
}

function completeChain(socket: TLSSocket): Certificate[] {
  const chain: Certificate[] = [];
  for (let link = socket.getPeerX509Certificate(); link; link = link.issuerCertificate) {
    const certificate = parseDer(link.raw);
    if (certificate) chain.push(certificate);
  }
  return chain;
}
