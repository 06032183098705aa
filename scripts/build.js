// Bundles src/ and the libraries that it uses into dist/.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { writeCache } from '../bin/bundle.js';

/** Few runs need these, so each is a file of its own that the others never read. */
const RARE = /^(socks|@kubernetes\/client-node\/dist\/\w+\.js)$/;
const rare = new Map();

const options = {
  outdir: 'dist',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20.19',
  // A script that is compiled from a cache cannot call import().
  supported: { 'dynamic-import': false },
  minify: true,
  legalComments: 'none',
  metafile: true,
  logLevel: 'warning',
};

const setAside = {
  name: 'set-aside',
  setup(bundler) {
    bundler.onResolve({ filter: RARE }, ({ path }) => {
      rare.set(basename(path, '.js'), path);
      return { path: `./${basename(path, '.js')}.cjs`, external: true };
    });
  },
};

function licences(results) {
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  return [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const files = readdirSync(folder).filter((file) => /^(licen[sc]e|notice)/i.test(file));
    if (files.length === 0) throw new Error(`${name} comes with no licence text.`);
    const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
    return [`===== ${name} ${version}: ${license} =====`, ...texts].join('\n\n');
  });
}

rmSync('dist', { recursive: true, force: true });
const main = await build({ ...options, entryPoints: ['src/cli/main.ts'], plugins: [setAside] });
const others = await build({ ...options, entryPoints: Object.fromEntries(rare) });
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', `${licences([main, others]).join('\n\n\n')}\n`);
writeCache();
