import type { KeyObject } from 'node:crypto';
import { memoised } from '../common/collections.ts';
import { isFilled, isKeyName, type Values } from '../kube/secret-data.ts';
import { type Certificate, looksLikeKeyMaterial, parseCertificates } from '../pki/certificate.ts';
import { holdsPrivateKey, parsePrivateKey } from '../pki/keys.ts';
import { type Layout, perRole, type Role, STAGED, TLS_NAMES, TLS_TYPE } from './layout.ts';

/** The subject of kube-webhook-certgen's CA. */
export const GO_CA = 'O=nil1';
/** Each is tried against every certificate. Those that are named come first. */
const MOST_KEYS = 16;

/** The keys to look under, the likeliest first. */
interface Candidates {
  /** By a flag, by our annotation or by the Secret's type. */
  named: Layout;
  /** The customary names that the Secret has. */
  usual: Layout;
  /** Every key but the staged pair's. */
  all: string[];
}

export interface Location {
  /** Where each value is read from. */
  source: Record<Role, string>;
  /** Every key that is to hold it, the source among them. */
  layout: Layout;
  /** Keys that a flag asks for, but that hold something else. */
  taken: Layout;
}

export function locate(contents: Contents, type: string, asked: Layout, recorded?: Layout): Location {
  const { values } = contents;
  const candidates = candidatesFor(values, type, asked, recorded);
  const { named, usual, all } = candidates;

  const ca = findCa(contents, candidates);
  const searched = (role: Role): string[] => {
    // Once the keys are on record, a pair under any other key is somebody else's.
    const names = recorded?.[role].length ? named[role] : [...named[role], ...usual[role], ...all];
    return names.filter((name) => name !== ca);
  };
  const found: Partial<Record<Role, string>> = { ca, ...findPair(contents, searched('cert'), searched('key')) };
  const source = perRole((role) => found[role] ?? likeliestKey(values, type, role, candidates, recorded));

  const taken = perRole((role) =>
    named[role].filter(
      (name) =>
        isFilled(values, name) && values.get(name) !== values.get(source[role]) && !recorded?.[role].includes(name),
    ),
  );
  const layout = perRole((role) => {
    // Pods may mount a copy, or a blank, that was there before us.
    const isCopy = (name: string): boolean => [values.get(source[role]), ''].includes(values.get(name));
    const copies = recorded ? [] : usual[role].filter(isCopy);
    const free = named[role].filter((name) => !taken[role].includes(name));
    return [...new Set([...(recorded?.[role] ?? []), source[role], ...copies, ...free])];
  });
  return { source, layout, taken };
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

function findCa({ certificatesIn }: Contents, { named, usual, all }: Candidates): string | undefined {
  const first = (name: string): Certificate | undefined => certificatesIn(name)[0];
  return [...named.ca, ...usual.ca].find(first) ?? all.find((name) => first(name)?.x509.subject === GO_CA);
}

/** The first certificate whose private key is there too. */
function findPair(
  { values, certificatesIn, privateKeyIn }: Contents,
  certNames: string[],
  keyNames: string[],
): { cert: string; key: string } | undefined {
  const keys = [...new Set(keyNames)].filter((name) => holdsPrivateKey(values.get(name) ?? '')).slice(0, MOST_KEYS);
  for (const cert of new Set(certNames)) {
    const [leaf] = certificatesIn(cert);
    for (const key of keys) {
      const privateKey = key === cert ? undefined : privateKeyIn(key);
      if (privateKey && leaf?.x509.checkPrivateKey(privateKey)) return { cert, key };
    }
  }
  return undefined;
}

/** For a value that is damaged or not there yet. */
function likeliestKey(
  values: Values,
  type: string,
  role: Role,
  { named, usual }: Candidates,
  recorded?: Layout,
): string {
  // Once a flag has said where it goes, a "key" with a password in it is none of our business.
  const plausible = (name: string): boolean => named[role].length === 0 || looksLikeKeyMaterial(values.get(name) ?? '');
  const known = recorded?.[role].length ? recorded[role] : [...named[role], ...usual[role].filter(plausible)];
  return known.find((name) => values.get(name)) ?? known[0] ?? (type === TLS_TYPE ? TLS_NAMES[role] : role);
}

/** What each key of a Secret holds. Parsing is a good part of a run, so each is parsed once, and only if asked for. */
export interface Contents {
  values: Values;
  certificatesIn(name: string): Certificate[];
  privateKeyIn(name: string): KeyObject | undefined;
}

export function contentsOf(values: Values): Contents {
  return {
    values,
    certificatesIn: memoised((name) => parseCertificates(values.get(name) ?? '')),
    privateKeyIn: memoised((name) => parsePrivateKey(values.get(name) ?? '')),
  };
}
