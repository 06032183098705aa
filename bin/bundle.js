// Starts the bundle from V8's compiled form of it, which saves a third of a run. This folder is CommonJS for the same
// reason: Node's ESM loader is slow to start.
const { accessSync, constants, existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { dirname, join } = require('node:path');
const { Script } = require('node:vm');

const filename = join(__dirname, '../dist/main.cjs');
// It fits only the Node that wrote it.
const cacheFile = `${filename}.${process.version}-${process.arch}.cache`;

function compile(cachedData) {
  return new Script(`(function (module, require) {${readFileSync(filename, 'utf8')}\n})`, { filename, cachedData });
}

function compileCached() {
  return compile(existsSync(cacheFile) ? readFileSync(cacheFile) : undefined);
}

function load() {
  if (!existsSync(cacheFile)) process.on('exit', cacheIfAllowed);
  const bundle = {};
  compileCached().runInThisContext()(bundle, createRequire(filename));
  return bundle.exports;
}

function writeCache() {
  const { setFlagsFromString } = require('node:v8');
  // V8 would leave each function until its first call. The flag goes back first, for the cache records the flags.
  setFlagsFromString('--no-lazy');
  const script = compile();
  setFlagsFromString('--lazy');
  const draft = `${cacheFile}.${process.pid}`;
  writeFileSync(draft, script.createCachedData());
  renameSync(draft, cacheFile);
}

/** For a package that was built under another Node than the one that runs it. */
function cacheIfAllowed() {
  try {
    accessSync(dirname(cacheFile), constants.W_OK);
    writeCache();
  } catch {
    // A read-only install is only slower.
  }
}

module.exports = { compileCached, load, writeCache };
