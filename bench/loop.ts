// Starts a command with --interval, and measures the running process.

import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { words } from '../test/support/cli.ts';
import { cluster } from '../test/support/e2e.ts';
import { launch, until } from '../test/support/process.ts';
import { BIN } from '../test/support/tools.ts';

/** The image's launcher starts Node with this option. See scripts/image-setup.cjs. */
const IMAGE_NODE_OPTION = '--max-semi-space-size=2';

export const report = (text: string) => process.stdout.write(`\n${text}\n`);

export function startLoop(line: string, nodeFlags: string[] = [], kubeconfig = cluster.admin) {
  const args = words(`${line} --log-level debug`);
  const { child } = launch(process.execPath, [IMAGE_NODE_OPTION, ...nodeFlags, BIN, ...args], {
    env: { KUBECONFIG: kubeconfig },
  });
  onTestFinished(() => void child.kill());
  let passes = 0;
  // Each pass names the cluster once, at the debug level.
  child.stderr?.on('data', (text) => (passes += text.split('"msg":"Using ').length - 1));
  const proc = (file: string) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8');
  const field = (file: string, name: string) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(proc(file))?.[1]);
  return {
    untilPass: (count: number) => until(`pass ${count}`, () => passes >= count, 900_000),
    passes: () => passes,
    mib: (name: 'VmRSS' | 'VmHWM') => field('status', name) / 1024,
    bytesRead: () => field('io', 'rchar'),
    /** User and system time. The kernel counts both in hundredths of a second. */
    cpuMs: () =>
      proc('stat')
        .split(' ')
        .slice(13, 15)
        .reduce((sum, ticks) => sum + 10 * Number(ticks), 0),
    /** Counts the sockets, which include the three standard streams, while the process is paused. */
    sockets() {
      child.kill('SIGSTOP');
      const folder = `/proc/${child.pid}/fd`;
      const count = readdirSync(folder).filter((fd) => readlinkSync(join(folder, fd)).startsWith('socket')).length;
      child.kill('SIGCONT');
      return count;
    },
  };
}

/**
 * Follows the process through this many passes, and expects that neither its memory nor its sockets grow. The run is divided
 * into five parts. The second part is the baseline for memory, because the process warms up in the first.
 */
export async function expectNoGrowth(
  running: ReturnType<typeof startLoop>,
  passes: number,
  limits: { peakMib: number; growthMib: number },
): Promise<void> {
  const step = Math.ceil(passes / 100);
  // The resident size goes up and down with the garbage collector, so each fifth of the run is summed up by its peak.
  const fifths: { mib: number; sockets: number }[] = [];
  for (let pass = step; pass <= passes; pass += step) {
    await running.untilPass(pass);
    const index = Math.ceil((5 * pass) / passes) - 1;
    const { mib = 0, sockets = 0 } = fifths[index] ?? {};
    fifths[index] = { mib: Math.max(mib, running.mib('VmRSS')), sockets: Math.max(sockets, running.sockets()) };
  }
  const rows = fifths.map(({ mib, sockets }) => `${mib.toFixed(0)} MiB and ${sockets} sockets`);
  report(`${passes} passes: peak ${running.mib('VmHWM').toFixed(0)} MiB. By fifths: ${rows.join(', ')}.`);
  expect.soft(running.mib('VmHWM')).toBeLessThanOrEqual(limits.peakMib);
  expect.soft(fifths[4].mib - fifths[1].mib).toBeLessThan(limits.growthMib);
  expect.soft(fifths[4].sockets).toBeLessThanOrEqual(fifths[0].sockets + 1);
}
