// One bare parse by the yaml library, a document at a time.
const { readFileSync } = require('node:fs');
const { Composer, Parser } = require('yaml');

for (const document of new Composer().compose(new Parser().parse(readFileSync(process.argv[2], 'utf8')))) {
  if (document.errors.length > 0) process.exit(1);
}
