// Resolves the chain of issuers above each Certificate. That chain must end in a selfSigned issuer in the same manifests, or
// in a CA of the user's own.

import { fieldAt, objectAt, stringAt } from '../common/json.ts';
import { CERT_MANAGER_GROUPS } from '../kube/kinds.ts';
import { displayName, type KubeObject, refOf } from '../kube/objects.ts';
import { NO_CA_SECRET } from '../options/value-parsers.ts';
import { type CertificateSpec, namespacedName, namespacedSecretName } from './certificate-spec.ts';
import { FIX_MANIFEST_REMEDY, OR_USE_CERT_MANAGER, type Unsupported } from './unsupported.ts';

const USE_SELF_SIGNED_REMEDY = `Use a selfSigned Issuer, sign with your own CA by adding --ca-secret, ${OR_USE_CERT_MANAGER}`;
const MAX_CHAIN_LENGTH = 10;

/** What signs a Certificate. It is self-signed if neither a CA Certificate nor the Secret of the user's CA does. */
type Signer = { ca?: CertificateSpec; caSecret?: string | undefined } | Unsupported;

export interface IssuerChain {
  /** The CA Certificates above a Certificate, nearest first. None of them is issued. */
  cas: CertificateSpec[];
  /** The Secret of the user's CA that signs the Certificate, as the value of --ca-secret. */
  caSecret: string | undefined;
}

export class Issuers {
  readonly #issuersByName: Map<string, KubeObject>;
  readonly #certificatesBySecret = new Map<string, CertificateSpec>();
  /** The CA Certificates whose Secret a `ca` issuer signs with. Every other Certificate is treated as a leaf. */
  readonly caCertificates: Set<CertificateSpec>;

  /** The CA of --ca-secret, which takes the place of every issuer. */
  readonly #caSecret: string | undefined;
  readonly #isSelfSignedRequested: boolean;

  constructor(issuers: KubeObject[], certificates: CertificateSpec[], caSecretFlag?: string) {
    this.#isSelfSignedRequested = caSecretFlag === NO_CA_SECRET;
    this.#caSecret = this.#isSelfSignedRequested ? undefined : caSecretFlag;
    this.#issuersByName = new Map(issuers.map((issuer) => [displayName(refOf(issuer)), issuer]));
    for (const certificate of certificates) {
      this.#certificatesBySecret.set(namespacedSecretName(certificate), certificate);
      // A ClusterIssuer reads its Secret from cert-manager's own namespace, which the manifests do not reveal. So a
      // CA's Secret is also indexed without a namespace.
      if (certificate.isCa)
        this.#certificatesBySecret.set(namespacedName({ name: certificate.secretName }), certificate);
    }
    this.caCertificates = new Set(
      issuers.flatMap((issuer) => this.#signingCertificateOf(issuer) ?? []).filter(({ isCa }) => isCa),
    );
  }

  /** Returns the issuers above a Certificate, or the reason why they are unsupported. */
  chainOf(certificate: CertificateSpec): IssuerChain | Unsupported {
    const chain: CertificateSpec[] = [];
    let current = certificate;
    while (chain.length <= MAX_CHAIN_LENGTH) {
      const signer = this.#signerOf(current);
      if ('reason' in signer) {
        if (current === certificate) return signer;
        return {
          ...signer,
          reason: `it depends on ${current.name}. That CA is not supported, because ${signer.reason}`,
        };
      }
      if (!signer.ca) return { cas: chain, caSecret: this.#caSecret ?? signer.caSecret };
      if (chain.includes(signer.ca))
        return { reason: 'its issuers sign each other in a cycle', remedy: FIX_MANIFEST_REMEDY };
      chain.push(signer.ca);
      current = signer.ca;
    }
    return { reason: `its chain has more than ${MAX_CHAIN_LENGTH} CAs`, remedy: FIX_MANIFEST_REMEDY };
  }

  #signerOf({ spec, ref }: CertificateSpec): Signer {
    const name = stringAt(spec, 'issuerRef', 'name') ?? '';
    const kind = stringAt(spec, 'issuerRef', 'kind') ?? 'Issuer';
    const group = stringAt(spec, 'issuerRef', 'group') ?? 'cert-manager.io';
    const unlessOwnCa = (reason: string, remedy = USE_SELF_SIGNED_REMEDY): Signer =>
      this.#caSecret ? {} : { reason, remedy };
    if (!CERT_MANAGER_GROUPS.includes(group) || (kind !== 'Issuer' && kind !== 'ClusterIssuer'))
      return unlessOwnCa(`it uses the external issuer ${kind} ${name} of the API group ${group}`);

    const issuerName = displayName({ kind, name, namespace: kind === 'Issuer' ? ref.namespace : undefined });
    const issuer = this.#issuersByName.get(issuerName);
    if (!issuer)
      return unlessOwnCa(
        `its ${issuerName} is not in the manifests`,
        'If that issuer is selfSigned, add it to the manifests. To sign with your own CA, add --ca-secret. Otherwise, install these manifests with cert-manager.',
      );
    if (fieldAt(issuer, 'spec', 'selfSigned') !== undefined) return {};
    const secretName = stringAt(issuer, 'spec', 'ca', 'secretName');
    if (!secretName) {
      const [type = 'none'] = Object.keys(objectAt(issuer, 'spec'));
      const reason = `its ${issuerName} has the type ${type}, not selfSigned`;
      // Clients of an ACME certificate expect a public CA, and would reject the user's own.
      return type === 'acme'
        ? { reason, remedy: `Use a selfSigned Issuer, ${OR_USE_CERT_MANAGER}` }
        : unlessOwnCa(reason);
    }
    const ca = this.#signingCertificateOf(issuer);
    if (ca?.isCa) return { ca };
    if (!ca && this.#isSelfSignedRequested)
      return {
        reason: `its ${issuerName} signs with the Secret ${secretName}, but --ca-secret is none`,
        remedy: 'Make that issuer selfSigned, or leave out --ca-secret.',
      };
    if (!ca && kind === 'Issuer') return { caSecret: namespacedName({ namespace: ref.namespace, name: secretName }) };
    return unlessOwnCa(
      `its ${issuerName} signs with the Secret ${secretName}, which no CA Certificate in the manifests creates`,
      `If that Secret holds your own CA, add --ca-secret=NAMESPACE/${secretName}. Otherwise, install these manifests with cert-manager.`,
    );
  }

  /** Returns the Certificate whose Secret a `ca` issuer signs with. */
  #signingCertificateOf(issuer: KubeObject): CertificateSpec | undefined {
    const name = stringAt(issuer, 'spec', 'ca', 'secretName');
    return name
      ? this.#certificatesBySecret.get(namespacedName({ namespace: refOf(issuer).namespace, name }))
      : undefined;
  }
}
