// Every webhook-certgen command that `status` suggests must be accepted by the command-line parser.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkUsage } from '../../../src/cli/usage.ts';
import { status } from '../../../src/commands/status.ts';
import { createLog } from '../../../src/common/log.ts';
import { DAY } from '../../../src/common/time.ts';
import { commandOf, words } from '../../support/cli.ts';
import { runInProcess } from '../../support/in-process.ts';
import { base64, secret, tlsValues, webhooks, withAnnotations } from '../../support/objects.ts';
import { goValues, makeCa, makeServer } from '../../support/openssl.ts';
import { scratchFile } from '../../support/process.ts';
import { resultOrFailure, SEEDED } from '../../support/property.ts';

const HOSTS = ['hook.app.svc', 'release-name-hook.app.svc', 'hook.release-namespace.svc'];
const ca = makeCa();
const pair = makeServer(ca, HOSTS);
const ownValues = goValues(HOSTS);

/** No run connects to a cluster. With -f, a kubeconfig only supplies the default namespace. */
function kubeconfigFor(namespace: string): string {
  const config = {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', namespace } }],
    clusters: [{ name: 'test', cluster: { server: 'https://cluster.invalid' } }],
  };
  return scratchFile('kubeconfig', JSON.stringify(config));
}
const KUBECONFIGS = { app: kubeconfigFor('app'), 'RELEASE-NAMESPACE': kubeconfigFor('RELEASE-NAMESPACE') };

/** Throws the usage error if the command line is rejected. */
function parseAndCheck(args: string[]) {
  const parsed = commandOf(args);
  checkUsage(parsed.command, parsed.options);
  return parsed;
}

/** Runs `status` in this process and returns its JSON findings, or none if the run itself is refused. */
async function findingsOf(flags: string, objects: object[], kubeconfig = KUBECONFIGS.app, daysLater = 0) {
  const file = scratchFile('dump.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  const args = words(`status ${flags} -o json -f ${file} --kubeconfig ${kubeconfig}`);
  const log = createLog({ level: 'error', json: false, dryRun: false, write: () => {}, columns: undefined });
  const now = () => Date.now() + daysLater * DAY;
  const clock = { now, authoritative: false, signal: new AbortController().signal } as never;
  const result = await resultOrFailure(() => status({ ...parseAndCheck(args), log, clock }));
  return result ? JSON.parse(result.output.join('')).findings : [];
}

/** Returns the arguments of each suggested webhook-certgen command. No word in these tests has a space or a quote. */
function suggestedArguments(findings: { commands: string[] }[]): string[][] {
  return findings
    .flatMap(({ commands }) => commands)
    .filter((command) => command.startsWith('webhook-certgen '))
    .map((command) => words(command.replaceAll("'", '')).slice(1));
}

const mostly = <T>(usual: T, ...others: T[]) => fc.constantFrom(usual, usual, usual, ...others);

// The names in capitals are what a chart leaves behind when it is rendered without a release.
const manifestChoices = fc.record({
  namespace: mostly('app', 'RELEASE-NAMESPACE'),
  serviceName: mostly('hook', 'RELEASE-NAME-hook'),
  secretName: mostly('tls', 'RELEASE-NAME-tls'),
  values: fc.constantFrom(
    undefined,
    ownValues,
    { ...ownValues, key: pair.key },
    tlsValues(pair, ca),
    { ...tlsValues(pair, ca), 'tls.crt': 'damaged' },
    { 'ca.crt': ca.cert },
  ),
  annotations: fc.constantFrom({}, { 'cert-manager.io/certificate-name': 'hook' }),
  bundle: fc.constantFrom('', ca.cert, ownValues.ca, ca.cert + ownValues.ca),
  hasWebhook: mostly(true, false),
  hasPod: fc.boolean(),
});

function manifestsOf(choices, withCertificate: boolean): object[] {
  const { namespace, serviceName, secretName, values, annotations, bundle, hasWebhook, hasPod } = choices;
  const metadata = { name: serviceName, namespace };
  const labels = { app: 'hook' };
  const objects: object[] = [{ apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels } }];
  if (values) objects.push(secret(namespace, values, { metadata: { name: secretName, annotations } }));
  if (hasPod) {
    const spec = { volumes: [{ secret: { secretName } }] };
    objects.push({ apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, labels }, spec });
  }
  if (hasWebhook) {
    const target = webhooks('Validating', 'v', metadata);
    Object.assign(target.webhooks[0].clientConfig, { caBundle: base64(bundle) });
    const injection = { 'cert-manager.io/inject-ca-from': `${namespace}/${serviceName}` };
    objects.push(withCertificate ? withAnnotations(target, injection) : target);
  }
  if (withCertificate) {
    const apiVersion = 'cert-manager.io/v1';
    const spec = { secretName, dnsNames: HOSTS, issuerRef: { name: serviceName } };
    objects.push({ apiVersion, kind: 'Issuer', metadata, spec: { selfSigned: {} } });
    objects.push({ apiVersion, kind: 'Certificate', metadata, spec });
  }
  return objects;
}

const TARGET_FLAGS = [
  '--webhook-name v',
  '--validating-name v',
  '--service hook',
  '--crds {"name":"a.example.com","conversion":{"strategy":"None"}}',
  '--crd-api-groups example.com',
];
const OTHER_FLAGS = [
  '--patch-mutating=false',
  '--patch-validating',
  '--admission-registration-version v1',
  '--host *.example.com',
  '--renew-before 400d',
  '--secret-type kubernetes.io/tls',
  '--cert-name a,b',
];
const some = (flags: string[], maxLength: number) => fc.subarray(flags, { maxLength }).map((list) => list.join(' '));

