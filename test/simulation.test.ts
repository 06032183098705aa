// Runs the real steps of `ensure` through months of simulated time, and checks the three promises of docs/design.md.
// SIMULATION_MINUTES makes the random search go on for that long. TRACE sets how many lines of history a failure shows.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from './support/property.ts';
import { exceptionCounts } from './support/simulation/oracle.ts';
import { REGRESSIONS } from './support/simulation/regressions.ts';
import { DEFAULT_SET_UP, MINUTE, scenarios } from './support/simulation/scenarios.ts';
import { simulate } from './support/simulation/simulation.ts';

const MINUTES = Number(process.env.SIMULATION_MINUTES ?? 0);

test.each(REGRESSIONS)('%s', (_name, setUp, events) => simulate({ setUp: { ...DEFAULT_SET_UP, ...setUp }, events }));

test('random scenarios keep the promises', { timeout: 0 }, async () => {
  const limits = MINUTES ? { numRuns: 100_000, interruptAfterTimeLimit: MINUTES * MINUTE } : { numRuns: 100 };
  const result = await fc.check(fc.asyncProperty(scenarios, simulate), { ...SEEDED, ...limits, unbiased: true });
  expect(result.counterexample, result.errorInstance?.message).toBeNull();
  expect(result.numRuns).toBeGreaterThanOrEqual(100);
  if (MINUTES) console.log(`${result.numRuns} scenarios passed. The exceptions applied this often:`, exceptionCounts);
});
