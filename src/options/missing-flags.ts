// Works out which flags a command needs in order to select more entries.

import { hasNoTargetFlags, type TargetEntry, uniqueRefs } from '../targets/selection.ts';
import { flagNamesIn, type Options, TARGET_FLAGS } from './flags.ts';
import { readOptions, selectionOf, toArguments, withTargets } from './options.ts';

/** Returns the flags to add, or undefined if --service excludes an entry that no value of --service can select. */
export function flagsThatSelect(options: Options, targetEntries: TargetEntry[]): string | undefined {
  const narrowed = options.service.length > 0;
  const services = targetEntries.flatMap(({ entry: { service } }) =>
    narrowed && service && service.namespace === options.namespace ? service.name : [],
  );
  if (narrowed && services.length < targetEntries.length) return undefined;

  const named = hasNoTargetFlags(selectionOf(options)) ? [] : uniqueRefs(targetEntries.map(({ target }) => target.ref));
  const missingOptions = withTargets({ ...readOptions({}), service: [...new Set(services)] }, named);
  return toArguments(missingOptions, flagNamesIn(TARGET_FLAGS)).join(' ');
}
