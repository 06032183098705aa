// The least that any Node program needs to ask the API server one thing.
const { readFileSync } = require('node:fs');
const { get } = require('node:https');

const [url, caFile, token] = process.argv.slice(2);
get(url, { ca: readFileSync(caFile), headers: { Authorization: `Bearer ${token}` } }, (response) => {
  response.resume().on('end', () => process.exit(response.statusCode === 200 ? 0 : 1));
});
