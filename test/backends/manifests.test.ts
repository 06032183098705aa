// -f, with the real kubectl as the judge of what a stream means.
import { truncateSync, writeFileSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { withValue } from '../../src/common/json.ts';
import { cli, fails, startCli, succeeds, words } from '../support/cli.ts';
import { exampleChart } from '../support/helm.ts';
import { apiService, bundlesOf, crd, decoded, documentsOf, secret, webhooks } from '../support/objects.ts';
import { goValues, pemBlocks } from '../support/openssl.ts';
import { output, scratch, scratchFile } from '../support/process.ts';
import { expectOnlyBundlesChange, offline, readByKubectl, secretIn } from '../support/streams.ts';
import { findTool, lacking } from '../support/tools.ts';

const service = { name: 'hook', namespace: 'app' };
const HOOK = webhooks('Validating', 'v', service, 2);
const yaml = (...objects: object[]) =>
  objects.map((object) => stringify(object, { aliasDuplicateObjects: false })).join('---\n');
const SERVICE = 'service: {name: hook, namespace: app}';
const hookWith = (rest: string) =>
  `apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata:\n  name: m\n${rest}\n`;
const secretWith = (rest: string) =>
  `apiVersion: v1\nkind: Secret\nmetadata:\n  name: tls\n${rest}\n---\n${yaml(HOOK)}`;
const ODD = `# 1: heading
apiVersion: example.com/v1 # 2: beside
kind: Odd
metadata: {name: odd}
spec:
  mode: &mode 0440
  again: *mode
  words: [no, "on", y, ~, 1e3, 1:30, 2001-01-01, 0o7, 12345678901234567890]
  kept: |+
    text

`;
const PLAIN = `${ODD}---\n${yaml(HOOK, crd('as.example.com', service), crd('bs.example.com'), apiService('v1.example.org', service))}`;
/** With no alias, which would have a List parsed whole. */
const UNUSED = 'apiVersion: example.com/v1\nkind: Odd\nmetadata: {name: odd}\n';
const CONVERTED = crd('as.example.com', service);
const typedList = ({ apiVersion, kind, ...item }) => ({ apiVersion, kind: `${kind}List`, items: [item] });
const asList = (...documents: string[]) =>
  `apiVersion: v1\nkind: List\nitems:\n${documents.map((text) => `- ${text.replace(/\n(?=.)/g, '\n  ')}`).join('')}`;
/** Not YAML, but kubectl reads them. With the line of the fault, and what the error says to do. */
const LENIENT: [string, string, number, string][] = [
  ['a lone dash between brackets', 'x: [kubectl, apply, -f, -]\n', 1, 'put quotes around a lone "-"'],
  ["flow items at their key's indent", 'x: [\na,\nb\n]\n', 2, 'indent the lines within it'],
  ['quoted text that goes on at column 0', 'x: "a\nkind: Secret\n- b"\n', 1, 'indent its further lines'],
];
const comments = (text: string) => text.match(/# \d+.*/g)?.map((comment) => comment.trim());

describe.skipIf(lacking('kubectl'))('only the Secret and the bundles change', () => {
  test('and all other lines stay as they were', async () => {
    const kept = (await expectOnlyBundlesChange(PLAIN))
      .replace(/apiVersion: v1\nkind: Secret\n.*?---\n/s, '')
      .replace(/^ +caBundle: .*\n/gm, '');
    expect(kept).toBe(PLAIN.replace('  insecureSkipTLSVerify: true\n', ''));
  });

  test.each<[string, string | Buffer]>([
    ['a byte order mark', `\ufeff${PLAIN}`],
    ['UTF-16', Buffer.from(`\ufeff${PLAIN}`, 'utf16le')],
    ['CR alone', stringify(HOOK).replaceAll('\n', '\r')],
    ['no last line break', PLAIN.trimEnd()],
    ['empty documents', `---\n---\n# nothing\n--- # here\n${PLAIN}...\n---\n\n---`],
    ['JSON', JSON.stringify(HOOK)],
    [
      'JSON with tabs and escapes',
      JSON.stringify({ ...HOOK, note: 'X' }, null, '\t').replace('"X"', '"\\ud83d\\ude00 \\/ \\\\/ \\u003c"'),
    ],
    [
      'JSON objects one after another',
      [HOOK, apiService('v1.example.org', service)].map((object) => JSON.stringify(object, null, 4)).join('\n'),
    ],
    [
      'a List in JSON',
      JSON.stringify(
        { apiVersion: 'v1', kind: 'List', items: [...documentsOf(PLAIN).slice(1), secret('app', { other: 'x' })] },
        null,
        2,
      ),
    ],
    ['a List', asList(...PLAIN.split('---\n'))],
    ['a comment right after the dashes', `${yaml(HOOK)}---# Source: odd.yaml\n${ODD}`],
    ['a no-break space after the dashes', `${yaml(HOOK)}---\u00a0\n${ODD}`],
    ['files with byte order marks, joined', `${ODD}---\n\ufeff${yaml(HOOK)}---\n\ufeff---\n${yaml(CONVERTED)}`],
    ['a typed List, whose items have no kind', yaml(typedList(HOOK), typedList(CONVERTED))],
    ['a typed List in JSON', JSON.stringify(typedList(CONVERTED), null, 4)],
    ['items in a kind that is not called a List', yaml({ apiVersion: 'v1', kind: 'Bundle', items: [HOOK] })],
    ['a kind with an escape in it', yaml(HOOK).replace(HOOK.kind, `"\\x56${HOOK.kind.slice(1)}"`)],
    ['a kind that is merged in', yaml(HOOK).replace(`kind: ${HOOK.kind}`, `kind: Odd\n<<: {kind: ${HOOK.kind}}`)],
    ['a Secret of the same name elsewhere', yaml(secret('other', { a: 'b' }), HOOK)],
  ])('with %s', async (_name, input) => void (await expectOnlyBundlesChange(input)));

  test.each(LENIENT)('with %s in what the run has no use for', async (_name, form) => {
    const unused = [
      ODD + form,
      yaml(secret('other', {})) + form,
      yaml(crd('bs.example.com')) + form,
      `${asList(UNUSED)}  ${form}${asList(yaml(HOOK)).replace(/.*?items:\n/s, '')}`,
    ];
    const printed = await expectOnlyBundlesChange(unused.join('---\n'));
    expect(printed.split(form)).toHaveLength(unused.length + 1);
  });

  test('with such a form in the schemas of a target', async () => {
    await expectOnlyBundlesChange(yaml(CONVERTED).replace('type: object', 'enum: [+, -]'));
  });

  test('with CRLF, which the new lines have too', async () => {
    expect(await expectOnlyBundlesChange(PLAIN.replaceAll('\n', '\r\n'))).not.toMatch(/[^\r]\n/);
  });

  test.each([
    [
      'a blank with a comment',
      hookWith(`webhooks:\n- clientConfig:\n    caBundle: # 1\n    ${SERVICE} # 2\n    # 3\n  name: a`),
    ],
    ['a quoted blank', hookWith(`webhooks:\n- clientConfig:\n    caBundle:   ""   # 1\n    ${SERVICE}`)],
    [
      'a block scalar',
      hookWith(`webhooks:\n- clientConfig:\n    caBundle: >- # 1\n      Cg==\n\n    # 2\n    ${SERVICE}`),
    ],
    [
      'a value on the next line',
      hookWith(`webhooks:\n- clientConfig:\n    caBundle: # 1\n      # 2\n      !!str Cg== # 3\n    ${SERVICE}`),
    ],
    [
      'a kept block scalar last',
      hookWith(
        `webhooks:\n- clientConfig:\n    service:\n      name: hook\n      namespace: app\n      path: |+\n        /x\n\n# 1`,
      ),
    ],
    [
      'flow style',
      hookWith(`webhooks: [{name: a, clientConfig: {${SERVICE}, }}, # 1\n  {clientConfig: {caBundle: , ${SERVICE}}}]`),
    ],
    ['a repeated key', hookWith(`webhooks:\n- clientConfig:\n    caBundle: Cg==\n    ${SERVICE}\n    caBundle: ""`)],
    ['a shared client', hookWith(`webhooks:\n- clientConfig: &c # 1\n    ${SERVICE}\n- clientConfig: *c # 2`)],
    [
      'a shared bundle',
      hookWith(
        `webhooks:\n- clientConfig: {caBundle: &ca "", ${SERVICE}}\n- clientConfig: {caBundle: *ca, ${SERVICE}}`,
      ),
    ],
    [
      'a merged webhook',
      hookWith(`webhooks:\n- &w\n  name: a\n  clientConfig:\n    ${SERVICE}\n- <<: *w # 1\n  name: b`),
    ],
    [
      'an anchor that something else uses',
      hookWith(`webhooks:\n- clientConfig: &c\n    ${SERVICE}\n    odd: [0440, no, "on", 1:30]\nother: *c # 1`),
    ],
    [
      'an anchor from somewhere else',
      hookWith(
        `x: &c {${SERVICE}, caBundle: ""}\nwebhooks:\n- clientConfig: *c\n- clientConfig:\n    caBundle: x\n    <<: *c`,
      ),
    ],
    ['a CRD whose schemas have anchors', `${stringify(crd('as.example.com', service))}# 1\n`],
    [
      'an APIService in flow style',
      `apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1.a}\nspec: {insecureSkipTLSVerify: yes, # 1\n  ${SERVICE}}\n`,
    ],
    ['a Secret with no data', secretWith('# 1\ntype: Opaque')],
    ['a Secret with null data', secretWith('  annotations: # 1\ndata: # 2')],
    ['a Secret with empty data', secretWith('  annotations: {}\ndata: {} # 1')],
    [
      'a Secret with blanks',
      secretWith('type: kubernetes.io/tls\ndata:\n  tls.crt: "" # 1\n  tls.key:\n  other: eA=='),
    ],
    ['a Secret with blanks in stringData', secretWith('stringData: # 1\n  cert: "" # 2\n  key: ""')],
  ])('comments and all, with %s', async (_name, input) => {
    expect(comments(await expectOnlyBundlesChange(input))).toEqual(comments(input));
  });

  test.skipIf(lacking('helm', 'kustomize'))('in the output of helm template and kustomize build', async () => {
    const env = { HOME: scratch() };
    const rendered = (
      await output(findTool('helm') as string, ['template', await exampleChart(), '-n', 'app'], { env })
    ).replaceAll('name: webhook,', 'name: hook,');
    const folder = scratch();
    writeFileSync(join(folder, 'all.yaml'), await expectOnlyBundlesChange(rendered).then(() => rendered));
    writeFileSync(join(folder, 'kustomization.yaml'), 'resources: [all.yaml]\n');
    await expectOnlyBundlesChange(await output(findTool('kustomize') as string, ['build', folder], { env }));
  });

  test("a label for the Secret does not reach what shares the Secret's labels", async () => {
    const input = `apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: tls, labels: &l {a: "on"}}}\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: *l}}\n---\n${yaml(HOOK)}`;
    const printed = await expectOnlyBundlesChange(input, '--label no=0440');
    expect(secretIn(await readByKubectl(printed)).metadata.labels).toEqual({ a: 'on', no: '0440' });
  });
});

describe('a Secret in the input', () => {
  const values = goValues(['hook.app.svc']);
  const objects = async (line: string, input: string) => documentsOf((await succeeds(offline(line, input))).stdout);

  test.each([
    ['data', secret('app', values)],
    ['stringData', secret('app', { ca: 'overridden' }, { stringData: values })],
  ])('is honoured in %s', async (_name, live) => {
    const { stdout, warnings } = await succeeds(offline('patch', yaml(live, HOOK)));
    expect(stdout.startsWith(yaml(live))).toBe(true);
    expect([bundlesOf(documentsOf(stdout)[1]), warnings]).toEqual([[values.ca, values.ca], []]);
  });

  test('is staged by one run and promoted by the next', async () => {
    const first = await succeeds(
      offline('ensure --validity 90d', yaml(secret('app', {}, { stringData: values }), HOOK)),
      'apply this output, then run again',
    );
    const [staged, hook] = documentsOf(first.stdout);
    expect(staged.stringData).toEqual({ cert: values.cert, key: values.key });
    expect(pemBlocks(bundlesOf(hook)[0])).toHaveLength(2);
    const [live] = await objects('ensure --validity 90d', first.stdout);
    const { ca, 'next.crt': cert, 'next.key': key } = decoded(staged);
    expect([decoded(live), live.stringData]).toEqual([{ ca, cert, key }, {}]);
  });

  test.each([
    ['after', (chart: string, live: string) => [chart, live]],
    ['before', (chart: string, live: string) => [live, chart]],
  ])("from a second file %s the chart's blank one is never blanked by it", async (_name, order) => {
    const files = order(
      yaml(secret('app', { ca: '', cert: '', key: '' }), HOOK),
      yaml(secret('app', values, { metadata: { resourceVersion: '5' } })),
    );
    const { stdout } = await succeeds(
      cli([...words('ensure -n app --secret-name tls'), ...files.flatMap((text) => ['-f', scratchFile('f', text)])]),
    );
    const secrets = documentsOf(stdout).filter(({ kind }) => kind === 'Secret');
    expect(secrets.map(decoded)).toEqual([values, values]);
    expect(stdout).not.toContain('resourceVersion');
  });

  test('that is absent is made, with a warning, after its Namespace and before the webhooks', async () => {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'app' } };
    const { stdout } = await succeeds(offline('ensure', yaml(namespace, HOOK)), 'made a new CA');
    expect(documentsOf(stdout).map(({ kind }) => kind)).toEqual(['Namespace', 'Secret', HOOK.kind]);
    expect((await objects('create --host a', yaml(HOOK, namespace))).map(({ kind }) => kind)).toEqual([
      HOOK.kind,
      'Namespace',
      'Secret',
    ]);
  });

  test.skipIf(lacking('kubectl')).each<[string, (items: object[]) => string]>([
    ['YAML', (items) => asList(...items.map((item) => yaml(item)))],
    ['indented YAML with CRLF', (items) => yaml({ apiVersion: 'v1', kind: 'List', items }).replaceAll('\n', '\r\n')],
    ['JSON', (items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, null, 2)],
  ])('that is absent goes between its Namespace and the webhook of one List in %s', async (_form, listOf) => {
    const input = listOf([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'app' } }, HOOK]);
    const { stdout } = await succeeds(offline('ensure', input));
    expect((await readByKubectl(stdout)).map(({ kind }) => kind)).toEqual(['Namespace', 'Secret', HOOK.kind]);
    expect((await succeeds(offline('ensure', stdout))).stdout).toBe(stdout);
  });
});

