// Works out, without a probe, which earlier certificates a server may still present.

import { createBundleParser, excludeCertificates, uniqueCertificates } from '../../pki/bundle.ts';
import { liveCas, signerCas, stagedCas } from '../../secret/ca-retention.ts';
import type { Validity } from '../../secret/deadlines.ts';
import { previousValidity } from '../../secret/live-annotation.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Target } from '../../targets/selection.ts';

/**
 * Returns the validity of each earlier certificate. A CA from webhook-certgen has the same validity as its only
 * certificate, so the CAs in the entries stand for the certificates that the Secret has not recorded.
 */
export function previousValidities(state: SecretState, targets: Target[]): Validity[] {
  const parse = createBundleParser([[state.bundle.pem, state.bundle.cas]]);
  const bundles = new Set(targets.flatMap(({ entries }) => entries.map(({ bundle }) => bundle)));
  const trusted = uniqueCertificates([state.bundle.pem, ...bundles].flatMap((pem) => parse(pem)));
  const otherCas = excludeCertificates(trusted, [...liveCas(state), ...stagedCas(state), ...signerCas(state)]);
  const recorded = previousValidity(state.secret);
  return recorded ? [recorded, ...otherCas] : otherCas;
}
