// Reads the user's CA, and keeps a run without --ca-secret from replacing a certificate that this CA has signed.

import { Failure } from '../../common/failure.ts';
import { formatTime } from '../../common/time.ts';
import { displayName, notFoundMessage } from '../../kube/objects.ts';
import { secretData } from '../../kube/secret-data.ts';
import { caSecretRefOf, checkCaSecretIsSeparate } from '../../options/options.ts';
import { shortFingerprint } from '../../pki/bundle.ts';
import { type Certificate, parseCertificates } from '../../pki/certificate.ts';
import { EXT_KEY_USAGE_OID } from '../../pki/extensions.ts';
import type { IssuedCertificate } from '../../pki/issue.ts';
import { isSelfSigned } from '../../pki/paths.ts';
import { parseSigner, type Signer } from '../../pki/signer.ts';
import { whyUntrusted } from '../../pki/trust.ts';
import { perRole, TLS_KEYS } from '../../secret/layout.ts';
import type { SecretPlan } from '../../secret/plan.ts';
import { addCaSecretRemedy, type SecretState } from '../../secret/state.ts';
import type { RevokedCaIds } from '../selection/index.ts';
import { failed, type Notice, problem, type StepContext, type StepResult, warning } from '../step/index.ts';

const SECRET_FORM = 'The Secret needs the certificate of a CA in "tls.crt", and its unencrypted key in "tls.key".';

/** Returns the CA of --ca-secret. Throws if that CA cannot sign. Without the flag, nothing is read. */
export async function readSigner(
  { options, manifests, cluster, clock }: Pick<StepContext, 'options' | 'manifests' | 'cluster' | 'clock'>,
  revoked: RevokedCaIds = new Set(),
): Promise<StepResult & { signer: Signer | undefined }> {
  const ref = caSecretRefOf(options);
  if (!ref) return { signer: undefined };
  checkCaSecretIsSeparate(options);
  const secret = (await manifests?.store.get(ref)) ?? (await cluster?.get(ref));
  if (!secret) {
    const remedy = cluster
      ? 'Check --ca-secret, or create that Secret.'
      : 'Pass that Secret with another -f, or add --live.';
    throw new Failure('missing', `The CA's ${notFoundMessage(ref, !cluster)}`, remedy);
  }
  const values = secretData(secret);
  const { decodeText } = await import('../../backends/files/yaml/source.ts');
  const pem = perRole((role) => decodeText(Buffer.from(values.get(TLS_KEYS[role]) ?? '', 'latin1')));
  const parsed = parseSigner(pem, clock.now());
  const cannotSign = `The CA in ${displayName(ref)} cannot sign certificates, because`;
  if ('error' in parsed) throw new Failure('input', `${cannotSign} ${parsed.error}.`, SECRET_FORM);

  const isRevoked = (ca: Certificate): boolean => revoked.has(shortFingerprint(ca));
  const [top, ...others] = parsed.trustedCas;
  if (isRevoked(top))
    throw new Failure('input', `${cannotSign} --drop-previous has revoked its root.`, 'Use a CA with another root.');
  const signer: Signer = { ...parsed, trustedCas: [top, ...others.filter((ca) => !isRevoked(ca))] };
  return { signer, notices: warnIfRootIsMissing(displayName(ref), signer) };
}

/** The API server accepts an intermediate CA as the end of a chain, but OpenSSL does not. */
function warnIfRootIsMissing(name: string, { trustedCas: [top, ...others] }: Signer): Notice[] {
  if (isSelfSigned(top) || others.length === 0) return [];
  const message = `The CA in ${name} does not chain to a root in "ca.crt", so clients that require a root will reject its certificates. Put the CA's root into "ca.crt", and every intermediate CA into "tls.crt".`;
  return [warning(message)];
}

/** Throws unless the API server would accept the new certificate. A CA can restrict the names and usages below it. */
export function checkSignedCertificate({ options, clock }: StepContext, issued: IssuedCertificate): void {
  const ref = caSecretRefOf(options);
  if (!ref) return;
  const [chain, roots] = [parseCertificates(issued.cert), parseCertificates(issued.ca)];
  const untrusted = whyUntrusted(chain, roots, clock.now());
  const forbidsClients = chain[0]?.clientAuth && ![...chain, ...roots].every(allowsClientAuth);
  const reason = untrusted?.text ?? (forbidsClients && 'a CA does not have the extended key usage clientAuth');
  if (!reason) return;
  const problem = `The CA in ${displayName(ref)} cannot sign a certificate that works, because ${reason}.`;
  // A CA that was created a moment ago, on a machine whose clock is ahead, is worth waiting for.
  if (untrusted?.code === 'not-yet-valid')
    throw new Failure('pending', problem, `The time is now ${formatTime(clock.now())}. Check the clocks.`);
  throw new Failure('input', problem, 'Use another CA, or change the hosts and the usages of the certificate.');
}

function allowsClientAuth({ fields, clientAuth }: Certificate): boolean {
  const { extKeyUsages } = fields.extensions;
  return clientAuth || extKeyUsages.length === 0 || extKeyUsages.includes(EXT_KEY_USAGE_OID.any);
}

/** Describes a renewal that a run without --ca-secret leaves undone. The run fails only if that renewal cannot wait. */
export function reportMissingFlag(state: SecretState, plan: SecretPlan): Notice[] {
  if (!('request' in plan)) return [];
  const isUnusable = plan.step === 'replace' && !plan.liveIsUsable;
  const message = `${state.name} ${isUnusable ? 'is not usable' : 'is due for renewal'}, because ${plan.reason.text}. The certificate was not replaced.`;
  const remedy = addCaSecretRemedy(state);
  if (!isUnusable && plan.reason.code !== 'renew-requested') return [problem('renewal-overdue', message, remedy)];
  return [failed(new Failure('rejected', message, remedy), 'renewal-overdue')];
}
