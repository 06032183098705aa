// Reading the targets that the flags select, and finding the targets in manifests.

import { expect, test } from 'vitest';
import { Failure } from '../../src/common/failure.ts';
import { readTargets } from '../../src/targets/read.ts';
import { fails, succeeds } from '../support/cli.ts';
import { HOOK, runOnManifests, service, yaml } from '../support/manifests.ts';
import { SILENT } from '../support/model.ts';
import { crd, webhooks } from '../support/objects.ts';

test('a CRD with no conversion webhook is found by name and by group', async () => {
  const input = yaml(HOOK, crd('bs.example.com'));
  for (const flag of ['--crds bs.example.com', '--crd-api-groups example.com'])
    await succeeds(
      runOnManifests(`ensure --validating-name v ${flag}`, input),
      'bs.example.com has no conversion webhook',
    );
});

test.each([
  ['two Services', [HOOK, webhooks('Mutating', 'm', { ...service, name: 'other' })], 'more than one Service'],
  [
    'a Service elsewhere',
    [webhooks('Mutating', 'm', { ...service, namespace: 'b' })],
    'The manifests call only hook.b.svc',
  ],
  ['nothing', [crd('bs.example.com')], 'in the namespace app. Name the targets'],
])('with no target flags, manifests that call %s are refused', async (_name, objects, message) => {
  expect((await fails(runOnManifests('ensure', yaml(...objects)), 2, message)).stdout).toBe('');
});

test('status accepts manifests with no target, but not manifests whose targets all call another namespace', async () => {
  await fails(runOnManifests('status', yaml(crd('bs.example.com'))), 3);
  const elsewhere = webhooks('Mutating', 'm', { ...service, namespace: 'b' });
  await fails(runOnManifests('status', yaml(elsewhere)), 2, 'The manifests call only hook.b.svc');
});

test('a Service is not reported as uncalled, nor a group as empty, if the targets could not be listed', async () => {
  const store = {
    list() {
      throw new Failure('forbidden', 'Denied.');
    },
  };
  const selection = { named: [], crdGroups: ['example.com'], services: [service] };
  const read = await readTargets({ store, log: SILENT }, selection, ['forbidden']);
  expect(read).toMatchObject({ unreadTargets: [{ ref: { name: '' } }], uncalledServices: [], emptyGroups: [] });
});
