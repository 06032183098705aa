import { existsSync } from 'node:fs';
import { type ConnectionOptions, checkServerIdentity, createSecureContext, type PeerCertificate } from 'node:tls';
import { Failure, systemCode } from '../../common/failure.ts';
import { readBytes } from '../../common/files.ts';
import { parseDer } from '../../pki/certificate.ts';
import { hostOf, isAddress } from '../../pki/hosts.ts';
import type { Environment } from './access.ts';

export interface Route {
  ca?: Buffer | undefined;
  cert?: Buffer | string | undefined;
  key?: Buffer | string | undefined;
  insecure?: boolean;
  serverName?: string | undefined;
  proxyUrl?: string | undefined;
}

/** Of Debian, Red Hat, SUSE and Alpine. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/**
 * With no CA in the kubeconfig, kubectl trusts what the system does, which may be more than the roots built into Node.
 */
function systemRoots(env: Environment): Buffer | undefined {
  const file = [env.SSL_CERT_FILE, ...SYSTEM_BUNDLES].find((path) => path && existsSync(path));
  return file ? readBytes(file) : undefined;
}

export function tlsOptions(
  server: URL,
  { ca, cert, key, insecure, serverName }: Route,
  env: Environment,
): ConnectionOptions {
  const name = serverName ?? hostOf(server);
  try {
    return {
      // Go takes an intermediate CA as a trust anchor; OpenSSL only when told to.
      secureContext: createSecureContext({ ca: ca ?? systemRoots(env), cert, key, allowPartialTrustChain: true }),
      rejectUnauthorized: !insecure,
      servername: isAddress(name) ? '' : name,
      // Some Node releases do not match IPv6 addresses themselves.
      checkServerIdentity: (_host: string, peer: PeerCertificate) =>
        name.includes(':') && parseDer(peer.raw)?.hosts.has(name) ? undefined : checkServerIdentity(name, peer),
    };
  } catch (error) {
    throw new Failure(
      'input',
      `The client certificate or its key cannot be used (${systemCode(error)}).`,
      'Check them in the kubeconfig.',
    );
  }
}
