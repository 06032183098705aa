// Writes the Secret's CA bundle into the entries of the targets. These steps write only the targets.

export { type InjectedTarget, injectCaBundles } from './inject.ts';
export { type BundleMemory, bundleKey, type NeededCas, NO_WIPES, type WipeMemory } from './memory.ts';
export { repairBundles } from './repair.ts';
