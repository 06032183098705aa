// Which chain a probe sees.

import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { readPeerChain } from '../../src/probe/peer-chain.ts';
import { makeCa, makeServer } from '../support/openssl.ts';
import { startWebhook } from '../support/webhook.ts';

const root = makeCa('/CN=Root');
const upper = makeCa('/CN=Upper', root);
const lower = makeCa('/CN=Lower', upper);
const IDENTITIES = {
  root,
  upper,
  lower,
  leaf: makeServer(lower, ['a.b.svc']),
  // This has the subject of `lower`, but another issuer.
  namesake: makeCa('/CN=Lower', root),
  unrelated: makeCa('/CN=Unrelated'),
  selfSigned: makeServer(undefined, ['a.b.svc']),
};
const NAME_BY_FINGERPRINT = new Map(
  Object.entries(IDENTITIES).map(([name, { cert }]) => [new X509Certificate(cert).fingerprint256, name]),
);

test.each([
  'selfSigned',
  'leaf',
  'leaf lower upper root',
  'leaf upper lower',
  'leaf unrelated lower upper',
  'leaf lower namesake upper',
])('the chain "%s" is returned as it was sent', async (sent) => {
  const server = await startWebhook();
  onTestFinished(() => server.stop());
  const identities = sent.split(' ').map((name) => IDENTITIES[name]);
  server.load({ cert: identities.map(({ cert }) => cert).join(''), key: identities[0].key });
  const socket = connect({ host: '127.0.0.1', port: server.port, rejectUnauthorized: false });
  onTestFinished(() => void socket.destroy());
  expect(readPeerChain(socket), 'the chain before the handshake').toEqual([]);
  await once(socket, 'secureConnect');
  const names = readPeerChain(socket).map(({ fingerprint }) => NAME_BY_FINGERPRINT.get(fingerprint));
  expect(names.join(' ')).toBe(sent);
});
