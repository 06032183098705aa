// Parsing and verifying the same few certificates would take most of the simulation's time. These functions are pure, so
// their results are cached while a scenario runs.

import { X509Certificate } from 'node:crypto';
import * as certificates from '../../../src/pki/certificate.ts';
import * as keys from '../../../src/pki/keys.ts';

export async function withCryptoCache<T>(work: () => Promise<T>): Promise<T> {
  const undo: (() => void)[] = [];
  /** Replaces a function with one that calls it once for each `this` and first argument. */
  function cache(owner: object, name: string, copy = (result) => result): void {
    const descriptor = Object.getOwnPropertyDescriptor(owner, name);
    const original = owner[name];
    const results = new Map();
    function cached(argument) {
      const byArgument = results.get(this) ?? results.set(this, new Map()).get(this);
      if (!byArgument.has(argument)) byArgument.set(argument, original.call(this, argument));
      return copy(byArgument.get(argument));
    }
    Object.defineProperty(owner, name, { value: cached, configurable: true });
    undo.push(() => Object.defineProperty(owner, name, descriptor));
  }

  cache(certificates, 'parseCertificates', (list) => [...list]);
  cache(keys, 'parsePrivateKey');
  cache(X509Certificate.prototype, 'verify');
  cache(X509Certificate.prototype, 'checkPrivateKey');
  try {
    return await work();
  } finally {
    for (const restore of undo) restore();
  }
}
