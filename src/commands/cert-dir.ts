import { staleFiles, writeFiles } from '../backends/cert-dir.ts';
import type { Run } from '../rotation/run.ts';
import { whyUnusable } from '../secret/checks.ts';
import { ROLES } from '../secret/layout.ts';
import { liveValues, type SecretState } from '../secret/state.ts';

export function writeCertDir(run: Run, directory: string, state: SecretState): void {
  const reason = whyUnusable(state.live, state.bundle, run.clock);
  if (reason) throw run.failure('input', { type: 'no-files', directory, state, reason });

  const contents = liveValues(state);
  const files = ROLES.flatMap((role) =>
    state.layout[role].map((name) => ({ name, text: contents[role], mode: role === 'key' ? 0o600 : 0o644 })),
  );
  // A server that watches the folder reloads at every write.
  const stale = staleFiles(directory, files);
  if (!run.dryRun) writeFiles(directory, stale);
  run.report({ type: 'files', directory, written: stale.map(({ name }) => name) });
}
