// The Dockerfile's one step. It runs in the image, where there may be no shell, and no /usr/bin/env to find Node.
const { mkdirSync, rmSync, symlinkSync, writeFileSync } = require('node:fs');

const launcher = `#!${process.execPath}\nrequire('${__dirname}/bin/webhook-certgen.js');\n`;
writeFileSync('/kube-webhook-certgen', launcher, { mode: 0o755 });
mkdirSync('/usr/local/bin', { recursive: true });
symlinkSync('/kube-webhook-certgen', '/usr/local/bin/webhook-certgen');
rmSync(__filename);
