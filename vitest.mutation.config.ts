// How `npm run mutate` runs the unit tests against each mutant. stryker.config.js chooses the test files.

import { defineConfig } from 'vitest/config';
import { unit } from './vitest.config.ts';

const include: string[] = JSON.parse(process.env.MUTATION_TESTS ?? '[]');

export default defineConfig({ test: { ...unit, include, maxWorkers: 1 } });
