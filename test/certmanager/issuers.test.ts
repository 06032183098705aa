import { expect, test } from 'vitest';
import { caChain, certificate, issuer, streamOf } from '../support/certmanager.ts';
import { runInProcess } from '../support/in-process.ts';

test.each([
  [10, 0],
  [11, 1],
])('a Certificate with %i CAs above it gives the exit code %i', async (depth, code) => {
  const cas = Array.from({ length: depth }, (_, index) => caChain(`ca${index}`, index > 0 ? `ca${index - 1}` : 'self'));
  const input = streamOf([issuer(), ...cas.flat(), certificate({ issuerRef: { name: `ca${depth - 1}` } })]);
  const result = await runInProcess(['manifests', '--image=i', '-f', '-'], { input });
  expect([result.code, result.said.includes('more than 10 CAs')]).toEqual([code, code === 1]);
});

test.each([
  ['cert-manager.io', 0],
  ['issuers.example.com', 1],
])('a reference to an Issuer of the group %s gives the exit code %i', async (group, code) => {
  // The manifests have a selfSigned Issuer of the same name, so only the group shows that another issuer is meant.
  const input = streamOf([issuer(), certificate({ issuerRef: { name: 'self', kind: 'Issuer', group } })]);
  const result = await runInProcess(['manifests', '--image=i', '-f', '-'], { input });
  expect([result.code, result.said.includes('external issuer Issuer self')]).toEqual([code, code === 1]);
});
