// Which keys of a Secret hold the CA, the certificate and the private key.
import { createPublicKey, type KeyObject } from 'node:crypto';
import { isKeyName, type Values } from '../kube/secret-data.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { parsePrivateKey } from '../pki/keys.ts';
import { type Layout, perRole, type Role, STAGED, TLS_NAMES, TLS_TYPE } from './layout.ts';

/** The subject of kube-webhook-certgen's CA. */
export const GO_CA = 'O=nil1';

/** The keys to look under, the likeliest first. */
interface Candidates {
  /** By a flag, by our annotation or by the Secret's type. */
  named: Layout;
  /** The customary names that the Secret has. */
  usual: Layout;
  /** Every key but the staged pair's. */
  all: string[];
}

/** Where each value is read from, and every key that is to hold it. The source is always one of those. */
export function locate(
  values: Values,
  type: string,
  asked: Layout,
  recorded?: Layout,
): { source: Record<Role, string>; layout: Layout } {
  const candidates = candidatesFor(values, type, asked, recorded);
  const { named, usual, all } = candidates;

  const ca = findCa(values, candidates);
  const keysOf = (role: Role): string[] => {
    // Once the keys are on record, a pair under any other key is somebody else's.
    const names = recorded?.[role].length ? named[role] : [...named[role], ...usual[role], ...all];
    return names.filter((name) => name !== ca);
  };
  const found: Partial<Record<Role, string>> = { ca, ...findPair(values, keysOf('cert'), keysOf('key')) };
  const source = perRole((role) => found[role] ?? likeliestKey(values, type, role, candidates));

  const layout = perRole((role) => {
    // Pods may mount a copy, or a blank, that was there before us.
    const isCopy = (name: string): boolean => [values.get(source[role]), ''].includes(values.get(name));
    const copies = recorded ? [] : usual[role].filter(isCopy);
    return [...new Set([...(recorded?.[role] ?? []), source[role], ...copies, ...named[role]])];
  });
  return { source, layout };
}

function candidatesFor(values: Values, type: string, asked: Layout, recorded: Layout | undefined): Candidates {
  // The API server insists on tls.crt and tls.key in a TLS Secret.
  const required = perRole((role) => (type === TLS_TYPE && role !== 'ca' ? [TLS_NAMES[role]] : []));
  return {
    named: perRole((role) => [...asked[role], ...(recorded?.[role] ?? []), ...required[role]]),
    usual: perRole((role) => [TLS_NAMES[role], role].filter((name) => values.has(name))),
    all: [...values.keys()].filter((name) => name !== STAGED.cert && name !== STAGED.key && isKeyName(name)),
  };
}

function findCa(values: Values, { named, usual, all }: Candidates): string | undefined {
  const first = (name: string): Certificate | undefined => parseCertificates(values.get(name) ?? '')[0];
  return [...named.ca, ...usual.ca].find(first) ?? all.find((name) => first(name)?.x509.subject === GO_CA);
}

/** The first certificate whose private key is there too. */
function findPair(values: Values, certNames: string[], keyNames: string[]): { cert: string; key: string } | undefined {
  const identity = (key: KeyObject): string => key.export({ type: 'spki', format: 'der' }).toString('latin1');
  const keys = new Map<string, string>();
  for (const name of [...new Set(keyNames)].reverse()) {
    const key = parsePrivateKey(values.get(name) ?? '');
    if (key) keys.set(identity(createPublicKey(key)), name);
  }
  for (const cert of new Set(certNames)) {
    const [leaf] = parseCertificates(values.get(cert) ?? '');
    const key = leaf && keys.get(identity(leaf.x509.publicKey));
    if (key && key !== cert) return { cert, key };
  }
  return undefined;
}

/** For a value that is damaged or not there yet. */
function likeliestKey(values: Values, type: string, role: Role, { named, usual }: Candidates): string {
  const known = [...named[role], ...usual[role]];
  return known.find((name) => values.get(name)) ?? known[0] ?? (type === TLS_TYPE ? TLS_NAMES[role] : role);
}
