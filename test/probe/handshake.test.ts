import { once } from 'node:events';
import { createServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { handshake } from '../../src/probe/handshake.ts';
import { goValues } from '../support/openssl.ts';

const { cert, key } = goValues(['a']);

test.each([
  ['closes its side', false],
  ['never closes its side', true],
])('a server that %s completes the handshake of a probe, and sees no error', async (_name, allowHalfOpen) => {
  const seen: string[] = [];
  const server = createServer({ cert, key, allowHalfOpen, minVersion: 'TLSv1.3' }, (socket) => {
    seen.push('handshake');
    socket.resume().on('error', () => {});
    onTestFinished(() => void socket.destroy());
  });
  server.on('tlsClientError', ({ message }) => seen.push(message));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());

  const address = { host: '127.0.0.1', port: server.address().port };
  const { outcome } = await handshake({ address, host: 'a', protocols: [] }, new AbortController().signal);
  expect([outcome, seen]).toEqual(['certificate', ['handshake']]);
});
