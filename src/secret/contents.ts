import type { KeyObject } from 'node:crypto';
import { memoised } from '../common/memoised.ts';
import type { Values } from '../kube/secret-data.ts';
import { type Certificate, parseCertificates } from '../pki/certificate.ts';
import { parsePrivateKey } from '../pki/keys.ts';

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
