import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { words } from '../support/cli.ts';
import { launch, scratch, scratchFile } from '../support/process.ts';
import { BIN, ROOT } from '../support/tools.ts';

const CREATE = words('create -n a --secret-name a --host a -f -');
const NAMESPACE = '{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}';

/** Runs `create` after the JavaScript `script`, which breaks something in Node. */
async function createAfter(script: string, flags: string[] = [], bin = BIN) {
  const preload = scratchFile('preload.cjs', `const crypto = require('node:crypto');\n${script}`);
  const args = ['--require', preload, bin, ...CREATE, ...flags];
  const { code, stderr } = await launch(process.execPath, args, { input: NAMESPACE }).exit;
  const logs = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const messages = (level: string): string[] => logs.filter((log) => log.level === level).map(({ msg }) => msg);
  return { code, stderr, errors: messages('error'), frames: messages('debug').filter((line) => /^\s+at /.test(line)) };
}

const BREAK_SIGN = "crypto.sign = () => { throw new TypeError('broken'); };";

test.concurrent('an unexpected error says where it happened, and how to get the stack trace', async () => {
  const { code, errors, frames } = await createAfter(BREAK_SIGN);
  expect({ code, frames }).toEqual({ code: 1, frames: [] });
  expect(errors).toEqual([expect.stringMatching(/^Unexpected error: TypeError at .*src\/pki\/.*--log-level=debug/)]);
});

test.concurrent('the stack trace at the debug level has the names and lines of the source', async () => {
  const { frames } = await createAfter(BREAK_SIGN, ['--log-level=debug']);
  expect(frames.join('\n')).not.toContain(join(ROOT, 'dist'));

  const inSource = frames.flatMap((frame) => {
    const [, name, file, line] = /at (?:async )?(?:\w+\.)?([\w$]+) \((src\/.*):(\d+):\d+\)$/.exec(frame) ?? [];
    return name ? { name, line: Number(line), source: readFileSync(join(ROOT, file), 'utf8') } : [];
  });
  expect(inSource.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['issueCertificate', 'ensureSecret', 'main']),
  );
  for (const { name, source } of inSource) expect(source.match(/\w+/g)).toContain(name);
  const [{ source, line }] = inSource;
  expect(source.split('\n')[line - 1]).toContain('sign(');
});

test.concurrent.each([
  ['thrown', 'crypto.sign = () => { throw error; };'],
  ['thrown in a callback', 'process.nextTick(() => { throw error; });'],
  ['in an unhandled rejection', 'Promise.reject(error);'],
  ['thrown as a string', 'crypto.sign = () => { throw error.message; };'],
])('an error that quotes a key and a token is logged without them when it is %s', async (_how, statement) => {
  const error = `
    const { privateKey } = crypto.generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = privateKey.export({ type: 'pkcs8', format: 'pem' });
    const error = new Error(key + '\\n    at token-of-mine (file:1:1)', { cause: key });
    error.input = key;`;
  const { code, stderr, errors } = await createAfter(error + statement, ['--log-level=trace']);
  expect(stderr).not.toMatch(/PRIVATE KEY|MIG[HE]AgEA|token-of-mine/);
  expect({ code, errors }).toEqual({ code: 1, errors: [expect.stringMatching(/^Unexpected error: (Error|string)\b/)] });
});

test.concurrent('without the source maps, the stack trace has the positions in the bundle', async () => {
  const installed = scratch();
  for (const folder of ['bin', 'dist']) cpSync(join(ROOT, folder), join(installed, folder), { recursive: true });
  const dist = join(installed, 'dist');
  for (const file of readdirSync(dist)) if (file.endsWith('.map')) rmSync(join(dist, file));
  const bin = join(installed, 'bin/webhook-certgen.js');
  const { code, frames } = await createAfter(BREAK_SIGN, ['--log-level=debug'], bin);
  expect(code).toBe(1);
  expect(frames.join('\n')).toMatch(/webhook-certgen\.cjs:\d+:\d+/);
});
