import { expect, test } from 'vitest';
import { connect } from '../../../src/backends/cluster/connection.ts';

test.each([
  ['https', { token: 'abc' }, 'Bearer abc'],
  ['https', { username: 'a', password: 'b' }, `Basic ${btoa('a:b')}`],
  ['http', { token: 'abc' }, undefined],
  ['http', { username: 'a', password: 'b' }, undefined],
])('a request over %s for the user %j has the authorization %s', async (scheme, user, expected) => {
  const access = { cluster: { server: `${scheme}://127.0.0.1:1` }, user, namespace: undefined, identity: 'user' };
  const { headers } = await connect(access, {}, new AbortController().signal, 1000).requestOptions();
  expect(headers.Authorization).toBe(expected);
});