test.each(LENIENT)('%s in a target is refused, with its line', async (_name, form, line, remedy) => {
  // The line is that of the file, though the schemas and the first item are not parsed.
  const before = asList(UNUSED, yaml(CONVERTED));
  const { said } = await fails(offline('ensure', `${before}  ${form}`), 1, remedy);
  expect(said).toMatch(new RegExp(`^stdin:${before.split('\n').length - 1 + line}:`));
});

test('a target in another version gets a warning, and a namesake in another group none', async () => {
  const old = (object: { apiVersion: string }) => ({ ...object, apiVersion: `${object.apiVersion}beta1` });
  const others = yaml(old(webhooks('Mutating', 'm', service)), old(crd('bs.example.com')), {
    ...CONVERTED,
    apiVersion: 'example.com/v1',
  });
  const { stdout, warnings } = await succeeds(offline('ensure', `${others}---\n${yaml(HOOK)}`));
  expect(stdout).toContain(others);
  expect(warnings.filter((warning) => warning.includes('apiVersion'))).toEqual([
    expect.stringMatching(/^stdin:1: MutatingWebhookConfiguration m .* admissionregistration.k8s.io\/v1beta1,/),
    expect.stringMatching(/bs.example.com .* apiextensions.k8s.io\/v1beta1,/),
  ]);
  await fails(offline('ensure --mutating-name m', others), 1, 'v1beta1');
});

