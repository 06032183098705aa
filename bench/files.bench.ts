import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { BIN, words } from '../test/support/cli.ts';
import { crd, webhooks } from '../test/support/objects.ts';
import { scratchFile } from '../test/support/process.ts';
import { measure, print } from './measure.ts';

const service = { name: 'hook', namespace: 'bench' };

function schema(depth: number): object {
  const description = 'What this field means, at about the length that generated schemas have.\nIt may be left out.';
  if (depth === 0) return { type: 'string', description, maxLength: 253 };
  const properties = Object.fromEntries(Array.from({ length: 5 }, (_, index) => [`field${index}`, schema(depth - 1)]));
  return { type: 'object', description, required: ['field0'], properties };
}

/** CRDs of about 450 kB, every one a target. */
function manifests(megabytes: number): string {
  const template = crd('NAME.example.com', service);
  for (const version of template.spec.versions) version.schema = { openAPIV3Schema: schema(4) as never };
  const text = stringify(template, { aliasDuplicateObjects: false });
  const crds = Array.from({ length: Math.round((megabytes * 1e6) / text.length) }, (_, index) =>
    text.replaceAll('NAME', `t${index}s`),
  );
  return [stringify(webhooks('Validating', 'bench', service)), ...crds].join('---\n');
}

test('ensure -f', { timeout: 0 }, async () => {
  const sizes = [];
  for (const [megabytes, rounds] of [
    [5, 7],
    [50, 3],
  ]) {
    const file = scratchFile('manifests.yaml', manifests(megabytes));
    const figures = await measure(rounds, {
      'one bare parse': { args: [join(import.meta.dirname, 'parse.cjs'), file] },
      'ensure -f': { args: [BIN, ...words(`ensure -n bench --secret-name tls -f ${file}`)] },
    });
    print(`${megabytes} MB of manifests`, figures);
    expect.soft(figures['ensure -f'].ms / figures['one bare parse'].ms).toBeLessThan(1.5);
    sizes.push(figures['ensure -f']);
  }
  for (const cost of ['ms', 'mib']) expect.soft(sizes[1][cost] / sizes[0][cost]).toBeLessThan(10);
});
