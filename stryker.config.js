// The settings of `npm run mutate`. It mutates the code that decides, unless --mutate names other files.

import { parseArgs } from 'node:util';

const DEFAULT_FOLDERS = 'rotation,secret,targets,loop';
const DEFAULT_TESTS = [`test/{${DEFAULT_FOLDERS}}/**/*.test.ts`];
const MANIFEST_TESTS = ['test/{render,certmanager}/**/*.test.ts', 'test/commands/{manifests,ensure}.test.ts'];

/** The folders that are mutated only on request, with the unit tests that guard each. */
const TESTS_BY_FOLDER = {
  'src/status/': ['test/status/**/*.test.ts', 'test/commands/status.test.ts'],
  'src/render/': MANIFEST_TESTS,
  'src/certmanager/': MANIFEST_TESTS,
};

/** Returns the files and patterns in --mutate, without those that exclude files. */
function requestedFiles() {
  const { values } = parseArgs({ options: { mutate: { type: 'string', short: 'm' } }, strict: false });
  return typeof values.mutate === 'string' ? values.mutate.split(',').filter((file) => !file.startsWith('!')) : [];
}

function testsFor(files) {
  if (files.length === 0) return DEFAULT_TESTS;
  const testsOf = (file) => Object.entries(TESTS_BY_FOLDER).find(([folder]) => file.includes(folder))?.[1];
  return [...new Set(files.flatMap((file) => testsOf(file) ?? DEFAULT_TESTS))];
}

// vitest.mutation.config.ts reads this in Stryker's worker processes. With Stryker's own `testFiles` option, a mutant in
// a module's constants would be switched on too late to have an effect.
process.env.MUTATION_TESTS = JSON.stringify(testsFor(requestedFiles()));

export default {
  testRunner: 'vitest',
  vitest: {
    configFile: 'vitest.mutation.config.ts',
    related: false,
  },
  mutate: [`src/{${DEFAULT_FOLDERS}}/**/*.ts`],
  mutator: {
    excludedMutations: [
      'ArithmeticOperator',
      'ArrayDeclaration',
      'ArrowFunction',
      'AssignmentOperator',
      'BlockStatement',
      'MethodExpression',
      'ObjectLiteral',
      'OptionalChaining',
      'Regex',
      'StringLiteral',
      'UnaryOperator',
      'UpdateOperator',
    ],
  },
  ignorePatterns: ['.tools', 'release'],
  tempDirName: '.tools/stryker',
  reporters: ['clear-text', 'progress', 'json'],
  jsonReporter: {
    fileName: '.tools/mutation.json',
  },
  clearTextReporter: {
    logTests: false,
    reportTests: false,
  },
};
