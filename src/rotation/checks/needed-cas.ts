// Works out which CAs each entry's servers may need, so that a later pass can put back a CA that someone has removed.

import { commonCertificates, createBundleParser, uniqueCertificates } from '../../pki/bundle.ts';
import type { Certificate } from '../../pki/certificate.ts';
import { issuersOf } from '../../pki/trust.ts';
import type { SecretState } from '../../secret/state.ts';
import type { Entry } from '../../targets/entries.ts';
import type { Target } from '../../targets/selection.ts';
import { bundleKey, type NeededCas } from '../injection/index.ts';
import { addressOf } from '../servers/index.ts';
import type { StepResult } from '../step/index.ts';
import { addressAndBundleOf, type Observation } from './observe.ts';

/**
 * A server may need the CA of the live certificate, and the CA of the certificate that it presents. Unless every probe
 * has shown a certificate, the CAs that were needed before are still needed.
 */
export function findNeededCas(
  secret: SecretState,
  targets: Target[],
  servers: Observation | undefined,
  earlier: NeededCas,
): StepResult<{ neededCas: NeededCas }> {
  const parse = createBundleParser([[secret.bundle.pem, secret.bundle.cas]]);
  const casByEntryType = new Map<string, Certificate[]>();
  const casInUse = (entry: Entry): Certificate[] => {
    const chains = [secret.live, ...(servers?.probes.get(addressOf(entry)) ?? [])].map(({ chain }) => chain);
    const distinct = new Map(chains.map((chain) => [chain[0]?.fingerprint, chain]));
    return [...distinct.values()].flatMap((chain) => issuersOf(chain, parse(entry.bundle)));
  };

  const neededCas = new Map(earlier);
  for (const { ref, entries } of targets) {
    for (const entry of entries) {
      // Most entries have the same address and bundle, and verifying a signature is slow.
      const type = addressAndBundleOf(entry);
      const inUse = casByEntryType.get(type) ?? casInUse(entry);
      casByEntryType.set(type, inUse);
      const key = bundleKey(ref, entry);
      const isProven = servers?.probes.get(addressOf(entry))?.every(({ outcome }) => outcome === 'certificate');
      const unproven = isProven ? [] : commonCertificates(earlier.get(key) ?? [], parse(entry.bundle));
      neededCas.set(key, uniqueCertificates([...inUse, ...unproven]));
    }
  }
  return { memory: { neededCas } };
}
