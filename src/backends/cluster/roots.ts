// Which CAs a connection trusts.

import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { Failure, readBytes } from '../../common/failure.ts';
import type { Environment } from './access.ts';

/** Of Debian, Red Hat, SUSE and Alpine. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** As kubectl: the kubeconfig's CA, or else the system's. Undefined leaves it to the roots built into Node. */
export function serverRoots(server: URL, ca: Buffer | undefined, env: Environment): string[] | undefined {
  if (!ca?.length) return systemRoots(env);
  const blocks = pemBlocks(ca);
  if (blocks.some(isCertificate)) return blocks;
  throw new Failure(
    'input',
    `The certificate-authority for ${server.origin} holds no certificate that can be read.`,
    'Check the kubeconfig: a file must be PEM, and certificate-authority-data the base64 of PEM.',
  );
}

/** kubectl takes only the cluster's CA if there is one, though that has seldom signed a proxy's certificate. */
export function proxyRoots(ca: Buffer | undefined, env: Environment): string[] | undefined {
  const system = systemRoots(env);
  return ca ? [...pemBlocks(ca), ...(system ?? rootCertificates)] : system;
}

function systemRoots(env: Environment): string[] | undefined {
  const bundle = [env.SSL_CERT_FILE, ...SYSTEM_BUNDLES].find((path) => path && existsSync(path));
  const files = env.SSL_CERT_DIR?.split(delimiter).flatMap(readFolder) ?? [];
  if (bundle) files.push(readBytes(bundle));
  // A folder often has each certificate under several names, and parsing is the slow part.
  return files.length > 0 ? [...new Set(files.flatMap(pemBlocks))] : undefined;
}

function readFolder(folder: string): Buffer[] {
  const names = ifReadable(() => readdirSync(folder)) ?? [];
  return names.flatMap((name) => ifReadable(() => readFileSync(join(folder, name))) ?? []);
}

/** One by one, for OpenSSL stops at a broken block where Go passes over it. */
function pemBlocks(pem: Buffer): string[] {
  return pem.toString().split(/^(?=-----BEGIN )/m);
}

function isCertificate(block: string): boolean {
  return ifReadable(() => new X509Certificate(block)) !== undefined;
}

/** Go passes over a folder, a file or a block that it cannot read. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
