import { expect, test } from 'vitest';
import { run, traitsOf } from '../support/certificate-streams.ts';
import { succeeds } from '../support/cli.ts';
import { decoded, documentsOf } from '../support/objects.ts';

test('create takes --key-encoding and --client-auth, and a renewal keeps both', async () => {
  const create = async (flags: string, input: string) =>
    (
      await succeeds(
        run(`create -n app --secret-name tls --secret-type kubernetes.io/tls --host a --validity 1d ${flags}`, input),
      )
    ).stdout;
  const traits = (stream: string) => traitsOf(decoded(documentsOf(stream)[0]));
  const plain = await create('', '#');
  const asked = await create('--key-encoding pkcs1 --client-auth', '#');
  // A client certificate is only staged, even with --immediate.
  const staged = (stream: string) => {
    const values = decoded(documentsOf(stream)[0]);
    return traitsOf({ ...values, 'tls.crt': values['next.crt'], 'tls.key': values['next.key'] });
  };
  const renewed = await create('--renew --immediate', asked);
  const changed = await create('--key-encoding pkcs8 --immediate', asked);
  const shed = await create('--client-auth=false --immediate', asked);
  expect(renewed).not.toBe(asked);
  expect([traits(plain), traits(asked), staged(renewed), staged(changed), traits(shed)]).toEqual([
    'PRIVATE KEY, 256, server, 1',
    'EC PRIVATE KEY, 256, both, 1',
    'EC PRIVATE KEY, 256, both, 1',
    'PRIVATE KEY, 256, both, 1',
    'EC PRIVATE KEY, 256, server, 1',
  ]);
});
