import type { KeyObject } from 'node:crypto';
import { at, textAt } from '../common/json.ts';
import { type KubeObject, nameOf, refOf } from '../kube/objects.ts';
import { isFilled, type Values, valuesOf } from '../kube/secret-data.ts';
import { type Certificate, looksLikeKeyMaterial, parseCertificates } from '../pki/certificate.ts';
import { holdsPrivateKey } from '../pki/keys.ts';
import { issuersOf } from '../pki/trust.ts';
import { keysOf, type Layout, perRole, ROLES, type Role, recordOf, STAGED } from './layout.ts';
import { type Contents, contentsOf, GO_CA, locate } from './locate.ts';

export interface Bundle {
  keyName: string;
  pem: string;
  cas: Certificate[];
}

export interface Pair {
  certName: string;
  keyName: string;
  cert: string;
  key: string;
  /** The leaf, then its intermediates. Empty if none can be read. */
  chain: Certificate[];
  privateKey: KeyObject | undefined;
}

export type Origin = 'webhook-certgen' | 'kube-webhook-certgen' | 'placeholder' | 'foreign' | 'newer-release';

/** What a Secret holds, whoever wrote it and however damaged it is. */
export interface SecretState {
  secret: KubeObject;
  name: string;
  type: string;
  origin: Origin;
  values: Values;
  layout: Layout;
  /** Keys that a flag asks for, but that hold something else. */
  taken: Layout;
  bundle: Bundle;
  live: Pair;
  staged: Pair | undefined;
}

/** `asked` holds the key names that flags gave. */
export function inspect(secret: KubeObject, asked: Layout = perRole(() => [])): SecretState {
  const values = valuesOf(secret);
  const contents = contentsOf(values);
  const record = recordOf(secret);
  const type = textAt(secret, 'type') ?? 'Opaque';
  const { source, layout, taken } = locate(contents, type, asked, record?.layout);
  const pem = values.get(source.ca) ?? '';
  const bundle = { keyName: source.ca, pem, cas: contents.certificatesIn(source.ca) };
  const live = pairOf(contents, source.cert, source.key);

  let origin: Origin = 'foreign';
  if (record) origin = record.newerFormat ? 'newer-release' : 'webhook-certgen';
  else if (madeByGoTool(secret, bundle, live)) origin = 'kube-webhook-certgen';
  else if (isPlaceholder(values, layout) && keysOf(taken).length === 0) origin = 'placeholder';

  const hasStaged = origin === 'webhook-certgen' && Boolean(values.get(STAGED.cert) || values.get(STAGED.key));
  const staged = hasStaged ? pairOf(contents, STAGED.cert, STAGED.key) : undefined;
  return { secret, name: nameOf(refOf(secret)), type, origin, values, layout, taken, bundle, live, staged };
}

export function pairOf({ values, certificatesIn, privateKeyIn }: Contents, certName: string, keyName: string): Pair {
  const cert = values.get(certName) ?? '';
  const key = values.get(keyName) ?? '';
  return { certName, keyName, cert, key, chain: certificatesIn(certName), privateKey: privateKeyIn(keyName) };
}

/** With no certificate or key anywhere, and only blanks where ours would go. */
function isPlaceholder(values: Values, layout: Layout): boolean {
  return ![...values.values()].some(looksLikeKeyMaterial) && filledKeys(values, layout).length === 0;
}

/** Those that we would write to, and that hold more than blanks. */
export function filledKeys(values: Values, layout: Layout): string[] {
  return [...keysOf(layout), ...Object.values(STAGED)].filter((name) => isFilled(values, name));
}

/** The state with those keys counted as ours to overwrite. */
export function withTakenKeys(state: SecretState): SecretState {
  return { ...state, layout: perRole((role) => [...new Set([...state.layout[role], ...state.taken[role]])]) };
}

function madeByGoTool(secret: KubeObject, { cas: [ca] }: Bundle, { chain: [leaf] }: Pair): boolean {
  if (at(secret, 'metadata', 'annotations', 'cert-manager.io/certificate-name')) return false;
  if (ca?.x509.subject === GO_CA || leaf?.x509.issuer === GO_CA) return true;
  // Older releases gave CA and leaf one subject. So has a self-signed leaf that is its own CA, and that is not theirs.
  const subjects = [ca, leaf].map((certificate) => certificate && (certificate.x509.subject ?? ''));
  const old = subjects[0] === subjects[1] && (subjects[0] === '' || subjects[0] === 'O=nil');
  return old && ca?.fingerprint !== leaf?.fingerprint;
}

export function liveValues({ bundle, live }: SecretState): Record<Role, string> {
  return { ca: bundle.pem, cert: live.cert, key: live.key };
}

/** Those of the keys that do not hold the live value of their role. */
export function outdatedKeys(state: SecretState, layout: Layout): string[] {
  const current = liveValues(state);
  return ROLES.flatMap((role) => layout[role].filter((name) => state.values.get(name) !== current[role]));
}

/** The keys that hold the pair in a form that we do not write. A keystore is encrypted, so only its name tells. */
export function otherCopies({ values, layout, live, bundle }: SecretState): string[] {
  const written = [...keysOf(layout), ...Object.values(STAGED)];
  const isCopy = ([name, value]: [string, string]): boolean =>
    /\.(p12|pfx|jks|der)$/i.test(name) ||
    (holdsPrivateKey(value) && value.includes(live.key.trim())) ||
    issuersOf(parseCertificates(value), bundle.cas).length > 0;
  return [...values].filter((entry) => !written.includes(entry[0]) && isCopy(entry)).map(([name]) => name);
}

export function isOurs({ origin }: SecretState): boolean {
  return origin !== 'foreign' && origin !== 'newer-release';
}

/** Why a Secret that is not ours is left alone, and what to do about it. */
export function notOurs({ origin }: SecretState): string {
  return origin === 'newer-release'
    ? 'A newer release of webhook-certgen wrote it, so this one leaves it alone: use that release.'
    : 'Another tool or a person made it, so it is left alone: mend it at its source, or take it over with --adopt.';
}
