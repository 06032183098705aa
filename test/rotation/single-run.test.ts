// Which failure stands for a round that had several, and so decides whether a single run tries again.

import { expect, test } from 'vitest';
import { Failure, type FailureCode } from '../../src/common/failure.ts';
import { runToCompletion } from '../../src/rotation/index.ts';
import { failed } from '../../src/rotation/step/index.ts';
import { SILENT } from '../support/model.ts';

test.each<[FailureCode[], FailureCode, string, string[]]>([
  [['missing'], 'missing', 'missing.', []],
  [['denied'], 'denied', 'denied.', ['denied.']],
  [['denied', 'rejected'], 'rejected', '2 steps failed.', ['denied.', 'rejected.']],
  [['denied', 'missing'], 'missing', 'missing.', ['denied.']],
  [['denied', 'pending'], 'denied', 'denied.', ['denied.']],
  [['missing', 'pending'], 'missing', 'missing. pending.', []],
  [['conflict', 'unavailable'], 'unavailable', 'unavailable.', []],
  [['conflict', 'conflict'], 'conflict', 'conflict.', []],
])('the failures %j end the round as %s with "%s", after the errors %j', async (codes, code, problem, errors) => {
  const logged: string[] = [];
  const workspace = {
    writesToCluster: true,
    log: { ...SILENT, error: (message) => logged.push(message) },
    clock: { sleep: () => Promise.reject(new Failure('timeout', 'Gave up.')) },
  };
  const failure = await runToCompletion(workspace, async (round) =>
    round.add({ notices: codes.map((each) => failed(new Failure(each, `${each}.`))) }),
  ).catch((error) => error);
  // A transient failure is retried, and so becomes the cause of the timeout.
  expect([failure.cause ?? failure, logged]).toEqual([expect.objectContaining({ code, problem }), errors]);
});
