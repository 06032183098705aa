import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { laptopPool } from './test/support/node/laptop.ts';

// These limits only catch a test that hangs. Speed is measured by the benchmark.
const timeouts = { testTimeout: 180_000, hookTimeout: 180_000 };
// Tests against a cluster spend much of their time waiting for a pod, a timer or the kubelet, so more workers than cores help.
const afterUnitTests = { maxWorkers: 5, sequence: { groupOrder: 1 } };
const globalSetup = 'test/support/global-setup.ts';

const benchmark = { name: 'bench', include: ['bench/*.bench.ts'], globalSetup, ...timeouts };
const benchmarkOnNode = {
  ...benchmark,
  name: 'bench-node',
  include: ['bench/node/*.bench.ts'],
  globalSetup: [globalSetup, 'test/support/node/setup.ts'],
  pool: laptopPool,
};
export const unit = {
  name: 'unit',
  include: ['test/**/*.test.ts'],
  exclude: ['test/e2e/**', 'test/node/**'],
  globalSetup: 'test/support/scratch-setup.ts',
  ...timeouts,
  // Loading src/ again for each file would take longer than the tests.
  isolate: false,
  // By default Vitest leaves one core idle, which on a small machine is half of them.
  maxWorkers: '100%',
};
const withoutNode = {
  name: 'api',
  include: ['test/e2e/**/*.test.ts'],
  globalSetup,
  ...timeouts,
  ...afterUnitTests,
};
const onNode = {
  name: 'node',
  include: ['test/node/*.test.ts'],
  globalSetup: [globalSetup, 'test/support/node/setup.ts'],
  pool: laptopPool,
  ...timeouts,
  testTimeout: 420_000,
  ...afterUnitTests,
};

/** Starts the tests on a node before the other tests on a cluster, which then use the CPU while the last pods wait. */
class NodeTestsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ project }: TestSpecification) => [unit.name, onNode.name, withoutNode.name].indexOf(project.name);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    sequence: { sequencer: NodeTestsFirst },
    coverage: { include: ['src/**/*.ts'], reporter: ['text'], reportsDirectory: '.tools/coverage' },
    projects: (mode === 'figures' ? [benchmark, benchmarkOnNode] : [unit, withoutNode, onNode]).map((test) => ({
      test,
    })),
  },
}));
