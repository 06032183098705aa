// The reasons for which a drop waits, each with its message.

import { joinList } from '../../common/text.ts';
import type { ObjectRef } from '../../kube/objects.ts';
import { notRolledOutMessage } from '../../kube/workloads.ts';
import { type Probe, serverNamesOf } from '../../probe/result.ts';
import type { SecretState } from '../../secret/state.ts';
import { ALLOW_LIST_REMEDY } from '../selection/index.ts';
import type { Obstacle } from '../step/index.ts';

export function unknownServerObstacle(probes: Probe[]): Obstacle {
  const servers = joinList([...new Set(probes.map(({ server, reason }) => `${server} (${reason})`))]);
  return {
    code: 'unknown-server',
    problem: `Could not check which certificate these servers present: ${servers}.`,
    remedy:
      'Let this command connect to the servers, for example in a NetworkPolicy. If you know that they have loaded the live certificate, add --force to drop the CA without this check.',
  };
}

export function outdatedServerObstacle({ name }: SecretState, probes: Probe[]): Obstacle {
  const servers = serverNamesOf(probes);
  return {
    code: 'outdated-server',
    problem: `These servers have not loaded the live certificate of ${name} yet: ${servers}. The kubelet can take 90 seconds to update a mounted Secret.`,
    remedy:
      'Restart a server that does not reload its certificate by itself. If a server uses another Secret, check --secret-name, or use --service to select only the Services that use this Secret. --force drops the CA anyway, which makes calls to these servers fail.',
  };
}

export function rolloutObstacle(workloads: ObjectRef[]): Obstacle {
  return {
    code: 'rollout',
    problem: notRolledOutMessage(workloads),
    remedy: 'Check "kubectl rollout status". If the rollout is only slow, increase --timeout.',
  };
}

export const UNVERIFIED_NAME: Obstacle = {
  code: 'unverified-name',
  problem: 'A named target is missing or could not be read or patched, so there may be servers that were not probed.',
  remedy: ALLOW_LIST_REMEDY,
};