test('a CRD with no conversion webhook is found by name and by group', async () => {
  const input = yaml(HOOK, crd('bs.example.com'));
  for (const flag of ['--crds bs.example.com', '--crd-api-groups example.com'])
    await succeeds(offline(`ensure --validating-name v ${flag}`, input), 'bs.example.com has no conversion webhook');
});

test.each([
  ['two Services', [HOOK, webhooks('Mutating', 'm', { ...service, name: 'other' })], 'more than one Service'],
  ['a Service elsewhere', [webhooks('Mutating', 'm', { ...service, namespace: 'b' })], 'they call hook.b.svc'],
  ['nothing', [crd('bs.example.com')], 'they call none at all'],
])('with no target flags, manifests that call %s are refused', async (_name, objects, message) => {
  expect((await fails(offline('ensure', yaml(...objects)), 2, message)).stdout).toBe('');
});

test("a vendor's sample CA in a file is replaced, not kept", async () => {
  const sample = withValue(HOOK, ['webhooks', 0, 'clientConfig', 'caBundle'], btoa(goValues(['a']).ca));
  const [made, hook] = documentsOf((await succeeds(offline('ensure', yaml(sample)))).stdout);
  expect(bundlesOf(hook)).toEqual([decoded(made).ca, decoded(made).ca]);
});

