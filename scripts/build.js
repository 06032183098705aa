// Bundles src/ and the libraries that it uses into dist/, and writes their licences and a CycloneDX list. Code that is
// reached only through import() goes into separate files, which a run reads only if it needs them.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { build, transform } from 'esbuild';

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** Returns the package.json and the folder of each library that esbuild read. */
function bundledLibraries({ inputs }) {
  const folders = Object.keys(inputs).flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
  return [...new Set(folders)].sort().map((folder) => ({ ...readJson(join(folder, 'package.json')), folder }));
}

function licenceSection({ folder, name, version, license }) {
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} comes with no licence text.`);
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`===== ${name} ${version}: ${license} =====`, ...texts].join('\n\n');
}

/** Returns a CycloneDX component. Vulnerability scanners need the list, because they cannot see into a bundle. */
function bomComponent({ name, version, license }, type = 'library') {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${version}`;
  return { type, 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
}

/** node-forge has its own copy of the library base-x, for Base58, which no certificate needs. */
const stubBaseX = {
  name: 'stub-base-x',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/baseN$/ }, () => ({ path: resolve('scripts/stub.cjs') }));
  },
};

const COMMON_OPTIONS = { platform: 'node', target: 'node20.19', legalComments: 'none', logLevel: 'warning' };

/** esbuild can split only ES modules. Each file is converted afterwards, because Node starts CommonJS sooner. */
async function writeAsCommonJs({ path, text }) {
  const { code, map } = await transform(text, {
    ...COMMON_OPTIONS,
    sourcefile: basename(path),
    format: 'cjs',
    banner: '"use strict";',
    // This turns import() into require(), so that Node does not have to start its loader for ES modules.
    supported: { 'dynamic-import': false },
    // Identifiers are not minified, so that a stack trace has the names of the functions.
    minifySyntax: true,
    minifyWhitespace: true,
    // src/cli/stack-trace.ts reads the map after an unexpected error. It needs only positions.
    sourcemap: 'external',
    sourcesContent: false,
  });
  writeFileSync(path, code);
  writeFileSync(`${path}.map`, map);
}

const { metafile, outputFiles } = await build({
  ...COMMON_OPTIONS,
  entryPoints: { 'webhook-certgen': 'src/cli/main.ts' },
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  splitting: true,
  format: 'esm',
  alias: {
    // The browser build is the same code as ES modules, so esbuild can remove its unused parts.
    yaml: './node_modules/yaml/browser/index.js',
    // The published build inlines jsep and two of its plugins. The source imports them, so they get listed.
    'jsonpath-plus': './node_modules/jsonpath-plus/src/jsonpath-node.js',
    // Under DEBUG=*, the proxy agents would log a proxy's password through this library.
    debug: './scripts/stub.cjs',
    // client-node uses this library only to refresh OIDC tokens, which auth-provider.ts does instead.
    'openid-client': './scripts/stub.cjs',
  },
  plugins: [stubBaseX],
  sourcemap: 'inline',
  sourcesContent: false,
  metafile: true,
  write: false,
});

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
await Promise.all(outputFiles.map(writeAsCommonJs));

const libraries = bundledLibraries(metafile);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', `${libraries.map(licenceSection).join('\n\n\n')}\n`);
const bom = {
  bomFormat: 'CycloneDX',
  specVersion: '1.6',
  version: 1,
  metadata: { component: bomComponent(readJson('package.json'), 'application') },
  components: libraries.map((library) => bomComponent(library)),
};
writeFileSync('dist/webhook-certgen.cdx.json', `${JSON.stringify(bom, null, 2)}\n`);
