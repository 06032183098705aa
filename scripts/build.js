// Bundles src/ and the libraries that it uses into dist/. Each dynamic import starts a chunk of its own, so a run loads
// only what it needs.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, transform } from 'esbuild';
import { writeCaches } from '../bin/bundle.js';

const MAIN = 'src/cli/main.ts';
const common = { platform: 'node', target: 'node20.19', minify: true, legalComments: 'none', logLevel: 'warning' };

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

const { outputFiles, metafile } = await build({
  ...common,
  entryPoints: [MAIN],
  // Every chunk then shares all that a run starts with, which keeps that in one file and not in a dozen.
  inject: [MAIN],
  // The same code as ES modules, of which the unused parts can be left out.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  // esbuild splits only ES modules.
  format: 'esm',
  splitting: true,
  metafile: true,
  write: false,
});

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
for (const { path, text } of outputFiles) {
  // A script that is compiled from a cache cannot call import().
  const { code } = await transform(text, { ...common, format: 'cjs', supported: { 'dynamic-import': false } });
  writeFileSync(path, code);
}
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', `${licences(metafile).join('\n\n\n')}\n`);
writeCaches();
