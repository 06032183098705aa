// Bundles src/ and the libraries that it uses into one file, which Node runs as it is.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

function librariesIn({ inputs }) {
  const folders = Object.keys(inputs).flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
  return [...new Set(folders)].sort().map((folder) => ({ ...readJson(join(folder, 'package.json')), folder }));
}

function licenceOf({ folder, name, version, license }) {
  const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} comes with no licence text.`);
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return [`===== ${name} ${version}: ${license} =====`, ...texts].join('\n\n');
}

/** For CycloneDX, since scanners cannot see into a bundle. */
function componentOf({ name, version, license }, type = 'library') {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${version}`;
  return { type, 'bom-ref': purl, name, version, purl, licenses: [{ expression: license }] };
}

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/webhook-certgen.cjs',
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20.19',
  alias: {
    // The same code as ES modules, of which the unused parts can be left out.
    yaml: './node_modules/yaml/browser/index.js',
    // Under DEBUG=*, the proxy agents would log a proxy's password through it.
    debug: './scripts/left-out.cjs',
    // client-node's way to refresh an OIDC token, which is never taken.
    'openid-client': './scripts/left-out.cjs',
  },
  minify: true,
  legalComments: 'none',
  logLevel: 'warning',
  metafile: true,
});

const libraries = librariesIn(metafile);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', `${libraries.map(licenceOf).join('\n\n\n')}\n`);
const bom = {
  bomFormat: 'CycloneDX',
  specVersion: '1.6',
  version: 1,
  metadata: { component: componentOf(readJson('package.json'), 'application') },
  components: libraries.map((library) => componentOf(library)),
};
writeFileSync('dist/webhook-certgen.cdx.json', `${JSON.stringify(bom, null, 2)}\n`);
