import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { cli, succeeds, words } from '../support/cli.ts';
import { app, cluster, withCluster } from '../support/e2e.ts';
import { documentsOf, webhooks } from '../support/objects.ts';
import { verifies } from '../support/openssl.ts';
import { scratchFile } from '../support/process.ts';

withCluster('-f into kubectl apply', () => {
  test.each(['yaml', 'json'])(
    'installs, then renews from the live Secret as kubectl get -o %s prints it',
    async (format) => {
      const site = await app();
      const chart = scratchFile(
        'chart.yaml',
        (['Validating', 'Mutating'] as const)
          .map((flavour) => stringify(webhooks(flavour, site.namespace, site.service)))
          .join('---\n'),
      );
      const release = async (flags: string, input = '') => {
        await cluster.kubectl(['apply', '-f', '-'], {
          input: (
            await succeeds(cli(words(`ensure -n ${site.namespace} --secret-name tls -f ${chart} ${flags}`), { input }))
          ).stdout,
        });
        return site.values();
      };
      const live = (name: string) => cluster.kubectl(words(`get secret ${name} -n ${site.namespace} -o ${format}`));

      const first = await release('');
      await site.reload();
      await site.works();
      expect(await release('-f -', await live('tls'))).toEqual(first);
      const staged = await release('-f - --validity 90d', await live('tls'));
      expect(staged.cert).toBe(first.cert);
      // With no name, kubectl prints a List.
      const renewed = await release('-f - --validity 90d', await live(''));
      expect(renewed).toEqual({ ca: staged.ca, cert: staged['next.crt'], key: staged['next.key'] });
      expect(verifies(renewed.ca, first.cert)).toBe(true);
      await site.reload();
      await site.works();
    },
  );

  const APPLIES = ['apply', 'apply --server-side --force-conflicts'];
  test.each(APPLIES)('a pair that was staged on the cluster is promoted once, by kubectl %s', async (apply) => {
    const site = await app();
    await site.install();
    await succeeds(site.create('--renew'));
    const staged = await site.values();
    const release = async () => {
      const input = await cluster.kubectl(
        words(`get secret/tls validatingwebhookconfiguration/${site.namespace} -n ${site.namespace} -o yaml`),
      );
      const { stdout, said } = await succeeds(
        cli(words(`ensure -n ${site.namespace} --secret-name tls -f -`), { input }),
      );
      await cluster.kubectl(words(`${apply} -f -`), { input: stdout });
      return said;
    };

    expect(await release()).toContain('Promoted');
    const promoted = {
      ca: staged.ca,
      cert: staged['next.crt'],
      key: staged['next.key'],
      'next.crt': '',
      'next.key': '',
    };
    expect(await site.values()).toEqual(promoted);
    expect(await release()).not.toMatch(/Promoted|Discarded/);
    expect(await site.values()).toEqual(promoted);

    await succeeds(site.ensure('--renew --settle 0s'));
    expect(Object.keys(await site.values())).toEqual(['ca', 'cert', 'key']);
  });

  test("without --namespace it takes the context's, as kubectl apply will", async () => {
    const env = { KUBECONFIG: cluster.kubeconfig({ server: 'https://127.0.0.1:1' }, {}, { namespace: 'mine' }) };
    const { stdout } = await succeeds(
      cli(words('create --secret-name tls --host a -f -'), { env, input: '# nothing\n' }),
    );
    expect(documentsOf(stdout)[0].metadata.namespace).toBe('mine');
  });
});
