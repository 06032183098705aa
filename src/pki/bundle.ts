// Helpers for lists of certificates, such as CA bundles.

import { memoize } from '../common/collections.ts';
import { type Certificate, parseCertificates, toPem } from './certificate.ts';

export function formatCertificates(certificates: readonly Certificate[]): string {
  return certificates.map(({ x509 }) => toPem(x509.raw)).join('');
}

export function excludeCertificates(
  certificates: readonly Certificate[],
  others: readonly Certificate[],
): Certificate[] {
  const excluded = new Set(others.map(({ fingerprint }) => fingerprint));
  return certificates.filter(({ fingerprint }) => !excluded.has(fingerprint));
}

/** Returns the certificates that are also in `others`. */
export function commonCertificates(
  certificates: readonly Certificate[],
  others: readonly Certificate[],
): Certificate[] {
  const included = new Set(others.map(({ fingerprint }) => fingerprint));
  return certificates.filter(({ fingerprint }) => included.has(fingerprint));
}

export function sharesCertificate(certificates: readonly Certificate[], others: readonly Certificate[]): boolean {
  return commonCertificates(certificates, others).length > 0;
}

export function uniqueCertificates(certificates: readonly Certificate[]): Certificate[] {
  return [...new Map(certificates.map((certificate) => [certificate.fingerprint, certificate])).values()];
}

export function unexpired(certificates: readonly Certificate[], now: number): Certificate[] {
  return certificates.filter(({ notAfter }) => notAfter >= now);
}

/**
 * Returns the first 16 digits of the fingerprint, for use in annotations. It is shortened because all annotations of an
 * object must fit in 256 KiB.
 */
export function shortFingerprint({ fingerprint }: Certificate): string {
  return fingerprint.replaceAll(':', '').slice(0, 16).toLowerCase();
}

/**
 * Returns a function that parses PEM bundles and caches the results, because most entries hold the same few bundles.
 */
export function createBundleParser(known: Iterable<[string, Certificate[]]> = []): (pem: string) => Certificate[] {
  return memoize((pem) => uniqueCertificates(parseCertificates(pem)), known);
}
