// The alert rules of manifests/monitoring, in the form that Prometheus loads.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { output, scratchFile } from './process.ts';
import { ROOT } from './tools.ts';

export const MONITORING = join(ROOT, 'manifests/monitoring');

/** Runs the command that the comment in alerts.yaml gives, and returns the path of its output. */
export async function ruleFile(): Promise<string> {
  const [command] = /sed .*/.exec(readFileSync(join(MONITORING, 'alerts.yaml'), 'utf8')) ?? [];
  return scratchFile('rules.yaml', await output('sh', ['-c', command as string], { cwd: MONITORING }));
}
