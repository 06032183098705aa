// Reads the certificates that a server has sent in a TLS handshake.

import type { TLSSocket } from 'node:tls';
import { type Certificate, parseDer } from '../pki/certificate.ts';

/** Returns the chain in the order that the server sent it. The chain is empty until a certificate has arrived. */
export function readPeerChain(socket: TLSSocket): Certificate[] {
  const chain: Certificate[] = [];
  // getPeerCertificate() would return only one path from the leaf. It can omit an intermediate that is cross-signed or
  // out of order, which the API server would use.
  for (let link = socket.getPeerX509Certificate(); link; link = link.issuerCertificate) {
    const certificate = parseDer(link.raw);
    if (certificate) chain.push(certificate);
  }
  return chain;
}
