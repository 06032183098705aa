import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === 'figures' ? ['bench/*.bench.ts'] : ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // Against hangs only. Speed is the benchmark's business.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // The cases against a cluster wait for much of their time.
    maxWorkers: 3,
  },
}));