describe('a Secret that SOPS encrypted', () => {
  const value = 'ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]';
  const sops = { mac: value, version: '3.9.0' };
  const annotations = { 'webhook-certgen/layout': '{"version":1,"ca":["ca"],"cert":["cert"],"key":["key"]}' };

  test.each([
    ['data', { data: { key: value }, sops }],
    ['stringData', { stringData: { key: value }, sops }],
    ['stringData, with our annotation', { metadata: { annotations }, stringData: { key: value }, sops }],
    ['stringData, with its sops field lost', { stringData: { key: value } }],
  ])('in %s is refused', async (_name, fields) => {
    const run = offline('ensure', yaml(secret('app', {}, fields), HOOK));
    expect((await fails(run, 1, /stdin:1: Secret app\/tls is encrypted by SOPS.*--decrypt/)).stdout).toBe('');
  });

  test('passes through if it is another', async () => {
    const other = yaml(secret('app', {}, { metadata: { name: 'other' }, data: { key: value }, sops }));
    expect((await succeeds(offline('ensure', `${other}---\n${yaml(HOOK)}`))).stdout).toContain(other);
  });
});

test('status and --dry-run work on manifests, and print none', async () => {
  const { stdout } = await succeeds(offline('ensure', PLAIN));
  expect(JSON.parse((await succeeds(offline('status -o json', stdout))).stdout).targets).toHaveLength(3);
  expect((await offline('status', PLAIN)).code).toBe(3);
  await succeeds(offline('status', yaml(secret('app', goValues(['a'])))));
  expect((await succeeds(offline('ensure --dry-run', PLAIN), 'Would create')).stdout).toBe('');
});

