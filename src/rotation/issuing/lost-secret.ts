// Decides whether, and in which form, a Secret comes back after it was deleted or emptied.

import { Failure } from '../../common/failure.ts';
import { withValue } from '../../common/json.ts';
import { displayName } from '../../kube/objects.ts';
import type { Options } from '../../options/flags.ts';
import { requestedKeys, secretRefOf } from '../../options/options.ts';
import {
  formatLayout,
  type KeyLayout,
  LAYOUT_ANNOTATION,
  perRole,
  TLS_KEYS,
  TLS_SECRET_TYPE,
} from '../../secret/layout.ts';
import { addCaSecretRemedy, type SecretState } from '../../secret/state.ts';
import { trustsAnyCa } from '../../targets/selection.ts';
import { parseStoredSecret, type StepContext } from '../step/index.ts';
import type { SecretMemory } from './memory.ts';
import type { SecretRequest } from './policy.ts';

/** Another tool may delete its Secret in order to create it again, and a self-signed certificate must not get there first. */
export function throwIfOwnerWillRecreate(options: Options, { wasUnmanaged, lastComplete }: SecretMemory): void {
  if (lastComplete?.signer && !options.caSecret)
    throw new Failure('missing', `${lastComplete.name} has been deleted or emptied.`, addCaSecretRemedy(lastComplete));
  if (!wasUnmanaged || options.adopt) return;
  throw new Failure(
    'missing',
    `${displayName(secretRefOf(options))} has been deleted or emptied. Another tool managed the Secret, so it is left for that tool to write again.`,
    'If webhook-certgen should manage the Secret from now on, add --adopt.',
  );
}

export function blankSecret(options: Options, { lastComplete }: SecretMemory): SecretState {
  const { name, namespace } = secretRefOf(options);
  const type = options.secretType ?? lastComplete?.type ?? 'Opaque';
  return parseStoredSecret(options, { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, type });
}

/**
 * Gives a blank Secret the key names that running pods read. If the process has not seen the Secret's earlier content, an
 * entry that trusts a CA shows that there was one, and the Secret gets both usual sets of names.
 */
export function withKeyNames(
  { options, readsCluster }: StepContext,
  state: SecretState,
  { targets = [] }: SecretRequest,
  { lastComplete }: SecretMemory,
): SecretState {
  if (state.origin !== 'placeholder') return state;
  const isReplacement = readsCluster && trustsAnyCa(targets);
  const layout = lastComplete?.layout ?? (isReplacement ? withUsualNames(options, state) : undefined);
  if (!layout) return state;
  const annotated = withValue(state.secret, ['metadata', 'annotations', LAYOUT_ANNOTATION], formatLayout(layout));
  return { ...state, layout: parseStoredSecret(options, annotated).layout };
}

/** A name is known if a flag or the Secret's type sets it, or if the Secret has a blank key of that name. */
function withUsualNames(options: Options, { layout, values, type }: SecretState): KeyLayout {
  return perRole((role) => {
    const isKnown =
      type === TLS_SECRET_TYPE ||
      requestedKeys(options)[role].length > 0 ||
      layout[role].some((name) => values.has(name));
    return isKnown ? layout[role] : [role, TLS_KEYS[role]].filter((name) => !values.get(name));
  });
}
