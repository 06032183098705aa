// Implements --cert-dir, which copies the live certificate, its key and the CA bundle to a directory.

import * as fs from 'node:fs';
import { join } from 'node:path';
import { errorMessage, Failure } from '../common/failure.ts';
import type { Log } from '../common/log.ts';
import type { TimeSource } from '../common/time.ts';
import type { Options } from '../options/flags.ts';
import { whyUnusable } from '../secret/checks.ts';
import { KEY_ROLES } from '../secret/layout.ts';
import { liveValues, type SecretState } from '../secret/state.ts';

interface CertFile {
  name: string;
  text: string;
  mode: number;
}

function withCertDirErrors<T>(directory: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Failure(
      'input',
      `Cannot write to --cert-dir ${directory}: ${errorMessage(error)}.`,
      'Use a writable directory, such as an emptyDir volume.',
    );
  }
}

/** Creates the directory and checks that it is writable. Call this before any write to the cluster. */
export function prepareCertDir({ certDir, dryRun }: Options): void {
  if (!certDir || dryRun) return;
  withCertDirErrors(certDir, () => {
    fs.mkdirSync(certDir, { recursive: true });
    fs.accessSync(certDir, fs.constants.W_OK);
  });
}

/** Writes the files that are outdated, and returns their names. */
export function writeCertDir(
  { options, log, clock }: { options: Options; log: Pick<Log, 'changed'>; clock: TimeSource },
  state: SecretState,
): string[] {
  const { certDir, dryRun } = options;
  if (!certDir) return [];
  const reason = whyUnusable(state.live, state.bundle, clock);
  if (reason)
    throw new Failure(
      'input',
      `No files were written to ${certDir}, because ${reason.text}.`,
      `Fix ${state.name} first.`,
    );

  // Only outdated files are written, because a server that watches the directory reloads on every write.
  const outdated = outdatedCertFiles(options, state);
  if (!dryRun) writeFiles(certDir, outdated);
  const names = outdated.map(({ name }) => name);
  if (names.length > 0) log.changed(certDir, 'write', `${names.join(', ')} to ${certDir}.`);
  return names;
}

export function upToDateMessage(certDir: string): string {
  return `The files in ${certDir} are already up to date.`;
}

/** Returns the files that the directory lacks, or holds with other content. */
export function outdatedCertFiles({ certDir }: Options, state: SecretState): CertFile[] {
  if (!certDir) return [];
  const contents = liveValues(state);
  const files = KEY_ROLES.flatMap((role) =>
    state.layout[role].map((name) => ({ name, text: contents[role], mode: role === 'key' ? 0o600 : 0o644 })),
  );
  return withCertDirErrors(certDir, () => files.filter((file) => !isUpToDate(certDir, file)));
}

function writeFiles(directory: string, files: CertFile[]): void {
  const tempPath = (index: number): string => join(directory, `.webhook-certgen-${process.pid}-${index}`);
  withCertDirErrors(directory, () => {
    try {
      // All temporary files are written before the first is renamed, so that the certificate and the key change as
      // close together as possible.
      for (const [index, { text, mode }] of files.entries()) {
        fs.rmSync(tempPath(index), { force: true });
        fs.writeFileSync(tempPath(index), text, { encoding: 'latin1', mode, flag: 'wx' });
      }
      for (const [index, { name }] of files.entries()) fs.renameSync(tempPath(index), join(directory, name));
    } finally {
      for (const index of files.keys()) fs.rmSync(tempPath(index), { force: true });
    }
  });
}

/** Returns true if the file has the desired content, and gives group and others no more access than `mode` does. */
function isUpToDate(directory: string, { name, text, mode }: CertFile): boolean {
  const path = join(directory, name);
  if (!fs.existsSync(path)) return false;
  const excessPermissions = fs.statSync(path).mode & 0o077 & ~mode;
  return excessPermissions === 0 && fs.readFileSync(path, 'latin1') === text;
}
