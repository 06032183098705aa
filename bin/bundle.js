// Loads the chunks of dist/ from V8's compiled form of them, which saves a third of a run. This folder is CommonJS for
// the same reason: Node's ESM loader is slow to start.
const fs = require('node:fs');
const { join } = require('node:path');
const { Script } = require('node:vm');

const DIST = join(__dirname, '../dist');
const modules = new Map();
const uncached = [];
process.on('exit', () => uncached.forEach(cacheIfAllowed));

/** It fits only the Node that wrote it. */
function cacheOf(filename) {
  return `${filename}.${process.version}-${process.arch}.cache`;
}

function compile(filename, source, cachedData) {
  return new Script(`(function (module, require) {${source}\n})`, { filename, cachedData });
}

/**
 * V8 checks only the length of the source, so the file ends in a copy of it. Comparing is quicker than hashing, and
 * mtimes do not survive packing.
 */
function readCache(filename, source) {
  if (!fs.existsSync(cacheOf(filename))) return undefined;
  const cache = fs.readFileSync(cacheOf(filename));
  return cache.subarray(-source.length).equals(source) ? cache.subarray(0, -source.length) : undefined;
}

function compileCached(filename) {
  const source = fs.readFileSync(filename);
  return compile(filename, source, readCache(filename, source));
}

/** The chunks' `require`. */
function load(name) {
  if (!name.startsWith('./')) return require(name);
  if (!modules.has(name)) {
    const filename = join(DIST, name);
    const script = compileCached(filename);
    if (script.cachedDataRejected === undefined) uncached.push(filename);
    modules.set(name, {});
    script.runInThisContext()(modules.get(name), load);
  }
  return modules.get(name).exports ?? {};
}

function writeCache(filename) {
  const { setFlagsFromString } = require('node:v8');
  const source = fs.readFileSync(filename);
  // V8 would leave each function until its first call. The flag goes back first, for the cache records the flags.
  setFlagsFromString('--no-lazy');
  const script = compile(filename, source);
  setFlagsFromString('--lazy');
  const draft = `${cacheOf(filename)}.${process.pid}`;
  try {
    fs.writeFileSync(draft, Buffer.concat([script.createCachedData(), source]));
    fs.renameSync(draft, cacheOf(filename));
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

function writeCaches() {
  for (const name of fs.readdirSync(DIST)) if (name.endsWith('.cjs')) writeCache(join(DIST, name));
}

/** For a package that was built under another Node than the one that runs it, or was changed since. */
function cacheIfAllowed(filename) {
  try {
    fs.accessSync(DIST, fs.constants.W_OK);
    writeCache(filename);
  } catch {
    // A read-only install is only slower.
  }
}

module.exports = { compileCached, load, writeCaches };
