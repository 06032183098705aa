// Removes previous CAs from the Secret, once no server needs them. This step writes only the Secret.

export { type BlockedDrop, dropPreviousCas } from './drop.ts';
