// What --listen answers.

import { expect, onTestFinished, test } from 'vitest';
import { serve, toMetricsPage } from '../../src/loop/server.ts';
import { freePort } from '../support/control-plane.ts';

const HOST = '127.0.0.1';

async function listen(port: number): Promise<void> {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const endpoints = {
    whyUnhealthy: () => undefined,
    whyNotReady: () => 'pass-failed',
    metrics: () => toMetricsPage(['a 1', 'b 2']),
  };
  await serve({ host: HOST, port }, endpoints, stop.signal);
}

test.each([
  ['GET', '/healthz', 200, 'ok\n'],
  ['GET', '/readyz?verbose', 503, 'pass-failed\n'],
  ['HEAD', '/readyz', 503, ''],
  ['GET', '/metrics', 200, 'a 1\nb 2\n'],
  ['GET', '/', 404, 'The paths are /healthz, /readyz and /metrics.\n'],
  ['POST', '/metrics', 405, 'Use GET.\n'],
])('%s %s of a loop that is healthy but not ready gives %i', async (method, path, status, body) => {
  const port = await freePort();
  await listen(port);
  const response = await fetch(`http://${HOST}:${port}${path}`, { method });
  expect([response.status, await response.text()]).toEqual([status, body]);
});

test('a port on one address is not opened on the others', async () => {
  const port = await freePort();
  await listen(port);
  await expect(fetch(`http://127.0.0.2:${port}/healthz`)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
});

test('a port that is in use is a clear error', async () => {
  const port = await freePort();
  await listen(port);
  await expect(listen(port)).rejects.toThrow(`Cannot listen on ${HOST}:${port}: address already in use`);
});
