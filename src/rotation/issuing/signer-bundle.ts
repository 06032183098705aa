// Keeps the Secret's bundle and its record of the signer in line with the Secret of the user's CA.

import type { KubeObject } from '../../kube/objects.ts';
import { caSecretRefOf } from '../../options/options.ts';
import { commonCertificates, createBundleParser, excludeCertificates } from '../../pki/bundle.ts';
import type { CertificateRequest } from '../../pki/issue.ts';
import { withdrawnCas } from '../../secret/ca-retention.ts';
import { keepCertificates, withSigner } from '../../secret/edit.ts';
import { withReplacedUnder, withSkippedPromotion } from '../../secret/live-annotation.ts';
import type { SecretState } from '../../secret/state.ts';
import { deployedBundlesOf, type Target } from '../../targets/selection.ts';
import { findCasInUse, type ProbeHistory } from '../servers/index.ts';
import { parseStoredSecret, type StepContext } from '../step/index.ts';

interface SignerChange {
  /** The Secret as it was read. */
  before: SecretState;
  /** The Secret as the plan for its certificates leaves it. */
  planned: KubeObject;
  request: CertificateRequest;
  targets: Target[];
}

/**
 * Returns the Secret with the CAs and the record of the signer that --ca-secret names, or without a record for "none". A CA
 * that the signer's Secret no longer lists is removed, unless a server needs it. It then stays as a previous CA.
 */
export async function withCurrentSigner(
  context: StepContext,
  { before, planned, request: { signer, lifetime }, targets }: SignerChange,
  probes: ProbeHistory,
): Promise<{ next: KubeObject; probes: ProbeHistory }> {
  const { options, clock, readsCluster } = context;
  if (!options.caSecret) return { next: planned, probes };
  const state = parseStoredSecret(options, planned);
  const ref = caSecretRefOf(options);
  if (!signer || !ref) return { next: keepCertificates({ ...state, signer: undefined }), probes };

  const now = clock.now();
  const withdrawn = withdrawnCas(state, signer.trustedCas, now);
  const inUse = await findCasInUse(context, state, withdrawn.length > 0 ? targets : [], probes);
  const record = { secret: `${ref.namespace}/${ref.name}`, lifetime };
  const next = withSigner(state, signer, record, excludeCertificates(withdrawn, inUse.cas));

  // If the targets of a new Secret trust the user's CA already, an earlier Secret was lost, and its key is still trusted.
  const parse = createBundleParser();
  const bundles = readsCluster && before.live.chain.length === 0 ? deployedBundlesOf(targets) : [];
  const alreadyTrusted = commonCertificates(
    signer.trustedCas,
    bundles.flatMap((bundle) => parse(bundle)),
  );
  if (alreadyTrusted.length === 0) return { next, probes: inUse.history };
  const recorded = withReplacedUnder(next, alreadyTrusted, Math.min(now + lifetime, signer.notAfter), now);
  return { next: withSkippedPromotion(recorded, true), probes: inUse.history };
}
