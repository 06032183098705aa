import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { COMMANDS } from '../src/cli/commands.ts';
import { succeeds } from './support/cli.ts';
import { runInProcess } from './support/in-process.ts';
import { ROOT } from './support/tools.ts';

const read = (page: string) => readFileSync(join(ROOT, page), 'utf8');
const PAGES = [
  'README.md',
  'SECURITY.md',
  'CHANGELOG.md',
  ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`),
];

const tableRows = (markdown: string) =>
  [...markdown.matchAll(/^\| `(.*?)` \| (.*) \|$/gm)].map(([, term, text]) => `${term}: ${text.replaceAll('`', '')}`);

async function helpRows(...args: string[]): Promise<string[]> {
  const { stdout } = await succeeds(runInProcess(['help', ...args]));
  const rows = [...stdout.replace(/\n {6,}/g, ' ').matchAll(/^ {2}(\S.*?) {2,}(.*)$/gm)].map(
    ([, term, text]) => `${term}: ${text.replace(/ Required\b.*/, '')}`,
  );
  return rows.filter((row) => !/^(-h, |--version|help )/.test(row));
}

const [introduction, ...sections] = read('docs/cli.md').split('\n## ');

test('the reference and help agree on the commands', async () => {
  expect(tableRows(introduction)).toEqual(await helpRows());
});

test.each(Object.keys(COMMANDS).filter((name) => name !== 'version'))(
  'the reference and help agree on the flags of %s',
  async (command) => {
    const own = sections.filter((section) => /^For .*/m.exec(section)?.[0].includes(`\`${command}\``));
    const documented = own.flatMap(tableRows).filter((row) => row.startsWith('-'));
    expect(documented.length).toBeGreaterThan(15);
    expect(documented.sort()).toEqual((await helpRows(command)).sort());
  },
);

test.each(PAGES)('every link in %s leads somewhere', (page) => {
  const broken = [...read(page).matchAll(/\]\(([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    if (!existsSync(join(ROOT, target))) return true;
    const slugs = () =>
      read(target)
        .match(/^#+ .*/gm)
        ?.map((heading) =>
          heading
            .toLowerCase()
            .replace(/^#+ |[^\w -]/g, '')
            .replaceAll(' ', '-'),
        );
    return anchor !== undefined && !slugs()?.includes(anchor);
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('every message that the troubleshooting page quotes is still in the source', () => {
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((name) => String(name).endsWith('.ts'));
  const code = [...sources.map((name) => `src/${name}`), 'manifests/security/admission-policy.yaml'].map(read).join('');
  const section = read('docs/troubleshooting.md')
    .split('\n## ')
    .find((text) => text.startsWith('Messages from'));
  const fragments = tableRows(section ?? '').flatMap((row) => row.split(': ')[0].split('...'));
  expect(fragments.length).toBeGreaterThan(15);
  expect(fragments.filter((fragment) => !code.includes(fragment.trim()))).toEqual([]);
});