const nested = (depth: number) => `${yaml(HOOK)}deep: ${'['.repeat(depth)}${']'.repeat(depth)}\n`;
const aliases = (levels: number, body: (alias: string) => string) =>
  `a0: &a0 [x]\n${Array.from({ length: levels }, (_, level) => `a${level + 1}: &a${level + 1} ${body(`*a${level}`)}\n`).join('')}`;

test.each([
  [
    'a syntax error',
    'ensure',
    `${yaml(HOOK).split('\n', 2).join('\n')}\n---\na: 1\nb: [1, 2\nc: 3\n`,
    1,
    /^stdin:6:1: YAML syntax error/,
  ],
  ['a tab', 'ensure', 'a:\n\tb: 1\n', 1, /^stdin:2:1: .*Tabs/],
  ['a syntax error beside a key', 'ensure', `key: "${btoa('-----BEGIN')}" ${btoa('-----BEGIN')}\n`, 1, /^stdin:1:\d+/],
  ['a Markdown fence', 'ensure', `\`\`\`yaml\n${yaml(HOOK)}\`\`\`\n`, 1, 'Remove the Markdown fence'],
  ['text before a target', 'ensure', `Pulled chart\n${yaml(HOOK)}`, 1, /^stdin:1:1: YAML syntax error/],
  ['a no-break space', 'ensure', yaml(HOOK).replace(': ', ':\u00a0'), 1, 'no-break spaces'],
  ['a comment in JSON', 'ensure', `// mine\n${JSON.stringify(HOOK, null, 2)}`, 1, 'not with "//"'],
  ['a template', 'ensure', 'name: {{ .Values.name }}\n', 1, 'not been rendered'],
  ['text', 'ensure', `Pulled chart\n---\n${yaml(HOOK)}`, 1, 'stdin:1:1: this is not a Kubernetes object'],
  ['nothing', 'create --host a', '', 1, 'Nothing came on stdin'],
  ['runaway nesting', 'ensure', nested(10_000), 1, 'more than 200 levels'],
  ['nesting just over the limit', 'ensure', nested(201), 1, 'more than 200 levels'],
  ['runaway aliases', 'ensure', aliases(50, (alias) => `[${alias}, ${alias}]`), 1, 'aliases make the document'],
  [
    'nesting by aliases',
    'ensure',
    aliases(3, (alias) => `${'['.repeat(100)}${alias}${']'.repeat(100)}`),
    1,
    'aliases nest',
  ],
  ['a runaway of documents', 'ensure', '---\n'.repeat(100_001), 1, 'more than 100000 documents'],
  ['a runaway of values', 'ensure', `[${'1,'.repeat(400_000)}]`, 1, /more than \d+ tokens/],
  ['a runaway of items', 'ensure', `${asList()}${'- kind: A\n'.repeat(50_001)}---\n`.repeat(2), 1, '100000 objects'],
  ['a line that hides in a comment', 'ensure', `# a\u2028${yaml(HOOK)}`, 1, 'Unicode line separator'],
  ['an alias of itself', 'ensure', 'a: &a [*a]\n', 1, 'no anchor before it'],
  ['data that is not base64', 'ensure', secretWith('data: {cert: not base64}'), 1, 'is not base64'],
  ['a target twice', 'ensure', yaml(HOOK, HOOK), 1, /more than once: at stdin:1 and stdin:\d+/],
  [
    'a missing target',
    'ensure --validating-name v,w --timeout 1h',
    yaml(HOOK),
    1,
    'ValidatingWebhookConfiguration w is not in the manifests',
  ],
  ['a missing Secret', 'patch --timeout 1h', yaml(HOOK), 1, 'Secret app/tls is not in the manifests'],
  [
    'two Services',
    'ensure',
    yaml(HOOK, crd('as.b.c', { ...service, name: 'other' })),
    2,
    'hook.app.svc, other.app.svc',
  ],
  [
    'another namespace',
    'ensure',
    yaml(crd('as.b.c', { ...service, namespace: 'other' })),
    2,
    'they call hook.other.svc',
  ],
])('%s is refused, and nothing is printed', async (_name, line, input, code, message) => {
  const { stdout, logs } = await offline(line, input).then((result) =>
    fails(Promise.resolve({ ...result, said: result.logs.at(-1)?.msg ?? '' }), code, message),
  );
  expect([stdout, logs.at(-1)?.level]).toEqual(['', 'error']);
});

