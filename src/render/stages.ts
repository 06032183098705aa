// The Jobs that stand in for one Certificate: one at its moment, and one after each later or hooked target.

import { randomUUID } from 'node:crypto';
import type { Manifest } from '../kube/objects.ts';
import type { Options } from '../options/flags.ts';
import { withTargets } from '../options/options.ts';
import type { TargetRef } from '../targets/selection.ts';
import { accountNameOf } from './job.ts';
import { account, cronJob, job, jobCommandOf } from './manifests.ts';
import { annotationsFor, compareMoments, isHook, type Moment, shifted } from './moments.ts';

export interface Stages {
  certificate: Moment;
  targets: { ref: TargetRef; moment: Moment }[];
  /** What the Jobs are for, beyond their arguments. */
  revision: unknown;
}

/** They have no TTL, or GitOps would see drift. */
export function stagedObjects(options: Options, { certificate, targets, revision }: Stages): Manifest[] {
  const timed = targets.map(({ ref, moment }) => {
    // A hook is made anew by each deploy. Any other target can wait for the Certificate, as its namespace may have to.
    const waits = !isHook(moment) && compareMoments(moment, certificate) <= 0;
    return { ref, moment: waits ? certificate : shifted(moment, 1) };
  });
  // Where a hook and another object come together, the hook decides.
  const all = [certificate, ...timed.map(({ moment }) => moment)].sort(
    (one, other) => compareMoments(one, other) || Number(isHook(other)) - Number(isHook(one)),
  );
  const moments = all.filter(
    (moment, index) => index === all.findIndex((other) => compareMoments(moment, other) === 0),
  );

  // What comes before the release's own objects needs RBAC that is a hook too.
  const early = { ...options, name: accountNameOf({ ...options, secretName: `${options.secretName}-pre` }) };
  const jobs = moments.map((moment, index) => {
    const refs = timed.filter((target) => compareMoments(target.moment, moment) <= 0).map(({ ref }) => ref);
    const own = withTargets(moment.phase === 'PreSync' ? early : options, refs);
    // Only a Job that has every target may promote, restart or drop.
    const partial = {
      ...own,
      promote: false,
      restart: [],
      dropPrevious: undefined,
      dropPreviousAfter: undefined,
      force: undefined,
    };
    const salt = options.rerun && !isHook(moment) ? randomUUID() : revision;
    return job(index === moments.length - 1 ? own : partial, jobCommandOf(own), annotationsFor(moment), {
      revision: salt,
    });
  });

  const first = moments.find(({ phase }) => phase === 'PreSync');
  const wave = annotationsFor({ phase: 'Sync', wave: moments.find(({ phase }) => phase === 'Sync')?.wave });
  const needsAccount = options.schedule || moments.some(({ phase }) => phase !== 'PreSync');
  return [
    ...(first ? account(early, annotationsFor(shifted(first, -1)), false) : []),
    ...(needsAccount ? account(options, wave) : []),
    ...jobs,
    ...cronJob(options, wave),
  ];
}
