// Lists of certificates, as a CA bundle is.
import { type Certificate, toPem } from './certificate.ts';

export function formatCertificates(certificates: readonly Certificate[]): string {
  return certificates.map(({ x509 }) => toPem(x509.raw)).join('');
}

export function without(certificates: readonly Certificate[], others: readonly Certificate[]): Certificate[] {
  const unwanted = new Set(others.map(({ fingerprint }) => fingerprint));
  return certificates.filter(({ fingerprint }) => !unwanted.has(fingerprint));
}

export function distinct(certificates: readonly Certificate[]): Certificate[] {
  return [...new Map(certificates.map((certificate) => [certificate.fingerprint, certificate])).values()];
}

export function unexpired(certificates: readonly Certificate[], now: number): Certificate[] {
  return certificates.filter(({ notAfter }) => notAfter >= now);
}
