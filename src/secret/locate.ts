import { createPublicKey, type KeyObject } from 'node:crypto';
import { isKeyName, type Values } from '../kube/secret-data.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { parsePrivateKey } from '../pki/keys.ts';
import { checkLayout, type Layout, perRole, type Role, STAGED, TLS_NAMES, TLS_TYPE } from './layout.ts';

/** The subject of kube-webhook-certgen's CA. */
export const GO_CA = 'O=nil1';

/** Where each value is read from, and every key that is to hold it. The source is always one of those. */
export function locate(
  values: Values,
  type: string,
  asked: Layout,
  recorded?: Layout,
): { source: Record<Role, string>; layout: Layout } {
  // The API server insists on tls.crt and tls.key in a TLS Secret.
  const required = perRole((role) => (type === TLS_TYPE && role !== 'ca' ? [TLS_NAMES[role]] : []));
  const named = perRole((role) => [...asked[role], ...(recorded?.[role] ?? []), ...required[role]]);
  const usual = perRole((role) => [TLS_NAMES[role], role].filter((name) => values.has(name)));
  const certificatesIn = (name: string): Certificate[] => parseCertificates(values.get(name) ?? '');
  const others = [...values.keys()].filter((name) => name !== STAGED.cert && name !== STAGED.key && isKeyName(name));

  const ca =
    [...named.ca, ...usual.ca].find((name) => certificatesIn(name).length > 0) ??
    others.find((name) => certificatesIn(name)[0]?.x509.subject === GO_CA);
  // Once the keys are on record, a pair under any other key is somebody else's.
  const candidates = (role: Role): string[] =>
    (recorded?.[role].length ? named[role] : [...named[role], ...usual[role], ...others]).filter((name) => name !== ca);
  const found: Partial<Record<Role, string>> = { ca, ...findPair(values, candidates('cert'), candidates('key')) };

  const source = perRole((role) => {
    const fallback = type === TLS_TYPE ? TLS_NAMES[role] : role;
    const known = [...named[role], ...usual[role]];
    return found[role] ?? known.find((name) => values.get(name)) ?? named[role][0] ?? usual[role][0] ?? fallback;
  });
  const layout = perRole((role) => {
    // Pods may mount a copy, or a blank, that was there before us.
    const copies = recorded
      ? []
      : usual[role].filter((name) => [values.get(source[role]), ''].includes(values.get(name)));
    return [...new Set([...(recorded?.[role] ?? []), source[role], ...copies, ...named[role]])];
  });

  checkLayout(layout);
  return { source, layout };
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
