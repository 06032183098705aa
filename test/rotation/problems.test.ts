// Which failure stands for an attempt that had several, and so decides whether a single run tries again.

import { expect, test } from 'vitest';
import { Failure, type FailureCode } from '../../src/common/failure.ts';
import { Problems } from '../../src/rotation/problems.ts';

test.each<[FailureCode[], FailureCode, string, string[]]>([
  [['missing'], 'missing', 'missing.', []],
  [['denied'], 'denied', 'denied.', ['denied.']],
  [['denied', 'rejected'], 'rejected', '2 steps failed.', ['denied.', 'rejected.']],
  [['denied', 'missing'], 'missing', 'missing.', ['denied.']],
  [['denied', 'pending'], 'denied', 'denied.', ['denied.']],
  [['missing', 'pending'], 'missing', 'missing. pending.', []],
  [['conflict', 'unavailable'], 'unavailable', 'unavailable.', []],
  [['conflict', 'conflict'], 'conflict', 'conflict.', []],
])('the failures %j end the attempt as %s with "%s", after the errors %j', (codes, code, problem, errors) => {
  const logged: string[] = [];
  const problems = new Problems('Secret app/tls', { warn() {}, error: (message) => logged.push(message) });
  for (const each of codes) problems.fail(new Failure(each, `${each}.`));
  expect([problems.combined(), logged]).toEqual([expect.objectContaining({ code, problem }), errors]);
});
