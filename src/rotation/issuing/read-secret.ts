// Reads the Secret, and records how the run first found it.

import { Failure } from '../../common/failure.ts';
import { quoteList } from '../../common/text.ts';
import { secretRefOf } from '../../options/options.ts';
import { layoutKeys } from '../../secret/layout.ts';
import { mayModify, type SecretState, withOccupiedKeys } from '../../secret/state.ts';
import { parseStoredSecret, type StepContext, type StepResult } from '../step/index.ts';
import { checkNoUnmanagedCopies } from './adoption.ts';
import type { RunHistory } from './memory.ts';

interface SecretRead extends StepResult<{ run: RunHistory }> {
  /** This is undefined if the Secret does not exist. */
  secret: SecretState | undefined;
}

export async function readSecret({ store, options }: StepContext, run: RunHistory): Promise<SecretRead> {
  const stored = await store.get(secretRefOf(options));
  const secret = stored && parseStoredSecret(options, stored);
  return { secret, memory: { run: { ...run, firstRead: run.firstRead ?? { secret } } } };
}

/** Reads the Secret, and throws if the flags ask for a write that would lose data or leave a stale file in it. */
export async function readSecretToUpdate(context: StepContext, run: RunHistory): Promise<SecretRead> {
  const read = await readSecret(context, run);
  const { secret } = read;
  const { adopt } = context.options;
  if (secret?.origin === 'foreign' && adopt) checkNoUnmanagedCopies(withOccupiedKeys(secret));
  const occupiedKeys = secret && mayModify(secret) ? layoutKeys(secret.occupiedKeys) : [];
  if (!secret || occupiedKeys.length === 0 || adopt) return read;
  throw new Failure(
    'input',
    `${secret.name} already has other data in ${quoteList(occupiedKeys)}, which this run would overwrite.`,
    'Check --ca-name, --cert-name and --key-name. To overwrite the data, add --adopt.',
  );
}
