// Which chain a probe sees, and how often it calls the method of Node that leaks memory.

import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOUR } from '../../src/common/time.ts';
import { PeerChainReader } from '../../src/probe/peer-chain.ts';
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
  renewed: makeServer(lower, ['a.b.svc']),
  unrelated: makeCa('/CN=Unrelated'),
  selfSigned: makeServer(undefined, ['a.b.svc']),
};
const NAME_BY_FINGERPRINT = new Map(
  Object.entries(IDENTITIES).map(([name, { cert }]) => [new X509Certificate(cert).fingerprint256, name]),
);

/** Returns a function that makes a server send the named certificates, and then reads them with the same reader. */
async function prober(reader = new PeerChainReader()) {
  const server = await startWebhook();
  onTestFinished(() => server.stop());
  const address = { host: '127.0.0.1', port: server.port };
  return async (sent: string, now = 0) => {
    const identities = sent.split(' ').map((name) => IDENTITIES[name]);
    server.load({ cert: identities.map(({ cert }) => cert).join(''), key: identities[0].key });
    const socket = connect({ ...address, rejectUnauthorized: false });
    onTestFinished(() => void socket.destroy());
    const leakingMethod = vi.spyOn(socket, 'getPeerX509Certificate');
    expect(reader.read(socket, address, now), 'the chain before the handshake').toEqual([]);
    await once(socket, 'secureConnect');
    const names = reader.read(socket, address, now).map(({ fingerprint }) => NAME_BY_FINGERPRINT.get(fingerprint));
    return { seen: names.join(' '), leakingCalls: leakingMethod.mock.calls.length };
  };
}

test.each(['selfSigned', 'leaf', 'leaf lower upper root', 'leaf upper lower', 'leaf unrelated lower upper'])(
  'the chain "%s" is returned as it was sent, and only the first probe leaks',
  async (sent) => {
    const probe = await prober();
    expect(await probe(sent)).toEqual({ seen: sent, leakingCalls: 1 });
    expect(await probe(sent)).toEqual({ seen: sent, leakingCalls: 0 });
  },
);

test.each([
  ['leaf lower', 'renewed lower'],
  ['leaf', 'leaf lower'],
  ['leaf lower', 'leaf'],
  ['leaf lower', 'leaf lower upper'],
  ['leaf lower upper', 'leaf lower'],
])('a change from "%s" to "%s" is seen at once, and so is the rollback', async (before, after) => {
  const probe = await prober();
  for (const sent of [before, after, before]) expect((await probe(sent)).seen).toBe(sent);
});

test('a change outside the path is seen within an hour, and the next hour starts then', async () => {
  const probe = await prober();
  await probe('leaf lower', 0);
  expect(await probe('leaf lower unrelated', HOUR - 1)).toEqual({ seen: 'leaf lower', leakingCalls: 0 });
  expect(await probe('leaf lower unrelated', HOUR)).toEqual({ seen: 'leaf lower unrelated', leakingCalls: 1 });
  expect((await probe('leaf lower unrelated', 2 * HOUR - 1)).leakingCalls).toBe(0);
});

test('two servers that differ only outside the path each show their own chain', async () => {
  const reader = new PeerChainReader();
  for (const sent of ['leaf lower', 'leaf lower unrelated']) {
    const probe = await prober(reader);
    expect((await probe(sent)).seen).toBe(sent);
  }
});