const MODES: [mode: string, flags: fc.Arbitrary<string>, expectedCommands: string[]][] = [
  [
    'a named Secret',
    fc.tuple(some(TARGET_FLAGS, 1), some(OTHER_FLAGS, 3)).map((flags) => `--secret-name tls ${flags.join(' ')}`),
    ['create', 'ensure', 'patch'],
  ],
  ['discovered Secrets', mostly('--all', ...TARGET_FLAGS), ['ensure', 'patch']],
  ['Certificates', fc.constant(''), ['ensure']],
];

test.each(MODES)('the commands suggested for %s are accepted', async (mode, modeFlags, expectedCommands) => {
  const commonFlags = some(['-n app', '--expires-within 400d', '--dry-run', '--context test'], 2);
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(modeFlags, commonFlags, manifestChoices, mostly(0, 400), async (flags, common, choices, days) => {
      const objects = manifestsOf(choices, mode === 'Certificates');
      const findings = await findingsOf(`${flags} ${common}`, objects, KUBECONFIGS[choices.namespace], days);
      for (const args of suggestedArguments(findings)) {
        expect(() => seen.add(parseAndCheck(args).command), args.join(' ')).not.toThrow();
      }
    }),
    { ...SEEDED, numRuns: Math.max(100, SEEDED.numRuns / 3), endOnFailure: true },
  );
  expect([...seen].sort()).toEqual(expectedCommands);
});

test('a suggested create leaves out the target flags', async () => {
  const [args] = suggestedArguments(await findingsOf('--secret-name s --host a --patch-mutating=false', []));
  expect(parseAndCheck(args)).toMatchObject({ command: 'create', options: { secretName: 's', namespace: 'app' } });
});

test('no command is suggested if its hosts would be a guess', async () => {
  const [finding] = await findingsOf('--secret-name s', []);
  expect(finding).toMatchObject({ code: 'secret-missing', commands: [] });
});

test('an invalid namespace from the kubeconfig is not passed on', async () => {
  const [args] = suggestedArguments(await findingsOf('--secret-name s --host a', [], KUBECONFIGS['RELEASE-NAMESPACE']));
  expect(parseAndCheck(args).options.namespace).toBeUndefined();
});

test('a missing Secret is not created with a renewal window longer than its lifetime', async () => {
  const [args] = suggestedArguments(await findingsOf('--secret-name s --host a --renew-before 100y', []));
  expect(parseAndCheck(args).options.renewBefore).toBeUndefined();
});

test.each([
  ['namespace', 'RELEASE-NAMESPACE'],
  ['serviceName', 'RELEASE-NAME-hook'],
  ['secretName', 'RELEASE-NAME-tls'],
])('an invalid %s is named in place of a command', async (field, name) => {
  const valid = { namespace: 'app', serviceName: 'hook', secretName: 'tls' };
  const objects = manifestsOf({ ...valid, values: ownValues, bundle: '', hasWebhook: true, [field]: name }, false);
  const finding = (await findingsOf('--all', objects)).find(({ code }) => code === 'bundle-missing');
  expect(finding.commands).toEqual([]);
  expect(finding.message).toContain(`"${name}" is not a valid Kubernetes name.`);
});

test('the command for a Secret that serves two Services selects both', async () => {
  const objects = [secret('app', goValues(['a.app.svc', 'b.app.svc']))];
  const labels = { app: 'hook' };
  const spec = { volumes: [{ secret: { secretName: 'tls' } }] };
  objects.push({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'pod', namespace: 'app', labels }, spec });
  for (const name of ['a', 'b', 'metrics'])
    objects.push({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, namespace: 'app' },
      spec: { selector: labels, ports: [{ port: 443 }] },
    });
  const target = webhooks('Validating', 'v', { name: 'a', namespace: 'app' });
  target.webhooks[0].clientConfig.caBundle = objects[0].data.ca;
  const [args] = suggestedArguments(await findingsOf('--all --expires-within 200y', [...objects, target]));
  expect(commandOf(args).options.service).toEqual(['a', 'b']);
});

test('the command that creates a Secret in the manifests has --live if a cluster is configured', async () => {
  const target = webhooks('Validating', 'v', { name: 'hook', namespace: 'app' });
  const [args] = suggestedArguments(await findingsOf('--secret-name tls --validating-name v', [target]));
  expect(args).toEqual(expect.arrayContaining(['ensure', '--live']));
});

test('the metrics show a CA beside a leaf that expires sooner, unless the webhook is never called', async () => {
  const leaf = makeServer(ca, HOSTS, undefined, 1);
  const target = webhooks('Validating', 'v', { name: 'hook', namespace: 'app' });
  target.webhooks[0].clientConfig.caBundle = base64(ca.cert);
  const seriesCount = async () => {
    const input = JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: [secret('app', tlsValues(leaf, ca)), target],
    });
    const { stdout } = await runInProcess(words('status --all -f - -o prometheus'), { input });
    return stdout.split('\nwebhook_certgen_entry_certificate_expiry').length - 1;
  };
  expect(await seriesCount()).toBe(2);
  target.webhooks[0].rules = [];
  expect(await seriesCount()).toBe(0);
});
