// The Certificates that cannot be replaced, and the reason that is given for each.

import { describe, expect, test } from 'vitest';
import { BARE, HOOK, run } from '../support/certificate-streams.ts';
import { annotated, caChain, certificate, issuer } from '../support/certmanager.ts';
import { fails } from '../support/cli.ts';
import { crd } from '../support/objects.ts';

const FROM_SECRET = 'cert-manager.io/inject-ca-from-secret';
const BUNDLED = annotated(
  {
    ...BARE,
    metadata: { name: 'release-webhook' },
    webhooks: [{ ...BARE.webhooks[0], name: 'webhook.cert-manager.io' }],
  },
  'app/release-webhook-ca',
  FROM_SECRET,
);

describe('what is not supported', () => {
  const mounting = (volume: object) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'd' },
    spec: { template: { spec: { volumes: [volume] } } },
  });
  const under = (name: string, spec = {}, own = 'serving') =>
    certificate({ issuerRef: { name }, secretName: own, ...spec }, own);
  test.each<[string, object[], string]>([
    [
      'an ACME issuer',
      [issuer('acme', { acme: {} }), under('acme')],
      'Issuer app/acme has the type acme, not selfSigned',
    ],
    ['an issuer that is elsewhere', [under('absent')], 'Issuer app/absent is not in the manifests'],
    [
      'an external issuer',
      [certificate({ issuerRef: { name: 'a', kind: 'Pca', group: 'aws.example' } })],
      'Pca a of the API group aws.example',
    ],
    [
      'a CA under Vault',
      [issuer('vault', { vault: {} }), ...caChain('root', 'vault'), under('root')],
      'it depends on Certificate app/root. That CA is not supported, because its Issuer app/vault has the type vault',
    ],
    ['issuers in a circle', [...caChain('a', 'b'), ...caChain('b', 'a'), under('a')], 'in a cycle'],
    ['a keystore', [certificate({ keystores: { pkcs12: { create: true } } })], 'a pkcs12 keystore'],
    ['another format', [certificate({ additionalOutputFormats: [{ type: 'DER' }] })], 'additionalOutputFormats'],
    ['a URI', [certificate({ uris: ['spiffe://a/b'] })], 'it has uris'],
    ['no host', [certificate({ dnsNames: undefined, commonName: 'a' })], 'it has no dnsNames or ipAddresses'],
    ["kustomize's variables", [certificate({ dnsNames: ['$(SERVICE_NAME).app.svc'] })], 'is not a valid DNS name'],
    ['another usage', [certificate({ usages: ['code signing'] })], '"code signing"'],
    ['a key that is not made', [certificate({ privateKey: { size: 8192 } })], 'rsa-8192'],
    ['a host that is no list', [certificate({ dnsNames: 'a' })], 'spec.dnsNames is not a list of strings'],
    ['a duration that is a number', [certificate({ duration: 90 })], 'spec.duration is not a duration'],
    [
      'a label that is a number',
      [certificate({ secretTemplate: { labels: { a: 1 } } })],
      'labels is not a map of strings',
    ],
    ['a bad name for the Secret', [certificate({ secretName: 'A B' })], 'is not a Kubernetes name'],
    ['no Secret', [certificate({ secretName: undefined })], 'it has no spec.secretName'],
    ['two for one Secret', [certificate(), certificate({}, 'other')], 'Certificate app/other uses the same Secret'],
    [
      'a mounted CA',
      [...caChain(), under('root'), mounting({ secret: { secretName: 'root' } })],
      'Deployment app/d mounts its Secret',
    ],
    [
      'leaves that trust each other',
      [...caChain(), under('root'), under('root', { usages: ['client auth'] }, 'client')],
      'used for mutual TLS',
    ],
    ['an annotation that names nothing', [certificate(), annotated(BARE, 'app/typo')], 'names "app/typo"'],
    [
      "the cluster's CA",
      [certificate(), annotated(BARE, 'true', 'cert-manager.io/inject-apiserver-ca')],
      "the API server's own CA",
    ],
    ['cert-manager itself', [certificate(), crd('certificates.cert-manager.io')], 'part of cert-manager itself'],
    ['cert-manager without its CRDs', [certificate(), BUNDLED], 'itself. Disable the bundled cert-manager'],
    [
      "an annotation that names a Certificate's Secret",
      [certificate(), annotated(BARE, 'app/tls')],
      "Change the annotation's value to app/serving.",
    ],
    [
      'an annotation for a Secret that names its Certificate',
      [certificate(), annotated(BARE, 'app/serving', FROM_SECRET)],
      "Change the annotation's value to app/tls.",
    ],
    [
      'an annotation for a Secret that no Certificate makes',
      [certificate(), annotated(BARE, 'app/other', FROM_SECRET)],
      'Otherwise, install these manifests with cert-manager',
    ],
    [
      "trust-manager's Bundle",
      [certificate(), { apiVersion: 'trust.cert-manager.io/v1alpha1', kind: 'Bundle', metadata: { name: 'b' } }],
      'Bundle b is not supported',
    ],
    ['the CSI driver', [certificate(), mounting({ csi: { driver: 'csi.cert-manager.io' } })], 'CSI driver'],
  ])('%s', async (_name, objects, reason) => {
    const { stdout } = await fails(run('ensure', [issuer(), ...objects]), 1, reason);
    expect(stdout).toBe('');
  });

  test.each(['ensure', 'status', 'manifests --image i'])(
    '%s names every such Certificate, with what to do',
    async (line) => {
      const input = [
        issuer(),
        certificate(),
        under('absent', {}, 'a'),
        under('self', { uris: ['x'] }, 'b'),
        under('self', { secretName: '_' }, 'c'),
      ];
      const { logs, stdout } = await fails(run(line, input), 1, '3 objects are not supported');
      const named = logs
        .slice(0, -1)
        .map(({ msg }) => /^Certificate app\/(\w) is not supported, because .*\. [A-Z].*\.$/.exec(msg)?.[1]);
      expect([named, stdout]).toEqual([['a', 'b', 'c'], '']);
    },
  );

  test.each([
    ['ensure', [HOOK], 'have no Certificate'],
    ['manifests --image i', [HOOK], 'have no Certificate'],
    ['manifests --image i', [HOOK, BUNDLED], 'Disable the bundled cert-manager'],
    ['create --host a', [], '--secret-name is required'],
    ['patch', [], '--secret-name is required'],
    ...['--host a', '--validating-name v', '--service hook', '--cert-name a', '--label a=b'].map(
      (flag): [string, object[], string] => [`ensure ${flag}`, [], 'applies to a single Secret'],
    ),
  ])('"%s" is a usage error', (line, input, message) =>
    fails(run(line, input.length > 0 ? input : [issuer(), certificate()]), 2, message),
  );
});
