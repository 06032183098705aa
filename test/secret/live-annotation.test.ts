// Which of the replaced certificates a Secret remembers, so that a later run knows when to probe the servers.

import { expect, test } from 'vitest';
import { DAY } from '../../src/common/time.ts';
import { previousValidity, withPreviousValidity } from '../../src/secret/live-annotation.ts';
import { secret } from '../support/objects.ts';

const until = (day: number) => ({ notAfter: day * DAY, lifetime: 90 * DAY });

test.each([
  [90, 150, 89, 90],
  [90, 150, 90, 150],
  [90, 70, 60, 70],
])('of certificates that expire on day %i and then %i, the record on day %i has day %i', (first, second, day, kept) => {
  const once = withPreviousValidity(secret('app', {}), until(first), 0);
  expect(previousValidity(withPreviousValidity(once, until(second), day * DAY))).toEqual(until(kept));
});
