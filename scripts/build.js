// Bundles src/ and the libraries that it uses into one file, which Node runs as it is.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

function licences({ inputs }) {
  const folders = new Set(
    Object.keys(inputs).flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []),
  );
  return [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
    if (files.length === 0) throw new Error(`${name} comes with no licence text.`);
    const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
    return [`===== ${name} ${version}: ${license} =====`, ...texts].join('\n\n');
  });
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
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', `${licences(metafile).join('\n\n\n')}\n`);
