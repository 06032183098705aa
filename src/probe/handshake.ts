// Makes one TLS handshake to see which certificate a server presents.

import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { connect, type TLSSocket } from 'node:tls';
import { PortClosedError } from '../backends/cluster/port-forward.ts';
import { errorCode, errorMessage } from '../common/failure.ts';
import type { Certificate } from '../pki/certificate.ts';
import { type HostPort, isIpAddress } from '../pki/hosts.ts';
import { readPeerChain } from './peer-chain.ts';
import { noCertificate, type ProbeResult } from './result.ts';

export interface Handshake {
  address: HostPort;
  /** The name that the API server sends in SNI. */
  host: string | undefined;
  /** The protocols that the API server offers in ALPN. */
  protocols: string[];
  /** Opens a port-forward to use instead of a direct connection. */
  openTunnel?: () => Promise<Duplex>;
}

/** How long a probe waits for the server to close its side of the connection. */
const CLOSE_TIMEOUT = 250;

/** The chain is not verified here, because the caller wants to see it even if it is not trusted. */
export async function handshake(request: Handshake, signal: AbortSignal): Promise<ProbeResult> {
  const { address, host = '', protocols, openTunnel } = request;
  let tunnel: Duplex | undefined;
  let socket: TLSSocket | undefined;
  let chain: Certificate[] = [];
  const keepChain = (): void => {
    if (socket && chain.length === 0) chain = readPeerChain(socket);
  };
  try {
    signal.throwIfAborted();
    tunnel = await openTunnel?.();
    const servername = isIpAddress(host) ? '' : host;
    socket = connect({ ...address, socket: tunnel, servername, ALPNProtocols: protocols, rejectUnauthorized: false });
    // A TLS 1.2 server that requires a client certificate fails the handshake after it has sent its own. Node shows
    // that certificate while it derives the session keys, but no longer when it reports the error.
    socket.on('keylog', keepChain);
    // An error after the handshake does not matter, but Node would throw it if nothing listened.
    socket.on('error', () => {});
    await once(socket, 'secureConnect', { signal });
    keepChain();
    if (chain.length === 0) return noCertificate('unknown', 'the server sent no readable certificate');
    await closeGracefully(socket, signal);
  } catch (error) {
    if (chain.length === 0)
      return signal.aborted ? noCertificate('unknown', 'the server did not answer in time') : classify(error);
  } finally {
    socket?.destroy();
    tunnel?.destroy();
  }
  return { outcome: 'certificate', chain };
}

/**
 * In TLS 1.3, the client finishes its handshake before the server does. If the connection were reset at that moment, a
 * Go server would log "TLS handshake error" for every probe.
 */
async function closeGracefully(socket: TLSSocket, signal: AbortSignal): Promise<void> {
  const timer = setTimeout(() => socket.destroy(), CLOSE_TIMEOUT);
  try {
    await once(socket.end().resume(), 'close', { signal });
  } finally {
    clearTimeout(timer);
  }
}

function classify(error: unknown): ProbeResult {
  // A port-forward dials localhost inside the pod, and the server may be listening only on the pod's address.
  if (error instanceof PortClosedError) return noCertificate('unknown', error.message, 'port-closed');
  const code = errorCode(error);
  if (code === 'ECONNREFUSED') return noCertificate('absent', 'the connection was refused', 'port-closed');
  if (!code.startsWith('ERR_SSL_') && code !== 'EPROTO')
    return noCertificate('unknown', code ? `the connection failed with ${code}` : errorMessage(error));

  const details = `${code} ${errorMessage(error)}`;
  if (/no.application.protocol/i.test(details))
    return noCertificate('broken', 'the server supports only HTTP/2', 'http2-only');
  const isAlert = /alert|tlsv1/i.test(details);
  return noCertificate(
    'broken',
    isAlert ? `the server sent the TLS alert ${code}` : `the server's response was not valid TLS, error ${code}`,
  );
}
