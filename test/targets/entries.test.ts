// The host and the port that the API server calls for an entry.

import { expect, test } from 'vitest';
import { withValue } from '../../src/common/json.ts';
import { entriesOf } from '../../src/targets/entries.ts';
import { crd, secret, webhooks } from '../support/objects.ts';

const SERVICE = { name: 'hook', namespace: 'app' };
const calling = (clientConfig: unknown) =>
  withValue(webhooks('Validating', 'a', SERVICE), ['webhooks', 0, 'clientConfig'], clientConfig);

test.each([
  [{ service: SERVICE }, 'hook.app.svc', 443],
  [{ service: { ...SERVICE, name: 'RELEASE-NAME', port: 9443 } }, 'release-name.app.svc', 9443],
  [{ url: 'https://hook.example.com/check' }, 'hook.example.com', 443],
  [{ url: 'https://[fd00::1]:8443' }, 'fd00::1', 8443],
  [{ url: '{{ .Values.url }}' }, undefined, 443],
  [{ service: { name: 'hook' } }, undefined, 443],
])('the clientConfig %j calls %s at port %i', (clientConfig, host, port) => {
  expect(entriesOf(calling(clientConfig))).toMatchObject([{ host, port }]);
});

test.each([
  ['a webhook with no clientConfig', calling(undefined)],
  ['a CRD with no conversion webhook', crd('as.example.com')],
  ['a Secret', secret('app', {})],
])('%s has no entry', (_name, object) => {
  expect(entriesOf(object)).toEqual([]);
});
