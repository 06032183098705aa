// The tests that `npm run mutate` runs against each mutant: the unit tests of the code that decides.

import { defineConfig } from 'vitest/config';
import { unit } from './vitest.config.ts';

export default defineConfig({
  test: { ...unit, include: ['test/{rotation,secret,targets,loop}/*.test.ts'], maxWorkers: 1 },
});
