import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Failure, messageOf } from '../common/failure.ts';
import type { Run } from '../rotation/run.ts';
import { whyUnusable } from '../secret/checks.ts';
import { ROLES } from '../secret/layout.ts';
import { liveValues, type SecretState } from '../secret/state.ts';

function inDirectory(directory: string, work: () => void): void {
  try {
    work();
  } catch (error) {
    throw new Failure(
      'input',
      `Cannot write to --cert-dir ${directory}: ${messageOf(error)}.`,
      'Give a writable folder, such as an emptyDir volume.',
    );
  }
}

/** Before any write to the cluster. */
export function prepareCertDir(directory: string): void {
  inDirectory(directory, () => {
    mkdirSync(directory, { recursive: true });
    accessSync(directory, constants.W_OK);
  });
}

export function writeCertDir({ log, clock, dryRun }: Run, directory: string, state: SecretState): void {
  const { live, bundle, layout } = state;
  const unusable = whyUnusable(live, bundle, clock.now());
  if (unusable)
    throw new Failure(
      'input',
      `Nothing is written to ${directory}, because ${unusable.text}.`,
      `Mend ${state.name} first.`,
    );

  const contents = liveValues(state);
  const files = ROLES.flatMap((role) =>
    layout[role].map((name) => ({ name, text: contents[role], mode: role === 'key' ? 0o600 : 0o644 })),
  );
  const draft = (index: number): string => join(directory, `.webhook-certgen-${process.pid}-${index}`);
  inDirectory(directory, () => {
    // A server that watches the folder reloads at every write.
    const stale = files.filter(({ name, text, mode }) => !isCurrent(join(directory, name), text, mode));
    if (stale.length === 0) return log.unchanged(directory, `The files in ${directory} are already right.`);
    if (!dryRun) {
      try {
        // All are written before the first is renamed, so that certificate and key change as nearly together as can be.
        for (const [index, { text, mode }] of stale.entries()) {
          rmSync(draft(index), { force: true });
          writeFileSync(draft(index), text, { encoding: 'latin1', mode, flag: 'wx' });
        }
        for (const [index, { name }] of stale.entries()) renameSync(draft(index), join(directory, name));
      } finally {
        for (const index of stale.keys()) rmSync(draft(index), { force: true });
      }
    }
    log.changed(directory, 'write', `${stale.map(({ name }) => name).join(', ')} to ${directory}.`);
  });
}

function isCurrent(path: string, text: string, mode: number): boolean {
  return existsSync(path) && (statSync(path).mode & 0o077 & ~mode) === 0 && readFileSync(path, 'latin1') === text;
}
