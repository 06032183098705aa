import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { INSTALLABLE, install } from './tools.ts';

export default function setup() {
  for (const tool of INSTALLABLE) install(tool);
  process.env.TEST_SCRATCH = mkdtempSync(join(tmpdir(), 'webhook-certgen-'));
  return () => rmSync(process.env.TEST_SCRATCH as string, { recursive: true, force: true });
}
