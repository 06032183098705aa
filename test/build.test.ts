// Checks that the CycloneDX list and the licence file name every library whose code is in the bundle. The build finds
// libraries by their files, so it misses one that another library has copied into its own files.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cli, succeeds, words } from './support/cli.ts';
import { decoded, documentsOf } from './support/objects.ts';
import { launch, scratchFile } from './support/process.ts';
import { BIN, ROOT } from './support/tools.ts';

const DIST = join(ROOT, 'dist');
const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));

const licences = readFileSync(join(DIST, 'THIRD-PARTY-LICENSES.txt'), 'utf8');
const components: { name: string; version: string }[] = readJson(join(DIST, 'webhook-certgen.cdx.json')).components;
const listed = components.map(({ name }) => name);

const sourceMaps = readdirSync(DIST).filter((file) => file.endsWith('.map'));
const sources: string[] = sourceMaps.flatMap((file) => readJson(join(DIST, file)).sources);
const libraryFiles = sources.filter((file) => file.includes('node_modules/')).map((file) => resolve(DIST, file));
const libraryFolders = [...new Set(libraryFiles.map((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0]))];
const libraries = libraryFolders.map((folder) => readJson(`${folder}/package.json`));

/** Dependencies of bundled libraries that are not in the bundle. Before adding one, check that it is not inlined. */
const NOT_BUNDLED = {
  // Only a few of its modules are bundled, and they are compiled one by one. The build stubs openid-client.
  '@kubernetes/client-node': 'form-data hpagent js-yaml node-fetch openid-client stream-buffers tar-fs'.split(' '),
  // The build stubs debug.
  'http-proxy-agent': ['debug'],
  'https-proxy-agent': ['debug'],
  'socks-proxy-agent': ['debug'],
};

/** For a library that ships its own source map, ours names the original file, which the library may not ship. */
function shippedFile(source: string): string {
  const compiled = ['dist', 'build'].map((folder) => source.replace(/^(.*)\/src\/(.*)\.[jt]s$/, `$1/${folder}/$2.js`));
  return [source, ...compiled].find(existsSync) ?? source;
}

test('both lists name each library that has a file in the bundle, with its version', () => {
  const expected = libraries.map(({ name, version }) => `${name} ${version}`);
  expect(components.map(({ name, version }) => `${name} ${version}`)).toEqual(expect.arrayContaining(expected));
  for (const library of expected) expect(licences).toContain(`===== ${library}: `);
});

test('each dependency of a bundled library is listed, or is known not to be in the bundle', () => {
  const unlisted = libraries.flatMap(({ name, dependencies = {} }) =>
    Object.keys(dependencies)
      .filter((dependency) => !dependency.startsWith('@types/'))
      .filter((dependency) => !listed.includes(dependency) && !NOT_BUNDLED[name]?.includes(dependency))
      .map((dependency) => `${dependency}, a dependency of ${name}`),
  );
  expect(unlisted).toEqual([]);
});

test('the licence file names each copyright holder that a bundled file names', () => {
  const holders = libraryFiles.flatMap((file) => {
    const notices = readFileSync(shippedFile(file), 'utf8').matchAll(/\b(?:Copyright|COPYRIGHT(?= \())(.*)/g);
    return [...notices].map(([, notice]) => notice.replace(/\(c\)|©|\d{4}(-\d{4})?/gi, '').trim());
  });
  expect(holders).toContain('Digital Bazaar, Inc.');
  expect(holders.filter((holder) => !licences.includes(holder))).toEqual([]);
});

test('create loads neither the other commands nor the libraries that only some clusters need', async () => {
  const listFiles = "process.on('exit', () => console.error(JSON.stringify(Object.keys(require.cache))));";
  const command = words('create -n a --secret-name a --host a -f - --log-level error');
  const input = '{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}';
  const args = ['--require', scratchFile('preload.cjs', listFiles), BIN, ...command];
  const files: string[] = JSON.parse((await launch(process.execPath, args, { input }).exit).stderr);
  const loaded = files.filter((file) => file.startsWith(DIST)).flatMap((file) => readJson(`${file}.map`).sources);
  expect(loaded).toContain('../src/commands/create.ts');
  const onDemand = /src\/commands\/(ensure|status|manifests)|node_modules\/(ws|socks|jsonpath-plus)\//;
  expect(loaded.filter((source) => onDemand.test(source))).toEqual([]);
});

test('jsonpath-plus, bundled from its source, evaluates a filter in the token-key of a kubeconfig', async () => {
  const input = '{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}';
  const { stdout } = await succeeds(cli(words('create -n a --secret-name a --host 127.0.0.1 -f -'), { input }));
  const { ca, cert, key } = decoded(documentsOf(stdout).find(({ kind }) => kind === 'Secret'));
  let authorization: string | undefined;
  const server = createServer({ cert, key }, (request, response) => {
    authorization = request.headers.authorization;
    response.writeHead(400).end();
  });
  await new Promise<void>((listening) => server.listen(0, '127.0.0.1', listening));
  onTestFinished(() => void server.close());

  const tokens = [1, 2].map((id) => ({ id, value: `token-of-${id}` }));
  const config = {
    'cmd-path': 'cat',
    'cmd-args': scratchFile('tokens.json', JSON.stringify({ tokens })),
    'token-key': '{.tokens[?(@.id == 2)].value}',
    'expiry-key': '{.expiry}',
  };
  const cluster = {
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    'certificate-authority': scratchFile('ca.crt', ca),
  };
  const kubeconfig = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster }],
    users: [{ name: 'a', user: { 'auth-provider': { name: 'gcp', config } } }],
  };
  await cli(words('status --secret-name a'), {
    env: { KUBECONFIG: scratchFile('config', JSON.stringify(kubeconfig)) },
  });
  expect(authorization).toBe('Bearer token-of-2');
});
