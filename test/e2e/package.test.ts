import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { words } from '../support/cli.ts';
import { exampleChart, startHelm } from '../support/helm.ts';
import { blocksUnder, withoutDates } from '../support/manual.ts';
import { bundlesOf, decoded, documentsOf } from '../support/objects.ts';
import { verifies } from '../support/openssl.ts';
import { launch, output, scratch } from '../support/process.ts';
import { findTool, lacking, ROOT } from '../support/tools.ts';

// The user's own npm settings, such as a mirror, but nothing that "npm test" added for this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|userconfig|cache)$)/.test(name)),
);
const run = (cwd: string, line: string) => output(words(line)[0], words(line).slice(1), { cwd, env });
const clone = scratch();

// A copy, so that building it leaves this checkout's dist/ alone while other tests run it.
beforeAll(async () => {
  const files = (await run(ROOT, 'git ls-files --cached --others --exclude-standard')).trim().split('\n');
  for (const file of files.filter((name) => existsSync(join(ROOT, name)))) cpSync(join(ROOT, file), join(clone, file));
  for (const line of ['init -q', 'add -A', '-c user.name=test -c user.email=test@example.com commit -qm test'])
    await run(clone, `git ${line}`);
});

function expectMainJobDone(printed: string): void {
  const objects = documentsOf(printed);
  const [bundle] = bundlesOf(objects.find(({ webhooks }) => webhooks));
  expect(verifies(bundle, decoded(objects.find(({ kind }) => kind === 'Secret')).cert, 'webhook.example.svc')).toBe(
    true,
  );
}

async function expectPluginAndChart(project: string, installed: string): Promise<void> {
  const { stdout: input } = await startHelm(['template', await exampleChart({}, installed), '-n', 'app']).exit;
  expect(documentsOf(input).map(({ kind }) => kind)).toContain('Job');

  const PATH = [join(project, 'node_modules/.bin'), process.env.PATH].join(delimiter);
  const args = words('webhook-certgen status -A -f -');
  const { code, stdout } = await launch(findTool('kubectl') as string, args, { env: { PATH }, input }).exit;
  // The Job has not run, so there is no bundle yet.
  expect({ code, stdout }).toEqual({ code: 3, stdout: expect.stringContaining('caBundle') });
}

test("the README's first command runs on a fresh clone, and prints what the README shows", async () => {
  const [command, shown] = blocksUnder('README.md', 'webhook-certgen');
  const options = { cwd: clone, env: { ...env, KUBECONFIG: 'none' } };
  const printed = await output('bash', ['-ec', `exec 2>&1; ${command}`], options);
  const demo = printed.slice(printed.search(/^\n> webhook-certgen@\S+ demo$/m));
  expect(withoutDates(demo.slice(demo.indexOf('$ ')))).toBe(withoutDates(shown));
  expect(demo.match(/\n/g)?.length).toBeLessThanOrEqual(24);
  expect(demo).not.toMatch(/warning/i);
});

test.each(['a tarball', 'a git URL'])(
  'installed from %s, it does the main job and carries its licences',
  { timeout: 600_000 },
  async (from) => {
    let source = `git+file://${clone}`;
    if (from === 'a tarball') {
      if (!existsSync(join(clone, 'node_modules'))) await run(clone, 'npm ci');
      source = join(clone, (await run(clone, 'npm pack --silent')).trim());
    }
    const project = scratch();
    await run(project, `npm install --prefix . ${source}`);
    const installed = join(project, 'node_modules/webhook-certgen');
    expect(readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'))).toEqual([
      'webhook-certgen',
    ]);
    const example = join(installed, 'manifests/validating-webhook.yaml');
    expectMainJobDone(
      await run(project, `node_modules/.bin/webhook-certgen ensure -n example --secret-name tls -f ${example}`),
    );

    // A run leaves nothing in its install folder.
    const files = readdirSync(join(installed, 'dist'));
    const bundle = files.filter((file) => file.endsWith('.cjs')).flatMap((file) => [file, `${file}.map`]);
    expect(files.sort()).toEqual(['THIRD-PARTY-LICENSES.txt', 'webhook-certgen.cdx.json', ...bundle].sort());
    if (from === 'a tarball' && !lacking('kubectl', 'helm')) await expectPluginAndChart(project, installed);

    const licences = readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
    const { components } = JSON.parse(readFileSync(join(installed, 'dist/webhook-certgen.cdx.json'), 'utf8'));
    for (const library of ['node-forge', '@kubernetes/client-node', 'commander', 'yaml']) {
      expect(licences).toContain(readFileSync(join(ROOT, 'node_modules', library, 'LICENSE'), 'utf8').trim());
      const { version } = JSON.parse(readFileSync(join(ROOT, 'node_modules', library, 'package.json'), 'utf8'));
      expect(components.map(({ purl }) => decodeURIComponent(purl))).toContain(`pkg:npm/${library}@${version}`);
    }
    expect(existsSync(join(installed, 'LICENSE'))).toBe(true);
  },
);

test.skipIf(lacking('actionlint'))('actionlint accepts the workflows', async () => {
  expect(await run(ROOT, findTool('actionlint') as string)).toBe('');
});
