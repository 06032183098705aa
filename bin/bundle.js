// Starts the bundle from V8's compiled form of it, which saves a third of a run. This folder is CommonJS for the same
// reason: Node's ESM loader is slow to start.
const { accessSync, constants, existsSync, readFileSync, renameSync, rmSync, writeFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { dirname, join } = require('node:path');
const { Script } = require('node:vm');

const filename = join(__dirname, '../dist/main.cjs');
// It fits only the Node that wrote it.
const cacheFile = `${filename}.${process.version}-${process.arch}.cache`;

function compile(source, cachedData) {
  return new Script(`(function (module, require) {${source}\n})`, { filename, cachedData });
}

/**
 * V8 checks only the length of the source, so the file ends in a copy of it. Comparing is quicker than hashing, and
 * mtimes do not survive packing.
 */
function readCache(source) {
  if (!existsSync(cacheFile)) return undefined;
  const cache = readFileSync(cacheFile);
  return cache.subarray(-source.length).equals(source) ? cache.subarray(0, -source.length) : undefined;
}

function compileCached() {
  const source = readFileSync(filename);
  return compile(source, readCache(source));
}

function load() {
  const script = compileCached();
  const hadCache = script.cachedDataRejected !== undefined;
  if (!hadCache) process.on('exit', cacheIfAllowed);
  const bundle = {};
  script.runInThisContext()(bundle, createRequire(filename));
  return bundle.exports;
}

function writeCache() {
  const { setFlagsFromString } = require('node:v8');
  const source = readFileSync(filename);
  // V8 would leave each function until its first call. The flag goes back first, for the cache records the flags.
  setFlagsFromString('--no-lazy');
  const script = compile(source);
  setFlagsFromString('--lazy');
  const draft = `${cacheFile}.${process.pid}`;
  try {
    writeFileSync(draft, Buffer.concat([script.createCachedData(), source]));
    renameSync(draft, cacheFile);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** For a package that was built under another Node than the one that runs it, or was changed since. */
function cacheIfAllowed() {
  try {
    accessSync(dirname(cacheFile), constants.W_OK);
    writeCache();
  } catch {
    // A read-only install is only slower.
  }
}

module.exports = { compileCached, load, writeCache };