test('nesting below the limit is read', () => succeeds(offline('ensure', nested(190))));

test('in a small heap, a long List is changed and what would not fit is refused', async () => {
  const env = { NODE_OPTIONS: '--max-old-space-size=64' };
  const run = (input: string) => cli(words('ensure -n app --secret-name tls -f -'), { input, env });
  const bulk = `[${'1,'.repeat(200_000)}]`;
  const list = asList(`${UNUSED}x: ${bulk}\n`, yaml(CONVERTED).replace('type: object', `enum: ${bulk}`));
  expect((await succeeds(run(list))).stdout).toContain('caBundle');
  await fails(run(`${yaml(HOOK)}x: ${bulk}\n`), 1, /too large to read.*more memory/);
  const many = Array.from({ length: 30 }, (_, index) => hookWith(`x${index}: [${'1,'.repeat(10_000)}]`));
  await fails(run(many.join('---\n')), 1, 'The objects that this run has to read have more than');
});

test('beside another file, an empty stdin is refused and an empty file is not', async () => {
  const beside = (text: string) => `ensure -f ${scratchFile('f', text)}`;
  await fails(offline(beside(yaml(HOOK)), ''), 1, 'Nothing came on stdin');
  await succeeds(offline(beside(''), yaml(HOOK)));
});

test('a named pipe is read, and given up at the deadline if nobody opens it or writes to it', async () => {
  const pipe = join(scratch(), 'pipe');
  await output('mkfifo', [pipe]);
  const run = (flags = '') => cli(words(`ensure -n app --secret-name tls -f ${pipe} ${flags}`));
  const [{ stdout }] = await Promise.all([succeeds(run()), writeFile(pipe, yaml(HOOK))]);
  expect(stdout).toContain('caBundle');
  await fails(run('--timeout 1s'), 1, 'Gave up after 1s');
  const silent = await open(pipe, 'r+');
  await fails(run('--timeout 1s'), 1, 'Gave up after 1s').finally(() => silent.close());
});

test('a file over 64 MiB, a folder and a missing file are refused by name', async () => {
  const large = scratchFile('large.yaml', '');
  truncateSync(large, 64 * 1024 * 1024 + 1);
  for (const [file, message] of [
    [large, 'over 64 MiB'],
    [scratch(), 'it is a folder'],
    ['absent.yaml', 'no such file'],
  ]) {
    expect((await fails(cli(words(`ensure -n app --secret-name tls --filename ${file}`)), 1, message)).said).toContain(
      file,
    );
  }
});

test('stdin that never ends is given up at the deadline, and a closed stdout is no crash', async () => {
  await fails(cli(words('ensure -n app --secret-name tls -f - --timeout 1s'), { input: null }), 1, 'Gave up after 1s');
  const { child, result } = startCli(words('ensure -n app --secret-name tls -f -'), { input: PLAIN });
  child.stdout?.destroy();
  await fails(result, 1, 'The output was cut short');
});
