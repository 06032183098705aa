// Tests charts with Helm hooks: the Jobs of --hook helm, and a Certificate or a webhook configuration that is a hook.

import { describe, expect, test } from 'vitest';
import { succeeds } from '../support/cli.ts';
import { deployWithHelm } from '../support/deploy.ts';
import { cluster, VALIDATING, withNode } from '../support/e2e.ts';
import { IMAGE } from '../support/node/images.ts';
import { chartOf, configurations, emptySite, forCertManager, include, PLUGIN } from '../support/node/releases.ts';
import { webhooks, withAnnotations } from '../support/objects.ts';
import { until } from '../support/process.ts';
import { lacking } from '../support/tools.ts';

withNode('charts with hooks', () => {
  describe.skipIf(lacking('helm'))('with Helm', () => {
    test.each([
      ['a configuration', 'post', 3],
      ['a configuration', 'pre', 3],
      ['the Certificate', 'pre', 1],
    ])('admissions pass after each deploy through the plugin, when %s is a %s hook', async (_what, phase, index) => {
      const { site, deploy } = await emptySite();
      const objects = forCertManager(site);
      const hook = { 'helm.sh/hook': `${phase}-install,${phase}-upgrade`, 'helm.sh/hook-weight': '5' };
      objects[index] = withAnnotations(objects[index], hook);
      const release = `app ${await chartOf(objects)} ${PLUGIN}`;
      for (const line of [`install ${release}`, `upgrade ${release}`, 'rollback app 1']) await deploy(line, 2);
    });

    test('the hooks of --hook helm inject the CA into a webhook that a rollback restores', async () => {
      const { site, deploy } = await emptySite();
      const flags = `--image ${IMAGE} --host ${site.host} --webhook-name ${site.namespace} --secret-type kubernetes.io/tls`;
      const { stdout: hooks } = await succeeds(site.run(`manifests --hook helm ${flags}`));
      await deploy(`install app ${await chartOf(configurations(site, 2), hooks)}`, 4);
      await deploy(`upgrade app ${await chartOf(configurations(site, 1), hooks)}`, 2);
      await deploy('rollback app 1', 4);
    });

    test('the hooks of --hook helm leave alone the account of a Deployment for the same Secret', async () => {
      const { site, deploy } = await emptySite();
      const flags = `--image ${IMAGE} --host ${site.host} --webhook-name ${site.namespace} --secret-type kubernetes.io/tls`;
      const { stdout: hooks } = await succeeds(site.run(`manifests --hook helm ${flags}`));
      const { stdout: loop } = await succeeds(site.run(`manifests --interval 1s ${flags}`));
      const chart = await chartOf(configurations(site), `${hooks}---\n${loop}`);
      for (const verb of ['install', 'upgrade']) await deploy(`${verb} app ${chart}`, 2);
      await cluster.merge(VALIDATING, site.namespace, configurations(site)[0]);
      await until('the repair', async () => !(await site.bundles()).includes(''));
      await site.works();
    });

    test('the Job of the library chart fails instead of breaking a configuration that the chart does not name', async () => {
      const { site, deploy } = await emptySite();
      const { namespace } = site;
      const chart = await chartOf(configurations(site), include(site));
      await deploy(`install app ${chart} --set certgen.image=${IMAGE}`, 2);
      await cluster.create(webhooks('Validating', `${namespace}-second`, site.service));
      await succeeds(site.run(`patch --validating-name ${namespace}-second`));

      const line = `upgrade app ${chart} --set certgen.image=${IMAGE},certgen.validity=90d --wait --wait-for-jobs`;
      const { code, jobs } = await deployWithHelm(namespace, line);
      expect([code, jobs[0].said]).toEqual([1, expect.stringContaining(`Add --validating-name=${namespace}-second`)]);
      await site.reload('tls.crt', 'tls.key').then(site.works);
    });
  });
});
