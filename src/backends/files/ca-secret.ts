// Keeps the key of the user's CA out of the printed manifests, because those are going to be uploaded or committed.

import type { Log } from '../../common/log.ts';
import { displayName } from '../../kube/objects.ts';
import type { Store } from '../../kube/store.ts';
import type { Options } from '../../options/flags.ts';
import { caSecretRefOf } from '../../options/options.ts';

export async function leaveOutCaSecret(store: Store, options: Options, log: Log): Promise<void> {
  const ref = caSecretRefOf(options);
  const secret = ref && (await store.get(ref));
  if (!ref || !secret) return;
  await store.delete(secret);
  log.info(`${displayName(ref)} is left out of the output, because it holds the private key of your CA.`);
}
